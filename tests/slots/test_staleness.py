"""`changed_at`, `store ls --stale`, and the order and counts of a long listing."""

import pytest

import holdover

DAY_MS = 86_400_000


@pytest.fixture
def age(sql):
    """Makes every slot so far two days older."""
    back = f"- {2 * DAY_MS}"
    return lambda: sql(
        f"UPDATE slots SET updated_at = updated_at {back}, changed_at = changed_at {back}"
    )


def stale(hold, address=None):
    return [box["address"] for box in hold.ls(address, stale="24h")["boxes"]]


def test_a_stuck_poller_does_not_look_healthy(main, remember, age):
    remember("stuck/poll", {"page": 7})
    remember("fine/poll", {"page": 7})
    main("store", "ls", "--stale", "24h")
    age()
    remember("stuck/poll", {"page": 7})
    remember("fine/poll", {"page": 8})
    [box] = main("store", "ls", "--stale", "24h", "--json", code=1).json()["boxes"]
    assert box["address"] == "stuck/poll"
    assert box["slots"][0]["changed_at"] < box["slots"][0]["updated_at"]
    assert "2 d ago" in main("store", "ls", "stuck", "--stale", "1d", code=1).stdout
    main("store", "ls", "fine", "--stale", "24h")
    main("store", "ls", "--stale", "3d")


def test_repeated_writes_of_one_task_move_it_only_when_they_differ(hold, age):
    with holdover.task("job/poll") as ctx:
        page = ctx.store.private("page", "taskTemplate")
        page.set(7)
        age()
        page.set(7)
        page.update(lambda value: value)
        assert stale(hold) == ["job/poll"]
        page.set(8)
        assert stale(hold) == []


def test_keys_in_another_order_are_no_change(hold, main, remember, age):
    forth, back = [{"a": 1, "b": 2}], [{"b": 2, "a": 1}]
    remember("job/poll", {"at": forth})
    age()
    hold.set("job/poll", "at", back)
    with holdover.task("job/poll") as ctx:
        at = ctx.store.private("at", "taskTemplate")
        for value in (forth, back, back, forth):
            at.set(value)
            assert list(at.get()[0]) == list(value[0])
        at.update(lambda _: back)
        with ctx.transaction():
            at.set(forth)
        assert stale(hold) == ["job/poll"]
        assert "2 d ago" in main("store", "ls", "job").stdout
        at.set([{"b": 1, "a": 2}])
        assert stale(hold) == []


def test_a_box_is_stale_only_if_it_has_data_and_none_of_it_moves(hold, remember, age):
    remember("a/poll", {"page": 1, "since": 1})
    remember("b/poll", {"page": 1})
    remember("b/empty", {})
    age()
    remember("a/poll", {"page": 2})
    assert stale(hold) == stale(hold, "*/poll") == ["b/poll"]


def test_bad_requests_are_not_taken_for_health(main, remember):
    assert "no store" in main("store", "ls", "--stale", "1h").stderr
    assert "no store" in main("store", "log").stderr
    task = remember("job/poll", {"page": 1})
    main("store", "ls", "--stale", "soon", code=2)
    main("store", "ls", f"task:{task}", "--stale", "1h", code=2)
    main("store", "ls", "jbo", "--stale", "1h", code=3)


@pytest.fixture
def fleet(hold, remember, age):
    remember("x-stuck/poll", {"page": 1})
    age()
    for number in range(60):
        hold.set(f"job{number:02}/poll", "page", 1, create=True)
    for address in ("z-failing/poll", "job00/poll"):
        with pytest.raises(SystemExit), holdover.task(address):
            raise SystemExit(1)
    remember("job00/poll", {})  # which has recovered
    hold.start_task("job59")


def test_what_needs_a_look_is_listed_first_and_summed_up_last(main, fleet):
    lines = main("store", "ls").stdout.splitlines()
    assert [line.split()[0] for line in lines[2:6]] == ["z-failing", "job59", "x-stuck", "job00"]
    assert lines[-4:] == [
        "62 in all",
        "  1 failed: z-failing",
        "  1 active: job59",
        "  1 unchanged for over a day: x-stuck",
    ]


def test_a_watch_counts_the_templates_that_do_not_fit(terminal, fleet):
    shown = terminal("holdover", "store", "ls", "--watch").read_until(" more")
    assert "z-failing" in shown
    assert f"and {62 - 2 - shown.count('job')} more" in shown
