"""`store ls --watch`."""

import json


def test_on_a_terminal_it_redraws_until_ctrl_c(terminal, hold, versioned_mail):
    watcher = terminal("holdover", "store", "ls", "mail", "--watch")
    watcher.read_until("INBOX")
    hold.set("mail/receiver", "uid", "moved on")
    assert "\x1b[H" in watcher.read_until("moved on")  # drawn over the old table
    watcher.type("\x03")
    watcher.read_until("\x1b[?25h")  # the cursor is back
    assert watcher.process.wait() == 0


def test_a_dumb_terminal_gets_each_table_in_turn(terminal, hold, versioned_mail):
    watcher = terminal("holdover", "store", "ls", "mail", "--watch", TERM="dumb")
    watcher.read_until("INBOX")
    hold.set("mail/receiver", "uid", "moved on")
    assert "\x1b" not in watcher.read_until("moved on")


def test_json_is_a_line_a_change_and_ends_with_its_template(spawn, hold, versioned_mail):
    watcher = spawn("holdover", "store", "ls", "mail/shared", "--watch", "--json")
    for cursor in (4, 5, 6):
        hold.set("mail/shared", "cursor", cursor)
        assert json.loads(watcher.stdout.readline())["boxes"][0]["slots"][0]["value"] == cursor
    hold.delete_template("mail")
    assert watcher.wait() == 3


def test_a_table_taller_than_the_screen_says_so(terminal, hold, versioned_mail):
    hold.import_slots("mail/receiver", {f"name{number}": number for number in range(60)})
    shown = terminal("holdover", "store", "ls", "mail", "--watch").read_until("more lines")
    assert shown.count("\n") == 49
