// What scripts print goes to Python in whole lines, where it is scrubbed.
'use strict'

const buffer = require('node:buffer')
const { Console } = require('node:console')
const { Writable } = require('node:stream')
const { StringDecoder } = require('node:string_decoder')
const { inspect } = require('node:util')
const { running } = require('./activation.cjs')
const channel = require('./channel.cjs')

const decoder = new StringDecoder()
let unfinished = ''

function log(text, level = 'log', script = running.getStore()?.script) {
  channel.send({ kind: 'log', script, level, text })
  channel.flush() // the script may never yield again
}

function write(chunk, _encoding, done) {
  const text = decoder.write(chunk)
  const end = text.lastIndexOf('\n')
  if (end >= 0) {
    log(unfinished + text.slice(0, end))
    unfinished = ''
  }
  unfinished += text.slice(end + 1)
  done()
}

function capture() {
  // A secret that is cut short, broken over lines or coloured would not be recognised.
  Object.assign(inspect.defaultOptions, { maxStringLength: Infinity, breakLength: Infinity })
  buffer.INSPECT_MAX_BYTES = Infinity
  const stream = Object.assign(new Writable({ write }), { fd: 2 })
  for (const name of ['stdout', 'stderr']) {
    Object.defineProperty(process, name, { value: stream, configurable: true })
  }
  Object.assign(console, new Console({ stdout: stream, colorMode: false }))
  process.on('exit', () => unfinished && log(unfinished))
}

module.exports = { capture, log }
