// Every way into Node.js. It keeps to old syntax, so that any version gets as far as this check.
'use strict'

var oldest = Number(process.argv[2])
var tooOld = Number(process.argv[3])

if (parseInt(process.versions.node, 10) < oldest) {
  process.exit(tooOld)
}

// What Holdover uses of Node.js is not the user's concern.
var emitWarning = process.emitWarning
process.emitWarning = function (warning, type) {
  if (type !== 'ExperimentalWarning') emitWarning.apply(process, arguments)
}

require(process.argv[4])
