"""Real keys, typed into real shells. What the shell then makes of the line is the result."""

import os
import shutil

import pytest

pytestmark = pytest.mark.sqlite_only

SECRET = "hunter2-Zq7vXk2Jw9Rb"
SHELLS = {
    "bash": (["bash", "--noprofile", "--norc"], "source ./script"),
    "zsh": (["zsh", "-f"], "bindkey -e; autoload compinit; compinit -u -D; source ./script"),
    "zsh-fpath": (["zsh", "-f"], "bindkey -e; fpath+=($PWD); autoload compinit; compinit -u -D"),
    "fish": (["fish", "--no-config", "--private"], "source ./script"),
}
ODD_NAMES = [
    "a two  words",
    "b $(touch pwned) `touch pwned` $HOME",
    "c it's \"quoted\"'",
    "d;touch pwned|cat>pwned&",
    "e:colon=equals@at",
    "f*?[a]{1,2}~!!#",
    "g\\back\\\\slash\\n",
    "hé 日本",
]
START_OF_LINE = "\x01"


@pytest.fixture(params=SHELLS)
def tab(request, terminal, main, write, versioned_mail, tmp_path):
    """Types a line, and gives the words that a command would get from it."""
    command, load = SHELLS[request.param]
    if not shutil.which(command[0]):
        assert not os.environ.get("CI"), f"CI has to have {command[0]}"
        pytest.skip(f"needs {command[0]}")
    for name in ("script", "_holdover"):
        write(name, main("completion", command[0]).stdout)
    write("record", "#!/bin/sh\nprintf '%s\\0' \"$@\" >words\necho RECORDED\n").chmod(0o755)
    shell = terminal(*command)
    shell.type(f"{load}; ./record\n")
    shell.read_until("RECORDED")

    def typed(keys):
        shell.type(f"holdover {keys}{START_OF_LINE}./record \n")
        typed.shown = shell.read_until("RECORDED")
        return (tmp_path / "words").read_text(encoding="utf-8").split("\0")[1:-1]

    return typed


def test_it_completes_what_is_typed_most(tab, hold, write, new_store, cli):
    hold.create_branch("mail@dev")
    write("backup one.json", "{}")
    other = new_store()
    cli("store", "set", "elsewhere/node", "k", "1", "--create", "--store", other)
    cases = {
        "sto\tcle\t--dry\tX": "store clear --dry-run X",
        "store get mail/rec\tu\tX": "store get mail/receiver uid X",
        "store get mail@d\tsh\t": "store get mail@dev/shared",
        "store get mail/receiver:\tf\t": "store get mail/receiver:config folder",
        "branch merge m\t--carry f\t": "branch merge mail@dev --carry forward",
        "task ls --status=fa\t": "task ls --status=failed",
        "exec mail/receiver -- cat --dry\t": "exec mail/receiver -- cat --dry",
        "store get mail/receiver back\t": "store get mail/receiver back",
    }
    assert {keys: " ".join(tab(keys)) for keys in cases} == cases
    assert tab("store import mail back\t")[-1] == "backup one.json"
    assert tab(f"--store {other} sto\tget e\tn\t")[2:] == ["store", "get", "elsewhere/node"]


def test_odd_names_stay_text(tab, hold, tmp_path):
    hold.import_slots("mail/shared", dict.fromkeys(ODD_NAMES, 1), replace=True)
    for name in ODD_NAMES:
        assert tab(f"store get mail/shared {name[0]}\t")[3:] == [name]
    for opening in ("'b", '"b', "'c", '"f', "a\\ t", "e:colon=e"):
        [name] = (name for name in ODD_NAMES if name[0] == opening.lstrip("'\"")[0])
        assert tab(f"store get mail/shared {opening}\t")[3:] == [name]
    assert not (tmp_path / "pwned").exists()


def test_no_secret_and_no_error_reaches_the_screen(tab, remember):
    remember("mail/forward", {f"seen-{SECRET}": 1}, secrets={"TOKEN": SECRET})
    assert tab("store get mail/forward se\t")[3:] == ["sent"]
    assert tab("store get nowhere/x y\t")[2:] == ["nowhere/x", "y"]
    assert "Error" not in tab.shown
