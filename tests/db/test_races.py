"""Many processes at once, on both databases."""

import pytest

import holdover


def names(hold, address):
    return {slot["name"] for box in hold.ls(address)["boxes"] for slot in box["slots"]}


def test_of_8_writers_racing_for_the_64th_name_one_gets_it(hold, race):
    hold.import_slots("job/shared", {f"old {n}": n for n in range(63)}, create=True)
    won = race(
        8,
        """
        with holdover.task(f"job/node{me}") as ctx:
            slot = ctx.store.shared(f"new {me}", "taskTemplate")
            wait_for_the_others()
            try:
                # Slow under the lock, so that all the others arrive meanwhile.
                slot.update(lambda _: time.sleep(0.1))
            except holdover.BoxFullError:
                return False
        return True
        """,
    )
    assert won.count(True) == 1
    assert len(names(hold, "job/shared")) == 64
    assert f"new {won.index(True)}" in names(hold, "job/shared")


def test_no_increment_is_lost(hold, race):
    sums = race(
        6,
        """
        with holdover.task("job/node") as ctx:
            wait_for_the_others()
            return [ctx.store.private("count", "taskTemplate").increment() for _ in range(40)]
        """,
    )
    assert sorted(total for each in sums for total in each) == list(range(1, 241))
    assert hold.get("job/node", "count") == 240


def test_a_clear_never_succeeds_beside_an_active_task(hold, race):
    hold.set("job/node", "first", 0, create=True)
    cleared = race(
        5,
        """
        wait_for_the_others()
        cleared = 0
        for turn in range(40):
            if me < 2:
                cleared += hold.clear("job", wait=120)["removed"]
            else:
                with holdover.task("job/node") as ctx:
                    slot = ctx.store.private(f"mine {me}", "taskTemplate")
                    slot.set(turn)
                    time.sleep(0.002)
                    assert slot.get() == turn
            time.sleep(random.random() / 25)
        return cleared
        """,
    )
    assert sum(cleared) > 0


def test_only_one_exclusive_task_runs_at_a_time(hold, race):
    race(
        4,
        """
        wait_for_the_others()
        for _ in range(10):
            with holdover.task("job/node", exclusive=True, wait=120) as ctx:
                count = ctx.store.private("count", "taskTemplate")
                count.set((count.get() or 0) + 1)
        """,
    )
    assert hold.get("job/node", "count") == 40


def test_machines_that_first_use_an_empty_store_together_agree_on_one_key(hold, race, monkeypatch):
    race(
        6,
        """
        import os
        os.environ["HOLDOVER_KEY"] = str(me) * 32
        wait_for_the_others()
        with holdover.task(f"job{me % 2}/node{me}", secrets={"TOKEN": f"token of {me}"}) as ctx:
            ctx.store.shared(str(me), "taskTemplate").set(f"token of {me}")
        """,
    )
    statuses = {}
    for machine in range(6):
        monkeypatch.setenv("HOLDOVER_KEY", str(machine) * 32)
        statuses[hold.info()["key_status"], machine] = machine
    [first] = [machine for (status, _), machine in statuses.items() if status == "matches"]
    monkeypatch.setenv("HOLDOVER_KEY", str(first) * 32)
    shown = [hold.peek(f"job{me % 2}/shared", str(me))["value"] for me in range(6)]
    assert shown == ["[secret:TOKEN]"] * 6
    assert hold.check()["damage"] == []


MIXTURE = """
    import os
    os.environ["HOLDOVER_KEY"] = "k" * 32
    pick = random.choice

    def job():
        secrets = dict(random.sample([("A", "secret a"), ("B", "secret b")], pick([0, 0, 2])))
        with holdover.task(node, version=pick([None, None, "1", "2"]), secrets=secrets) as ctx:
            for _ in range(4):
                slot = pick([ctx.store.private, ctx.store.shared])(pick("xy"), "taskTemplate")
                pick([slot.increment, slot.delete, lambda: [slot.set(1), slot.set(2)]])()
            if random.random() < 0.2:
                ctx._task.release()  # as if its process had died

    def some_task():
        return pick([task["task"] for task in hold.list_tasks(limit=3)] or [1])

    actions = [
        job, job, job, job, job,
        lambda: hold.set(node, "x", me, create=True),
        lambda: hold.clear(branch, purge=pick([True, False])),
        lambda: hold.bump(node, pick("123"), carry=pick([True, False])),
        lambda: [hold.undo(change["id"], yes=True) for change in hold.log(branch, limit=1)],
        lambda: hold.stop_task(some_task()),
        lambda: hold.delete_task(some_task()),
        lambda: hold.prune_tasks(older_than="0s"),
        lambda: hold.create_branch(f"{template}@dev"),
        lambda: pick([hold.merge_branch, hold.discard_branch])(f"{template}@dev"),
        lambda: hold.delete_template(template),
        lambda: hold.duplicate_template(branch, pick("ab")),
        lambda: hold.forget_secrets(template),
        lambda: hold.create_token(template, rights="view"),
        lambda: hold.ls(branch),
    ]
    wait_for_the_others()
    done = 0
    for _ in range(TURNS):
        template = pick("ab")
        branch = template + pick(["", "", "@dev"])
        node = f"{branch}/{pick('mn')}"
        try:
            pick(actions)()
            done += 1
        except holdover.StoreError:
            raise
        except holdover.HoldoverError:
            pass  # refused, as it would be alone
    return done
"""


@pytest.mark.parametrize("retention", ["0s", "30d"])
def test_no_mixture_of_changes_deadlocks_or_damages_the_store(hold, race, retention, monkeypatch):
    for kind in ("tasks", "history"):
        hold.set_setting(f"retention.{kind}", retention)
    assert sum(race(5, MIXTURE.replace("TURNS", "120"))) > 100
    monkeypatch.setenv("HOLDOVER_KEY", "k" * 32)
    assert hold.check()["damage"] == []


def test_a_task_can_be_stopped_while_its_threads_never_pause(hold, spawn_python, until):
    hold.set("job/node", "0", 0, create=True)
    writer = spawn_python("""
        import itertools, holdover
        from concurrent.futures import ThreadPoolExecutor

        def write(name):
            slot = ctx.store.private(str(name), "taskTemplate")
            for count in itertools.count(1):
                try:
                    slot.set(count)
                except holdover.TaskOverError:
                    return count - 1

        with holdover.task("job/node") as ctx, ThreadPoolExecutor(8) as threads:
            print(list(threads.map(write, range(8))))
    """)
    until(lambda: len(names(hold, "job/node")) == 8 and hold.get("job/node", "0"))
    hold.stop_task(hold.list_tasks()[0]["task"])
    at_the_stop = [hold.get("job/node", str(name)) for name in range(8)]
    assert writer.communicate() == (f"{at_the_stop}\n", "")


def test_a_store_call_inside_update_cannot_wait_for_itself(store):
    with holdover.task("job/node") as ctx:
        slot, other = (ctx.store.private(name, "taskTemplate") for name in "ab")
        other.set(5)
        assert slot.update(lambda _: other.get()) == 5
        for write in (lambda _: other.set(6), lambda _: slot.delete()):
            with pytest.raises(holdover.InputError, match="inside update"):
                slot.update(write)
        assert (slot.get(), other.get()) == (5, 5)
