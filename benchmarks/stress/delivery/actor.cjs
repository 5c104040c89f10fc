// What a JavaScript node of a drawn template does. See actors.py.
const fs = require('node:fs')
const path = require('node:path')
const { setTimeout: sleep } = require('node:timers/promises')

const HOLD_MS = 500
const file = (name) => path.join(process.env.SIMULATION, name)
const plan = JSON.parse(fs.readFileSync(file('plan.json')))
const itemOf = (route) => route.split('/')[0]

module.exports = async (context) => {
  const role = context.configuration
  const slot = (name) => context.store[role.scope](name, 'taskTemplate')
  const onward = (routes) => routes.map((route) => `${route}${role.node}/`)
  const log = (event, routes, more) =>
    fs.appendFileSync(file('log'), JSON.stringify({ event, node: role.node, routes, ...more }) + '\n')

  let routes = role.fetched
  if (!role.source) {
    routes = Object.values(context.input).flat().map((row) => row.id)
  } else if (!routes) {
    routes = []
    const cursor = (await slot(role.node).get()) ?? 0
    for (let n = cursor + 1; n <= plan.last[role.node]; n++) routes.push(`${role.node}${n}/`)
  }
  log('got', routes)

  for (const item of new Set(routes.map(itemOf))) {
    const key = `${role.node}-${item}`
    if (key in plan.pauses) await sleep(plan.pauses[key] * 1000)
    const mishap = plan.mishaps[key]
    if (!mishap || fs.existsSync(file(key))) continue
    fs.writeFileSync(file(key), '')
    if (mishap === 'fail') throw new Error(key)
    if (mishap === 'retry') return context.retry(1)
    if (mishap === 'defer') return context.defer('planned')
    fs.writeFileSync(file('cue'), '')
    const deadline = Date.now() + (mishap === 'hold' ? HOLD_MS : 0)
    while (Date.now() < deadline && !fs.existsSync(file('struck'))) await sleep(3)
  }
  log('done', routes)

  const whole = role.writes === 'before' ? routes.filter((route) => !route.includes('.0/')) : []
  for (const source of new Set(whole.map((route) => route[0]).sort())) {
    const own = (route) => route[0] === source
    const value = Math.max(...whole.filter(own).map((route) => Number(itemOf(route).slice(1))))
    log('writing', onward(routes.filter(own)), { source, value })
    await slot(source)[role.verb](value)
  }
  log('sending', onward(routes))
  return onward(routes).map((id) => ({ id }))
}
