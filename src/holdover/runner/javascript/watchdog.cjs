// A thread that ends this process once its parent is gone, even under a script that never yields.
'use strict'

const { workerData: parent } = require('node:worker_threads')

function isOrphan() {
  if (process.platform !== 'win32') return process.ppid !== parent
  try {
    return !process.kill(parent, 0)
  } catch {
    return true
  }
}

setInterval(() => isOrphan() && process.kill(process.pid, 'SIGKILL'), 250)
