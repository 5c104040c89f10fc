"""What an agent changed is never silently undone by a save of the template's file."""

import pytest

import holdover

LEDGER = """
[nodes.ledger]
kind = "data_storage"
inputs = ["forward"]
"""


@pytest.fixture
def file_with(mail):
    """Rewrites the file of `mail` with more text at its end."""
    original = mail.read_text()

    def rewrite(text):
        mail.write_text(original + text)
        return mail

    return rewrite


@pytest.fixture
def ledger(hold, file_with):
    """The file has a node that appends, and an agent has made it upsert."""
    hold.save_template(file_with(LEDGER))
    return hold.update_storage_node("mail/ledger", keys=["id"])


def mode(hold, branch="mail"):
    return hold.show_storage_node(f"{branch}/ledger")["mode"]


def test_a_save_that_would_undo_a_change_asks_first_and_says_what(ledger, hold, main, mail):
    refused = main("template", "save", mail, code=2).stderr
    assert "an agent's change to ledger" in refused
    assert "holdover template export mail" in refused
    plan = main("template", "save", mail, "--dry-run", "--json").json()
    assert plan["nodes"][-1]["reason"].endswith('(mode = "upsert", keys = ["id"])')
    assert mode(hold) == "upsert"

    assert "agent's" in main("template", "save", mail, "--yes").stdout
    assert mode(hold) == "append"
    assert "agent" not in main("template", "save", mail).output


def test_a_save_that_would_drop_an_agents_node_asks_about_its_rows_too(hold, main, mail):
    hold.create_storage_node("mail/ledger")
    assert "agent" in main("template", "save", mail, code=2).stderr
    hold.dataset("mail/ledger").load([{"id": 1}])
    refused = main("template", "save", mail, code=2).stderr
    assert "agent" in refused
    assert "ledger (1 row)" in refused
    assert hold.show_storage_node("mail/ledger")["rows"] == 1


def test_the_toml_given_to_the_agent_settles_it(ledger, hold, file_with, mail):
    assert ledger["not_in_file"]["file"] == str(mail)
    plan = hold.save_template(file_with(ledger["not_in_file"]["toml"]))
    assert [step["reason"] for step in plan["nodes"]] == [None] * 3
    assert hold.show_storage_node("mail/ledger") == {**ledger, "not_in_file": None}
    # From here on the setting is the file's own, to change freely.
    hold.save_template(file_with(LEDGER))
    assert mode(hold) == "append"


def test_an_export_settles_it(ledger, hold, mail):
    mail.write_text(hold.export_template("mail"))
    hold.save_template(mail)
    assert mode(hold) == "upsert"


def test_only_the_keys_that_the_agent_set_are_minded(ledger, hold, file_with):
    with pytest.raises(holdover.ConfirmationError):
        hold.save_template(file_with(LEDGER + 'mode = "upsert"\nkeys = ["other"]'))
    hold.save_template(file_with(LEDGER + 'mode = "upsert"\nkeys = ["id"]\nlabel = "Mine"'))
    assert hold.show_storage_node("mail/ledger")["label"] == "Mine"


def test_later_changes_add_to_earlier_ones(ledger, hold, file_with):
    hold.update_storage_node("mail/ledger", label="Sent")
    with pytest.raises(holdover.ConfirmationError):
        hold.save_template(file_with(LEDGER + 'label = "Sent"'))


def test_a_change_that_the_agent_took_back_is_not_asked_about(ledger, hold, mail):
    hold.update_storage_node("mail/ledger", mode="append", keys=[])
    hold.save_template(mail)
    assert hold.update_storage_node("mail/ledger", mode="append")["not_in_file"] is None


def test_a_carried_rename_is_followed(ledger, hold, file_with):
    with pytest.raises(holdover.ConfirmationError, match="agent"):
        hold.save_template(file_with(LEDGER.replace("ledger", "book")), carry=["ledger=book"])
    renamed = ledger["not_in_file"]["toml"].replace("ledger", "book")
    hold.save_template(file_with(renamed), carry=["ledger=book"])
    assert hold.show_storage_node("mail/book")["keys"] == ["id"]


def test_a_change_is_minded_on_a_branch_made_after_it(ledger, hold, mail):
    hold.create_branch("mail@dev")
    with pytest.raises(holdover.ConfirmationError, match="agent"):
        hold.save_template(mail, branch="dev")


@pytest.mark.parametrize("changed", ["mail", "mail@dev"])
def test_a_change_on_either_side_of_a_merge_survives_it_and_stays_minded(changed, hold, file_with):
    path = file_with(LEDGER)
    hold.save_template(path)
    hold.create_branch("mail@dev")
    hold.update_storage_node(f"{changed}/ledger", keys=["id"])
    hold.merge_branch("mail@dev")
    assert mode(hold) == "upsert"
    with pytest.raises(holdover.ConfirmationError, match="agent"):
        hold.save_template(path)


def test_the_first_file_of_a_template_that_an_agent_made_asks_too(hold, write):
    hold.create_storage_node("trades/ledger", keys=["id"], create=True)
    with pytest.raises(holdover.ConfirmationError, match="agent"):
        hold.save_template(write("trades.toml", 'name = "trades"'))


ROWS = """
    name = "trades"

    [nodes.fills]
    kind = "static_data"
    rows = [{ id = 1 }]

    [nodes.ledger]
    kind = "data_storage"
    inputs = ["fills"]
"""


def test_a_stale_file_does_not_run_past_the_change(hold, main, write):
    path = write("trades.toml", ROWS)
    hold.run(path)
    hold.update_storage_node("trades/ledger", label="Fills")
    hold.create_storage_node("trades/archive", inputs=["ledger"])
    assert hold.run(path)["status"] == "successful"

    hold.update_storage_node("trades/ledger", keys=["id"])
    assert "agent's change to ledger" in main("run", path, code=2).stderr
    main("run", path, "--sandbox")
    main("run", "trades")
    assert [card["rows"] for card in hold.ls("trades")["datasets"]] == [1, 1]


def test_running_a_first_file_does_not_drop_an_agents_node(hold, main, write):
    hold.create_storage_node("trades/archive", create=True)
    refused = main("run", write("trades.toml", ROWS), code=2).stderr
    assert "agent's change to archive" in refused
    assert "holdover template save" in refused


def test_an_agent_cannot_cost_an_unsaved_node_its_data(hold, write):
    hold.run(write("trades.toml", ROWS))
    hold.run(write("trades.toml", ROWS.replace("ledger", "draft")))
    with pytest.raises(holdover.InputError, match="data of draft"):
        hold.update_storage_node("trades/ledger", keys=["id"])
    assert mode(hold, "trades") == "append"
