// Reads a list of scripts, and prints the first whose syntax is at fault, or null.
'use strict'

const { json } = require('node:stream/consumers')
const { compile } = require('./compile.cjs')

async function firstFault(scripts) {
  for (const [index, script] of scripts.entries()) {
    try {
      await compile(script)
    } catch (error) {
      if (error.line) return [index, error]
    }
  }
  return null
}

json(process.stdin)
  .then(firstFault)
  .then((fault) => console.log(JSON.stringify(fault)))
