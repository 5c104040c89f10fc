"""The real SDK of Requence, unchanged, against a real server."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

if sys.version_info < (3, 12):
    pytest.skip("Requence's SDK needs Python 3.12", allow_module_level=True)

from requence import store as sdk

VALUES = [
    *(0, -5, 1.5, 2**64, 321588685835436831, True, False, "", "007", "P5D", "é\n\x00😀"),
    *([], {}, {"inbox": {"uid": 5, "seen": [1, None]}}, "\x7f" * 65_534),
]


@pytest.fixture
def task(hold, mail):
    return hold.start_task("mail")


@pytest.fixture
def connect(server, task):
    def make(node="receiver", of=task, **options):
        return sdk.Store(server.url, of["signature"], str(of["task"]), node, **options)

    return make


def test_values_come_back_as_they_went_in(connect, hold):
    slot = connect().private("cursor", "taskTemplate")
    assert slot.get() is None
    for value in VALUES:
        slot.set(value)
        assert repr(slot.get()) == repr(hold.get("mail/receiver", "cursor")) == repr(value)
    slot.delete()
    slot.delete()
    assert slot.get() is None
    assert hold.ls("mail/receiver")["boxes"][0]["slots"] == []


def test_both_axes_and_the_configuration_box(connect, hold, task):
    def read(store):
        verbs, bindings = (store.private, store.shared), ("task", "taskTemplate")
        return [verb("k", binding).get() for verb in verbs for binding in bindings]

    store = connect()
    store.private("k").set(1)
    store.private("k", "taskTemplate").set(2)
    store.shared("k").set(3)
    store.shared("k", "taskTemplate").set(4)
    connect(configuration=True).private("k", "taskTemplate").set(5)
    assert read(store) == [1, 2, 3, 4]
    assert read(connect("forward")) == [None, None, 3, 4]
    assert read(connect(configuration=True)) == [None, 5, 3, 4]
    assert hold.get("mail/receiver:config", "k") == 5

    hold.stop_task(task["task"])
    assert read(connect(of=hold.start_task("mail"))) == [None, 2, None, 4]
    hold.create_branch("mail@dev")
    assert read(connect(of=hold.start_task("mail@dev"))) == [None] * 4


def test_each_refusal_has_its_class_and_leaves_the_old_value(connect, hold, task):
    store = connect()
    slot = store.shared("kept", "taskTemplate")
    slot.set("old")

    with pytest.raises(sdk.StoreRequestException, match="1 to 128 characters"):
        store.private("k" * 129).set(1)
    with pytest.raises(sdk.StoreRequestException, match="key should be a valid string"):
        store.private(7).get()

    with pytest.raises(sdk.StoreUnauthorizedException, match="signature"):
        connect(of={**task, "signature": "0" * 64}).shared("kept", "taskTemplate").set(1)
    with pytest.raises(sdk.StoreUnauthorizedException, match="names a node"):
        connect("reciever").private("k").get()

    for number in range(63):
        store.shared(str(number), "taskTemplate").set(None)
    with pytest.raises(sdk.StoreAddressFullException, match="other nodes'"):
        store.shared("one more", "taskTemplate").set(1)

    for size in (65_535, 30_000_000):
        with pytest.raises(sdk.StoreValueTooLargeException, match="65,536"):
            slot.set("x" * size)

    for value in ({"file": [{"__REQUENCE_type": "file"}]}, {"file": [float("nan")]}):
        with pytest.raises(sdk.StoreValueNotStorableException, match=r"\$\.file\[0\]"):
            slot.set(value)

    hold.stop_task(task["task"])
    for call in (slot.get, slot.delete, lambda: slot.set(1)):
        with pytest.raises(sdk.StoreTaskNotAllowedException, match="has ended"):
            call()
    assert hold.get("mail/shared", "kept") == "old"


def test_a_stopped_server_is_unavailable(connect, server):
    slot = connect().private("k")
    slot.set(1)
    server.stop()
    with pytest.raises(sdk.StoreUnavailableException, match="could not be reached"):
        slot.get()


def test_no_confirmed_write_is_lost_when_the_server_is_killed(connect, server, hold):
    def count_up(client):
        slot, confirmed = connect().private(str(client), "taskTemplate"), 0
        with pytest.raises(sdk.StoreUnavailableException):  # noqa: PT012
            while True:
                slot.set(confirmed + 1)
                confirmed += 1
                if confirmed == 15:
                    server.process.kill()
        return confirmed

    with ThreadPoolExecutor(32) as clients:
        confirmed = list(clients.map(count_up, range(32)))
    assert max(confirmed) >= 15
    for client, last in enumerate(confirmed):
        assert hold.get("mail/receiver", str(client), default=0) in (last, last + 1)
