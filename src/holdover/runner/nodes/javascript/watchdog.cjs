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

function end() {
  try {
    process.kill(-process.pid, 'SIGKILL') // with the children of its scripts
  } finally {
    process.kill(process.pid, 'SIGKILL') // where it leads no group
  }
}

setInterval(() => isOrphan() && end(), 250)
