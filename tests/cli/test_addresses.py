"""Addresses: what they mean, and what a wrong one is told."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdover import InputError
from holdover.model.addresses import Address, parse

PIECES = ["mail", "receiver", "shared", "task", "main", "config", "1", "9" * 19, *"@/:.-_ \n\0é٣%"]
NEAR_MISSES = st.lists(st.sampled_from(PIECES), max_size=7).map("".join)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("mail", Address("mail")),
        ("mail@main", Address("mail")),
        ("mail@dev/receiver:config", Address("mail", "dev", "receiver", config=True)),
        ("mail/shared", Address("mail", node="shared")),
        ("task/17", Address("task", node="17")),
        ("task:17/shared", Address(task=17, node="shared")),
    ],
)
def test_an_address_means_what_it_says(text, meant):
    assert parse(text) == meant


@pytest.mark.parametrize(
    "text",
    ["", "a/", "/b", "a/b/c", "a@", "a:config", "a/shared:config", "a.b", "a\n", "task:", "task:٣"],
)
def test_a_malformed_address_is_bad_usage(main, text):
    assert "is not an address" in main("store", "ls", text, code=2).stderr


@settings(max_examples=500)
@given(NEAR_MISSES | st.text())
def test_any_text_is_refused_or_prints_as_the_same_address(text):
    try:
        address = parse(text)
    except InputError:
        return
    assert parse(str(address)) == address


@given(text=NEAR_MISSES, command=st.sampled_from(["store ls", "store log", "template show"]))
def test_no_address_breaks_a_command(main, mail, text, command):
    assert main(*command.split(), "--", text, code=None).returncode in (0, 2, 3)


def test_every_listed_address_can_be_pasted_back(main, hold, mail):
    hold.create_branch("mail@dev")
    hold.set("mail@dev/receiver:config", "n", 1)
    for branch in main("store", "ls", "--json").json()["templates"]:
        for box in main("store", "ls", branch["address"], "--json").json()["boxes"]:
            assert main("store", "ls", box["address"], "--json").json()["boxes"][0] == box


@pytest.mark.parametrize(
    ("address", "nearest"),
    [
        ("mial/receiver", "mail"),
        ("MAIL/receiver", "mail"),
        ("mail@deb/receiver", "mail@dev"),
        ("mail/reciever", "receiver"),
        ("mail/shard", "shared"),
        ("task:7/receiver", "1"),
        ("task:1/reciever", "receiver"),
    ],
)
def test_an_unknown_place_suggests_the_nearest(main, hold, mail, remember, address, nearest):
    hold.create_branch("mail@dev")
    remember("mail/receiver", {})
    assert f"Did you mean {nearest}?" in main("store", "get", address, "n", code=3).stderr
