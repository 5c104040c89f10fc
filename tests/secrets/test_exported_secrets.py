"""An export never passes a mask for a value, and a copy of a secret stays masked."""

import json
from pathlib import Path

import pytest

SECRET = "hunter2-Zq7vXk2Jw9Rb"
UNUSED = "another-Yh3Lp8dC4mT6"
MASKED = '"Bearer [secret:TOKEN]"\n'


@pytest.fixture
def guarded(remember, versioned_mail):
    remember(
        "mail/receiver", {"auth": f"Bearer {SECRET}"}, secrets={"TOKEN": SECRET, "OTHER": UNUSED}
    )


@pytest.fixture
def keyless_export(guarded, main, monkeypatch):
    monkeypatch.setenv("HOLDOVER_KEY", "a wrong key, though long enough to be one")
    main("store", "export", "mail", "--reveal", "-o", "out.json")
    assert UNUSED not in Path("out.json").read_text()


def test_nothing_is_written_without_reveal(guarded, main):
    assert main("store", "export", "mail", code=5).stdout == ""
    main("store", "export", "mail", "-o", "out.json", code=5)
    assert not Path("out.json").exists()
    assert main("store", "export", "mail/forward").json()["secrets"] == []


def test_a_copy_in_another_store_stays_masked(guarded, main, new_store):
    export = main("store", "export", "mail", "--reveal")
    assert export.json()["secrets"] == [{"name": "TOKEN", "value": SECRET}]
    other = ("--store", new_store())
    command = ("store", "import", "copy", "-", "--create", *other)
    assert "[secret:TOKEN]" in main(*command, "--dry-run", stdin=export.stdout).stdout
    main(*command, stdin=export.stdout)
    assert main("store", "get", "copy/receiver", "auth", *other, code=5).stdout == MASKED
    assert main("store", "get", "copy/receiver", "auth", "--reveal", *other).json()[7:] == SECRET


def test_a_diff_masks_the_secrets_of_both_sides(guarded, hold, main):
    hold.set("plain/receiver", "auth", "none", create=True)
    hold.export_slots("mail/receiver", reveal=True, output="out.json")
    for other in ("mail/receiver", "out.json"):
        assert MASKED in main("store", "diff", "plain/receiver", other).stdout


def test_text_that_only_looks_like_a_mask_survives(hold, versioned_mail, remember, data):
    remember("mail/receiver", {"note": ["[secret:X]"], "[secret:Y]": 1})
    before, export = data(), json.loads(json.dumps(hold.export_slots("mail")))
    hold.clear("mail")
    hold.import_slots("mail", export)
    assert data() == before


def test_a_keyless_export_stays_masked_in_its_own_store(keyless_export, main, monkeypatch):
    command = ("store", "import", "copy", "out.json", "--create")
    assert SECRET not in main(*command, "--dry-run").output
    main(*command)
    assert main("store", "get", "copy/receiver", "auth", code=5).stdout == ""
    monkeypatch.delenv("HOLDOVER_KEY")
    assert main("store", "get", "copy/receiver", "auth", code=5).stdout == MASKED


def test_its_keys_holder_can_import_it_anywhere(keyless_export, main, monkeypatch, new_store):
    monkeypatch.delenv("HOLDOVER_KEY")
    other = ("--store", new_store())
    main("store", "import", "copy", "out.json", "--create", *other)
    assert main("store", "get", "copy/receiver", "auth", *other, code=5).stdout == MASKED
    recorded = main("secrets", "ls", "copy", "--json", *other).json()["secrets"]
    assert [secret["name"] for secret in recorded] == ["TOKEN"]


def test_where_it_cannot_stay_masked_it_needs_reveal(keyless_export, main, new_store):
    other = ("--store", new_store())
    main("store", "set", "copy/receiver", "auth", "1", "--create", *other)
    assert SECRET not in main("store", "diff", "copy", "out.json", *other, code=5).output
    command = ("store", "import", "copy", "out.json", "--create", *other)
    assert "--reveal" in main(*command, "--yes", code=5).stderr
    assert main("store", "get", "copy/receiver", "auth", *other).json() == 1
    main(*command, "--reveal")
    assert main("store", "get", "copy/receiver", "auth", *other).json() == f"Bearer {SECRET}"
