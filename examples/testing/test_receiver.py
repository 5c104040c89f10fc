"""Run with `pytest`. Installing Holdover is all that the `holdover_node` fixture needs."""

import json

import pytest
from receiver import handler

import holdover


@pytest.fixture
def config(tmp_path):
    mailbox = tmp_path / "mailbox.json"
    mails = [{"uid": uid, "subject": subject} for uid, subject in enumerate("abc", 1)]
    mailbox.write_text(json.dumps(mails))
    return {"mailbox": str(mailbox)}


def test_a_cold_start_sends_everything(holdover_node, config):
    assert holdover_node.run(handler, config=config).outputs == ["a", "b", "c"]
    assert holdover_node.private == {"lastUid": 3}


def test_it_resumes_after_its_cursor(holdover_node, config):
    holdover_node.seed(private={"lastUid": 1})
    assert holdover_node.run(handler, config=config, max_messages=1).outputs == ["b"]
    assert holdover_node.run(handler, config=config).outputs == ["c"]
    assert holdover_node.run(handler, config=config).outputs == []


def test_a_new_version_starts_cold(holdover_node, config):
    holdover_node.run(handler, config=config, version="1")
    assert holdover_node.run(handler, config=config, version="2").outputs == ["a", "b", "c"]


def test_a_store_failure_fails_the_node_and_loses_no_mail(holdover_node, config):
    with pytest.raises(holdover.StoreError):
        holdover_node.run(handler, config=config, fail_store=3)  # the get, a set, then this set
    assert holdover_node.runs[-1].outputs == ["a", "b"]
    assert holdover_node.run(handler, config=config).outputs == ["b", "c"]


def test_a_crash_repeats_one_mail_and_loses_none(holdover_node, config):
    assert holdover_node.run(handler, config=config, crash_after=2).outputs == ["a", "b"]
    assert holdover_node.run(handler, config=config).outputs == ["b", "c"]
