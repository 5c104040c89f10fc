return (await context.store.shared<number>('lastMailUid', 'taskTemplate').get()) ?? 0
