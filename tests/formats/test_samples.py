"""What an earlier release stored opens whole. `scripts/format_sample.py` made each sample."""

import shutil
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pytest

import holdover

URL = "https://example.org/?token="


@pytest.fixture(params=["1"])
def sample(request, tmp_path, monkeypatch):
    monkeypatch.setenv("HOLDOVER_KEY", "the key of the samples, which guards nothing")
    return shutil.copytree(Path(__file__).parent / request.param, tmp_path / "sample")


@pytest.fixture(params=["in place", "copied"])
def old(request, sample, store):
    with holdover.open(sample / "store.db") as opened:
        if request.param == "in place":
            yield opened
            return
        opened.copy(store)
    with holdover.open(store) as copied:
        yield copied


def assert_has_the_slots(hold):
    assert hold.get("mail/receiver", "uid") == 2**70
    assert repr(hold.get("mail/receiver:config", "Größe\0")) == repr({"z": [1.5, None], "a": "\0"})
    assert hold.peek("mail/shared", "url")["value"] == URL + "[secret:SAMPLE_TOKEN]"
    assert hold.get("mail/shared", "url", reveal=True) == URL + "not-a-real-token"


def test_an_export_imports_and_stays_masked(sample, hold):
    hold.import_slots("mail", sample / "export.json", create=True)

    assert_has_the_slots(hold)


def test_a_store_has_its_slots_branches_history_and_tokens(old):
    assert old.check()["damage"] == []
    assert_has_the_slots(old)
    assert [slot["name"] for slot in old.ls("mail@dev/shared")["boxes"][0]["slots"]] == ["nothing"]
    assert [token["rights"] for token in old.list_tokens("mail")] == ["view"]
    uids = [e for c in old.log("mail/receiver") for e in c["edits"] if e["name"] == "uid"]
    assert [edit["after"] for edit in uids] == [2**70, 40]


def test_its_changes_and_tasks_have_no_author_and_its_slots_a_time_of_change(old):
    made = [*old.log("mail"), *(old.show_task(task["task"]) for task in old.list_tasks())]
    assert {(each["actor"], each["command"], each["reason"]) for each in made} == {(None,) * 3}
    [slot, *_] = old.ls("mail/receiver")["boxes"][0]["slots"]
    assert slot["changed_at"] == slot["updated_at"]


def test_a_deferred_task_resumes(old, monkeypatch):
    monkeypatch.setenv("SAMPLE_TOKEN", "not-a-real-token")
    [task] = old.list_tasks("mail", status="pending")

    resumed = old.resume_task(task["task"])

    assert (resumed["status"], resumed["result"]) == ("successful", "approved")


def test_a_dataset_has_its_rows_and_goes_on(old):
    def fill(day, price, note=None):
        at = datetime(2026, 3, day, 9, 30, tzinfo=UTC)
        return f"00{day}", Decimal(price), date(2026, 3, day), at, day > 1, note

    fills = old.dataset("desk/fills")
    first, last = fill(1, "1234567890123456.78"), fill(3, "5")
    assert fills.scan().collect().rows() == [first, fill(2, "0.25", "amended"), last]

    fills.undo()
    assert fills.scan().collect()["price"][1] == Decimal("0.10")
    loaded = fills.load([{"id": "003"}, {"id": "004"}])
    assert (loaded["rows"], loaded["inserted"], loaded["updated"]) == (4, 1, 1)
