// Errors in the user's terms: their files and lines, and none of Holdover's own frames.
'use strict'

const { basename } = require('node:path')
const { inspect } = require('node:util')

const MAX_CAUSES = 5

const scripts = new Map()
const places = new WeakMap()

/** Frames in the file at `path` are shown as `name`, at the place that `locate` gives. */
function register({ path, name }, locate) {
  scripts.set(path, { name, locate })
}

/** Whatever was thrown, as a `message`, the `place` in a script if it is known, and a `trace`. */
function explain(thrown) {
  if (!(thrown instanceof Error)) return { message: `It threw ${inspect(thrown)}`, trace: '' }
  const stacks = [thrown.stack]
  for (let cause = thrown.cause; cause && stacks.length <= MAX_CAUSES; cause = cause.cause) {
    stacks.push(cause instanceof Error ? cause.stack : inspect(cause))
  }
  return { message: heading(thrown), place: places.get(thrown), trace: stacks.join('\nCaused by ') }
}

/** An error with the stack of `site`, an empty error that was made where the script called. */
function errorAt(site, name, message) {
  const error = Object.assign(new Error(message), { name })
  error.stack = site.stack.replace(/.*/, () => heading(error))
  places.set(error, places.get(site))
  return error
}

function heading(error) {
  return Error.prototype.toString.call(error)
}

function isUsers(frame) {
  const file = frame.getFileName()
  return file && !file.startsWith('node:') && !file.startsWith(__dirname)
}

function describe(frame, error) {
  const script = scripts.get(frame.getFileName())
  if (!script) return String(frame)
  const compiled = [frame.getLineNumber(), frame.getColumnNumber()]
  const [line, column] = script.locate(...compiled)
  if (!places.has(error)) places.set(error, `${basename(script.name)}, line ${line}`)
  const before = [frame.getFileName(), ...compiled].join(':')
  return String(frame).replace(before, () => `${script.name}:${line}:${column}`)
}

Error.prepareStackTrace = (error, frames) => {
  const lines = frames.filter(isUsers).map((frame) => `\n    at ${describe(frame, error)}`)
  return heading(error) + lines.join('')
}

module.exports = { errorAt, explain, register }
