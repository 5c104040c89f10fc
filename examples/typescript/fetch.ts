const inbox = [
  { uid: 1, subject: 'Invoice for March' },
  { uid: 2, subject: 'Your parcel has left' },
  { uid: 3, subject: 'Minutes of the meeting' },
]

const { startAfterUid, limit } = context.configuration
return inbox.filter((mail) => mail.uid > startAfterUid).slice(0, limit)
