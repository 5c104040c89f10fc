"""`--keep`, and the notice about slots that will be forgotten."""

import pytest

import holdover


def test_keep_is_the_binding_that_lasts(cli, hold):
    script = """
        holdover slot set n 1 --keep && holdover slot incr n --keep &&
        holdover slot advance n 5 --keep && holdover slot get n --keep &&
        holdover slot set m 1 --keep && holdover slot rm m --keep
        holdover slot set n 9 --keep --binding task
    """
    assert cli("exec", "job/step", "--", "sh", "-c", script, code=2).stdout == "2\n5\n"
    assert (hold.get("job/step", "n"), hold.get("job/step", "m")) == (5, None)


@pytest.mark.parametrize("bindings", [["task"], ["task", "taskTemplate"], []])
def test_a_python_task_is_told_even_after_a_cold_start(remember, caplog, bindings):
    remember("job/step", {"n": 1}, version="1")
    with holdover.task("job/step", version="2") as ctx:
        for binding in bindings:
            ctx.store.private("n", binding).set(1)
    assert ("forgotten" in caplog.text) == (bindings == ["task"])


@pytest.mark.parametrize("flags", [[], ["--sandbox"]])
@pytest.mark.parametrize("keep", ["", "--keep"])
def test_a_run_is_told(cli, write, keep, flags):
    node = f'kind = "command"\ncommand = ["sh", "-c", "holdover slot set n 1 {keep}"]'
    file = write("job.toml", f'name = "job"\n[nodes.step]\n{node}\n')
    assert ("forgotten" in cli("run", file, *flags).stderr) == (not keep)
