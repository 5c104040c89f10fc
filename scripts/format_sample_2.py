"""Write the second sample of format 1: what a store remembers from one load or run to the next.

tests/formats/1-remembered is what this wrote with 0.1.0 (commit c13a508), run in /srv/sample.
The store records the paths of its template files, so run it in a folder whose name you can publish.
"""

import os
import shutil
import sys
from pathlib import Path

import holdover

KEY = "the key of the samples, which guards nothing"

SOURCES = '''"""The services of this sample's templates. Each goes on from its cursor."""

import os


def _up_to(ctx, last):
    cursor = ctx.store.private("last", "taskTemplate")
    for number in range((cursor.get() or 0) + 1, last + 1):
        yield number
        cursor.set(number)


def orders(ctx):
    yield from _up_to(ctx, 3)
    if ctx.configuration["fails"] and not os.environ.get("SAMPLE_LATER"):
        ctx.abort("the line went down")


def payments(ctx):
    yield from _up_to(ctx, 3 if os.environ.get("SAMPLE_LATER") else 0)
'''

TEMPLATE = """
name = "{name}"

[nodes.orders]
kind = "service"
handler = "sample_sources:orders"
config = {{ fails = {fails} }}

[nodes.payments]
kind = "service"
handler = "sample_sources:payments"

[nodes.approve]
kind = "logic"
inputs = ["orders"]
code = '''
if context.input == 2 and not context.resumed:
    return context.defer("needs approval")
await context.store.private(f"order {{context.input}}", "taskTemplate").increment()
'''

[nodes.pair]
kind = "logic"
inputs = ["orders", "payments"]
code = '''
name = "{{orders}} and {{payments}}".format(**context.input)
await context.store.private(name, "taskTemplate").increment()
'''
"""

# Each dataset's loads, as the file's name, its text and the options.
SPELLED = {
    "commas": [("a.csv", "amount;code\n1.234,50;A\n2,25;7\n3,5;8\n", {})],
    "points": [("a.csv", 'id,amount\n1,"1,234.50"\n', {})],
    "tabs": [("a.tsv", "id\tamount\n1\t2.5\n", {})],
    "quoted": [("a.jsonl", '{"amount": "2,5"}\n', {"types": {"amount": "number"}})],
    "dmy": [("a.csv", "id,day\n1,31/01/2026\n", {})],
    "mdy": [("a.csv", "id,day\n1,01/31/2026\n", {})],
    "ymd": [("a.csv", "id,day\n1,26/01/31\n", {"date_order": "ymd"})],
    "offsets": [("a.csv", "id,at\n1,2026-01-31T09:30:00+02:00\n", {})],
    "serials": [("a.csv", "id,day\n1,46053\n", {"types": {"day": "date"}})],
    "zeros": [("a.csv", "id,count\n1,007\n", {"types": {"count": "number"}})],
    "euros": [("a.csv", "id,price\n1,€5\n", {"types": {"price": "number"}})],
    "codes": [("a.csv", "id,n\n1.1,1\n1.20,2\n", {"keys": "id", "types": {"id": "number"}})],
    "words": [("a.csv", "id,open\n1,yes\n", {"types": {"open": "boolean"}})],
    "mixed": [("a.jsonl", '{"value": 1, "tags": [1]}\n{"value": "one", "tags": []}\n', {})],
    "padding": [("a.csv", 'id,name\n1," a "\n', {})],
    "trimmed": [("a.csv", "id,name\n1,a \n", {})],
    "alike": [("a.csv", "id,name\n1,a\u00a0b\n", {})],
    "undecided": [("a.csv", "amount;day\n1.234;01/02/2026\n", {})],
    "untidy": [("a.csv", "n,day,open\n1,2026-01-31,true\n2,2026-02-01,false\nNA,NA,NA\n", {})],
    "settled": [
        ("a.csv", "id;amount\n1;1.234\n", {}),
        ("b.csv", "id;amount\n2;2\n", {"decimal_mark": "comma"}),
    ],
}


def load(dataset, name, text, options):
    Path(name).write_text(text, encoding="utf-8")
    dataset.load(name, **options)


def main(folder):
    folder.mkdir()
    os.environ["HOLDOVER_KEY"] = KEY
    Path("sample_sources.py").write_text(SOURCES)
    with holdover.open("working.db") as hold:
        for name, loads in SPELLED.items():
            for each in loads:
                load(hold.dataset(f"spelled/{name}"), *each)

        stock = hold.dataset("desk/stock")
        stock.load([{"id": number, "count": 0} for number in range(100)], keys="id")
        stock.load([{"id": 7, "count": 1}, {"id": 8, "count": 1}])
        stock.load([{"id": 7, "count": 2}, {"id": 100, "count": 2}])

        sales = hold.dataset("desk/sales")
        for day in (1, 2, 3):
            load(sales, f"day{day}.csv", f"day,sold\n{day},{day}0\n", {"mode": "append"})
        sales.undo()

        for name, fails in (("pending", "false"), ("failed", "true")):
            Path(f"{name}.toml").write_text(TEMPLATE.format(name=name, fails=fails))
            hold.save_template(f"{name}.toml")
            assert hold.run(name)["status"] == name
        hold.copy(folder / "store.db")
    shutil.rmtree(folder / "store.db-locks", ignore_errors=True)
    shutil.copy("sample_sources.py", folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
