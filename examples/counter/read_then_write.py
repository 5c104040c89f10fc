# With no binding given, the slot lasts for this task: across its messages, and no longer.
visits: StoreSlot[int] = context.store.private("visits")
count = (await visits.get() or 0) + 1
await visits.set(count)
return count
