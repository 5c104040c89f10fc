"""Write a sample of today's formats into a new folder, for tests/formats to keep for good.

The store records its template file's path, so run this from a folder whose name you can publish.
"""

import os
import shutil
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import holdover

KEY = "the key of the samples, which guards nothing"
TEMPLATE = """
name = "mail"
secrets = ["SAMPLE_TOKEN"]

[nodes.receiver]
kind = "service"
version = "1.0.0"
handler = "builtins:bool"

[nodes.approve]
kind = "logic"
inputs = ["receiver"]
code = '''
url = context.store.shared("url", "taskTemplate")
await url.set("https://example.org/?token=" + context.secrets["SAMPLE_TOKEN"])
return "approved" if context.resumed else context.defer("needs approval")
'''
"""


def fill(number, price):
    return {
        "id": f"00{number}",
        "price": Decimal(price),
        "day": date(2026, 3, number),
        "at": datetime(2026, 3, number, 9, 30, tzinfo=UTC),
        "open": number > 1,
    }


def main(folder):
    folder.mkdir()
    os.environ.update(HOLDOVER_KEY=KEY, SAMPLE_TOKEN="not-a-real-token")
    Path("mail.toml").write_text(TEMPLATE)
    with holdover.open("working.db") as hold:
        hold.save_template("mail.toml")
        hold.set("mail/receiver", "uid", 40)
        hold.set("mail/receiver", "uid", 2**70)
        hold.set("mail/receiver:config", "Größe\0", {"z": [1.5, None], "a": "\0"})
        hold.create_branch("mail@dev")
        hold.set("mail@dev/shared", "nothing", None)
        hold.create_token("mail", rights="view")
        hold.run("mail")
        hold.export_slots("mail", output=folder / "export.json", reveal=True)

        fills = hold.dataset("desk/fills")
        fills.load([fill(1, "1234567890123456.78"), fill(2, "0.10"), fill(3, "5")], keys="id")
        fills.load([{**fill(2, "0.25"), "note": "amended"}])
        hold.copy(folder / "store.db")
    shutil.rmtree(folder / "store.db-locks", ignore_errors=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
