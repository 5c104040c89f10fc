// One call of one script. It is over only when every store call that it began has been answered.
'use strict'

const { AsyncLocalStorage } = require('node:async_hooks')
const channel = require('./channel.cjs')
const traces = require('./traces.cjs')
const { Unfit, encode } = require('./values.cjs')

/** The activation that the code now running was started by. */
const running = new AsyncLocalStorage()

/** Those that are not over, by id. */
const active = new Map()

/** The scripts that have looked at `terminated` or `signal`, and so may return with work undone. */
const mayEndEarly = new Set()

/** What `toOutput` gives. */
class Output {
  constructor(name, value) {
    this.name = name === null || typeof name === 'string' ? name : false // for Python to refuse
    this.value = value
  }
}

class Activation {
  /** The reason given to `defer`. */
  deferred = undefined
  #failure = undefined
  #stop = undefined
  #wake = undefined
  #lastCall = undefined
  #openCalls = 0
  #onAnswer = undefined

  constructor(id, script, largeFloats) {
    this.id = id
    this.script = script
    this.largeFloats = largeFloats
  }

  async run(body) {
    active.set(this.id, this)
    const returned = await new Promise((resolve) => {
      this.#wake = resolve
      running.run(this, body).then(resolve, (error) => (this.#stop ? resolve() : this.fail(error)))
    })
    const result = this.#failure ?? this.#stop ?? this.#pack(returned)
    // A turn of the loop lets Node.js report the failure of a call that nobody awaited.
    do {
      await this.#lastCall
      await nextTurn()
    } while (this.#openCalls)
    active.delete(this.id)
    const { fields, json } = this.#failure ?? result
    channel.send({ ...fields, id: this.id, mayEndEarly: mayEndEarly.has(this.script) }, json)
  }

  /** An error that nothing caught. Once the activation is over, it is the whole task's. */
  fail(error) {
    if (!active.has(this.id)) return this.#reportLate(error)
    if (error !== this.#stop?.error || !this.#stop) {
      this.#failure ??= { fields: { kind: 'threw', ...traces.explain(error) } }
    }
    this.#wake()
  }

  /** Ends it with `retry` or `abort`. That holds even if the script catches what is thrown here. */
  stop(fields) {
    const error = new Error(`Stopped by context.${fields.kind}()`)
    this.#stop ??= { fields: { ...fields, place: traces.explain(error).place }, error }
    throw this.#stop.error
  }

  /** Runs `work` after the store calls made so far, so that they land in order, awaited or not. */
  enqueue(work, site) {
    if (!active.has(this.id)) return this.#refuseLateCall(site)
    const previous = this.#openCalls++ ? this.#lastCall : undefined
    return new Promise((resolve, reject) => {
      const done = previous ? previous.then(work) : work()
      this.#lastCall = done.then(resolve, reject).then(() => this.#openCalls--)
    })
  }

  /** Asks Python, within `enqueue`. */
  ask(fields, json) {
    channel.send({ ...fields, id: this.id }, json)
    return new Promise((resolve) => (this.#onAnswer = resolve))
  }

  answer(message, largeFloats) {
    largeFloats.forEach((number) => this.largeFloats.add(number))
    this.#onAnswer(message)
  }

  #pack(returned) {
    const { name = null, value = null } =
      returned instanceof Output ? returned : { value: returned }
    if (this.deferred !== undefined) return { fields: { kind: 'deferred', reason: this.deferred } }
    try {
      return { fields: { kind: 'returned', output: name }, json: encode(value, this.largeFloats) }
    } catch (error) {
      if (error instanceof Unfit) return { fields: { kind: 'unfit', refusal: error } }
      this.fail(error) // from a getter
    }
  }

  #refuseLateCall(site) {
    const error = traces.errorAt(
      site,
      'TaskOverError',
      'The script used the store after it had ended, so the call was not made. ' +
        'Await everything that the script starts.',
    )
    this.#reportLate(error)
    return Promise.reject(error)
  }

  #reportLate(error) {
    // One that had failed is in the hands of its `on_fail` already.
    if (this.#failure) console.error(traces.explain(error).trace)
    else failTask(error, this.script)
  }
}

function failTask(error, script) {
  channel.send({ kind: 'fatal', script, ...traces.explain(error) })
  channel.flush()
}

let turn

/** One promise for all who wait, so that their results go to Python together. */
function nextTurn() {
  return (turn ??= new Promise((resolve) => setImmediate(() => resolve((turn = undefined)))))
}

module.exports = { Activation, Output, active, failTask, mayEndEarly, running }
