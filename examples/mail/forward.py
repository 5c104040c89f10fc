# Runs once for each new mail. Put the real sending here, in place of the print.
mail = context.input["mail"]
print(f"Forwarded: {mail['subject']} ({mail['from']})")

# After the sending, never before: a duplicate is survivable, a loss is not.
cursor: StoreSlot[dict] = context.store.shared(context.input["slot"], "taskTemplate")
await cursor.set(context.input["cursor"])
return mail
