interface Mail {
  uid: number
  subject: string
}

const mails: Mail[] = context.input
const cursor = context.store.shared<number>('lastMailUid', 'taskTemplate')

for (const mail of mails) {
  console.log(`Sent: ${mail.subject}`)
  // After the send, never before: a duplicate is survivable, a loss is not.
  await cursor.advance(mail.uid)
}
return { sent: mails.length }
