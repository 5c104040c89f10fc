"""`holdover token`."""

from pathlib import Path

import pytest

import holdover

SECRET = "Zq7vXk2Jw9RbT4mYhC8dLp3N"


def test_a_token_is_shown_once_listed_and_revoked(main, mail):
    assert "No tokens" in main("token", "ls").stdout
    created = main("token", "create", "mail", "--rights", "view", "--label", "[bold]board")
    [first] = created.stdout.split()
    assert first not in created.stderr
    second = main("token", "create", "mail", "--rights", "edit", "--json").json()
    assert first != second["token"]

    listed = main("token", "ls", "mail", "--json").json()["tokens"]
    assert [(t["rights"], t["label"]) for t in listed] == [("view", "[bold]board"), ("edit", None)]
    assert "[bold]board" in main("token", "ls").stdout
    assert first not in str(listed)

    assert main("token", "revoke", second["id"], "--json").json() == listed[1]
    assert first not in main("token", "revoke", first).output
    assert first[:20] not in main("token", "revoke", first, code=3).output
    assert main("token", "ls", "--json").json() == {"tokens": []}


def test_a_token_needs_a_template_and_rights(main, hold, mail):
    hold.create_branch("mail@dev")
    main("token", "create", "mail", code=2)
    assert "Did you mean mail" in main("token", "create", "mial", "--rights", "view", code=3).stderr
    assert "branches" in main("token", "create", "mail@dev", "--rights", "view", code=2).stderr
    with pytest.raises(holdover.InputError, match="view or edit"):
        hold.create_token("mail", "admin")
    with pytest.raises(holdover.InputError, match="one line"):
        hold.create_token("mail", "view", label="a\nb")
    assert hold.list_tokens() == []


@pytest.mark.sqlite_only
def test_the_store_holds_no_token_and_no_signature(hold, mail, store):
    token = hold.create_token("mail", "edit", label="findable")["token"]
    signature = hold.start_task("mail")["signature"]
    stored = b"".join(path.read_bytes() for path in Path(store).parent.glob("*") if path.is_file())
    assert b"findable" in stored
    for credential in (token[-64:], signature):
        assert credential.encode() not in stored
        assert bytes.fromhex(credential) not in stored


def test_labels_are_scrubbed_and_a_lost_key_keeps_no_token_alive(hold, mail, monkeypatch, tmp_path):
    made = hold.create_token("mail", "view", label=f"for {SECRET}")
    with holdover.task("mail/receiver", secrets={"API_TOKEN": SECRET}):
        pass
    assert hold.list_tokens()[0]["label"] == "for [secret:API_TOKEN]"
    monkeypatch.setenv("HOME", str(tmp_path / "another user"))
    assert hold.list_tokens()[0]["label"] is None
    hold.revoke_token(made["id"])
    assert hold.list_tokens() == []
