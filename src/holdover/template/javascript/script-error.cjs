'use strict'

/** Why a script cannot be compiled. With no `line`, the script is not at fault: the machine is. */
class ScriptError extends Error {
  constructor(message, { line = null, remedy = 'Correct it.' }) {
    super(message.replace(/\.$/, ''))
    this.line = line
    this.remedy = remedy
  }

  toJSON() {
    return { message: this.message, line: this.line, remedy: this.remedy }
  }
}

module.exports = { ScriptError }
