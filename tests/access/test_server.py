"""The server's routes, and its life as a process."""

import json
import os
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import holdover
from holdover.server.lanes import THREADS


@pytest.fixture
def edit(hold, mail):
    return hold.create_token("mail", "edit")["token"]


def test_slots_are_set_listed_and_cleared_with_history(server, hold, edit, main):
    box = "/v1/slots?address=mail/receiver"
    assert (
        server.call(f"PUT {box}&name=a%20%26%20%C3%A9", edit, {"value": 2**64}).json["added"] == 1
    )
    in_body = {"address": "mail/receiver", "name": "b", "value": None}
    assert server.call("PUT /v1/slots", edit, in_body).json["added"] == 1
    assert hold.get("mail/receiver", "a & é") == 2**64
    listed = server.call("GET /v1/slots?address=mail", edit)
    assert listed.json == main("store", "ls", "mail", "--json").json()
    assert listed.headers["cache-control"] == "no-store"

    assert server.call(f"DELETE {box}&name=b", edit).json["removed"] == 1
    cleared = server.call(f"DELETE {box}", edit).json
    assert (cleared["removed"], hold.get("mail/receiver", "a & é")) == (1, None)
    hold.undo(cleared["change"])
    assert hold.get("mail/receiver", "a & é") == 2**64


def test_a_slip_in_the_name_never_clears_the_box(server, hold, edit):
    hold.set("mail/receiver", "a", 1)
    route = "DELETE /v1/slots?address=mail/receiver"
    slips = [("&name=", None), ("&name", None), ("&key=b", None), ("", {"name": None})]
    for suffix, body in [*slips, ("&name=b&name=a", None), ("&name=b", {"name": "a"})]:
        assert server.call(route + suffix, edit, body).status == 400
    assert hold.get("mail/receiver", "a") == 1


def test_a_url_cannot_change_a_value_or_a_name_on_the_way(server, hold, edit):
    route = "PUT /v1/slots?address=mail/receiver"
    assert server.call(f"{route}&name=a&value=5", edit).status == 400
    assert server.call(f"{route}&name=caf%E9", edit, {"value": 5}).status == 400
    assert [change["action"] for change in hold.log("mail")] == ["save"]


def test_a_task_started_over_http_holds_the_lock_until_stopped(server, hold, edit, capability):
    task = server.call("POST /v1/tasks", edit, {"pending": True}).json
    node = capability(task)
    assert server.node("set", node, "k", value=1)[:2] == (204, None)
    assert server.node("get", capability(task, taskId=str(task["task"])), "k").json == {"value": 1}
    [listed] = server.call("GET /v1/tasks?status=pending&limit=5", edit).json["tasks"]
    assert listed["task"] == task["task"]

    refused = server.call("PUT /v1/slots?address=mail/receiver&name=k", edit, {"value": 2})
    assert refused.status == 409
    assert f"task {task['task']}" in refused.json["error"]
    assert server.call(f"POST /v1/tasks/{task['task']}/stop", edit).json["status"] == "stopped"
    assert server.node("get", node, "k").status == 403
    hold.delete_task(task["task"])
    assert server.node("get", node, "k").status == 401


def test_stopping_a_task_with_stored_messages_needs_agreement(server, hold, write):
    job = 'name = "job"\nnodes.step = { kind = "logic", code = "context.defer()" }'
    task = hold.run(write("job.toml", job))["task"]
    route, edit = f"POST /v1/tasks/{task}/stop", hold.create_token("job", "edit")["token"]
    for answer in (server.call(route, edit), server.call(f"{route}?yes=false", edit)):
        assert answer.status == 409
        assert "1 stored message" in answer.json["error"]
    assert server.call(f"{route}?yes=true", edit).json["status"] == "stopped"


def test_a_task_keeps_the_data_of_the_version_that_it_began_with(server, hold, mail, capability):
    old = capability(hold.start_task("mail"))
    server.node("set", old, "k", value="old")
    mail.write_text(mail.read_text().replace('version = "1"', 'version = "2"'))
    hold.save_template(mail)
    server.node("set", old, "k", value="older")
    assert server.node("get", old, "k").json == {"value": "older"}
    assert server.node("get", capability(hold.start_task("mail")), "k").json == {"value": None}


def test_a_capability_ends_with_its_tasks_process(server, hold, spawn_python, capability):
    owner = spawn_python(
        """
        import json
        from holdover.model.addresses import Address
        from holdover.ops import session
        from holdover.ops.tasks import starting
        task = starting.start(session.Session(), Address("mail"), origin="python")
        print(json.dumps({"task": task.id, "signature": task.signature}), flush=True)
        input()
        """
    )
    node = capability(json.loads(owner.stdout.readline()))
    assert server.node("set", node, "k", value=1).status == 204
    owner.kill()
    owner.wait()
    hold.set("mail/shared", "k", 1, wait=30)  # a database server takes a moment to see it go
    assert server.node("set", node, "k", value=2).status == 403
    assert hold.get("mail/receiver", "k") == 1


@contextmanager
def slot_locked():
    """Keeps writers out of mail/receiver, and on SQLite out of the whole store."""
    locked, release = threading.Event(), threading.Event()

    def dawdle(_):
        locked.set()
        release.wait()
        return "slow"

    with holdover.task("mail/receiver") as ctx, ThreadPoolExecutor(1) as thread:
        thread.submit(ctx.store.private("k", "taskTemplate").update, dawdle)
        try:
            assert locked.wait(50)
            yield
        finally:
            release.set()


def test_writes_that_wait_for_a_lock_stall_no_other_client(
    server, hold, edit, capability, database
):
    task = hold.start_task("mail")
    node, writers = capability(task), [server.connect() for _ in range(2 * sum(THREADS.values()))]
    body = json.dumps({"ownership": "private", "binding": "taskTemplate", "key": "k", "value": 1})
    with slot_locked():
        for writer in writers:
            writer.request("POST", "/node/set", body, {"Authorization": f"Bearer {node}"})
        for _ in range(20):
            assert server.node("get", node, "k").json == {"value": None}
        assert server.call("GET /v1/slots?address=mail", edit).status == 200
        if database == "postgresql":
            assert server.node("set", capability(task, "forward"), "k", value=1).status == 204
    for writer in writers:
        with closing(writer):
            assert writer.getresponse().status == 204


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_lets_a_call_in_flight_finish(server, hold, capability, number):
    node = capability(hold.start_task("mail"))
    body = json.dumps({"ownership": "private", "binding": "taskTemplate", "key": "k", "value": 1})
    with closing(server.connect()) as writer:
        with slot_locked():
            writer.request("POST", "/node/set", body, {"Authorization": f"Bearer {node}"})
            server.node("get", node, "k")  # so the write has been taken up
            server.process.send_signal(number)
        assert writer.getresponse().status == 204
    assert server.process.wait(50) == 0
    assert hold.get("mail/receiver", "k") == 1


@pytest.mark.sqlite_only
def test_it_listens_on_loopback_and_makes_no_store(serve, store, hold):
    server = serve()
    assert server.url.startswith("http://127.0.0.1:")
    assert server.call("GET /v1/tasks", "hold_guess").status == 401
    assert server.call("GET /nothing")[:2] == (404, {"error": "Not Found."})
    assert server.call("GET /node/get").headers["allow"] == "POST"
    assert not Path(store).exists()

    hold.set("late/node", "k", 1, create=True)
    assert server.call("GET /v1/tasks", hold.create_token("late", "view")["token"]).status == 200
    assert "no template yet" in server.stop()


@pytest.mark.sqlite_only
def test_what_keeps_it_from_starting_is_explained(main, store):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in main("serve", "--port", taken.getsockname()[1], code=2).stderr
    assert "empty" in main("serve", "--host", "", code=2).stderr
    Path(store).parent.mkdir()
    Path(store).write_text("no store")
    main("serve", "--port", "0", code=6)


@pytest.mark.sqlite_only
def test_a_damaged_store_is_a_503_whose_details_stay_in_the_log(serve, store):
    server = serve()
    Path(store).parent.mkdir()
    Path(store).write_text("no store")
    answer = server.call("GET /v1/tasks", "hold_guess")
    assert answer.status == 503
    assert store not in answer.json["error"]
    assert store in server.stop()


@pytest.mark.sqlite_only
def test_a_bug_is_a_500_that_logs_no_credential(serve, edit):
    server = serve(
        sys.executable,
        "-c",
        "from holdover.catalog import tokens; tokens.digest = int\n"
        "from holdover.__main__ import main; main()",
    )
    assert server.call("GET /v1/tasks", edit).status == 500
    assert server.call("GET /health").status == 200
    log = server.stop()
    assert "ValueError in" in log
    assert edit[8:24] not in log


@pytest.mark.sqlite_only
@pytest.mark.parametrize(("command", "module"), [("serve", "starlette"), ("mcp", "mcp")])
def test_a_missing_extra_gets_an_install_hint(spawn_python, command, module):
    code = f"import sys; sys.modules[{module!r}] = None; import holdover.__main__ as m; m.main()"
    process = spawn_python(code, command)
    assert "pip install '.[" in process.communicate()[1]
    assert process.returncode == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs ulimit")
@pytest.mark.sqlite_only
def test_more_idle_clients_than_open_files_get_503(serve, mail):
    server = serve("sh", "-c", 'ulimit -n 256 && exec holdover "$@"', "sh")
    clients = [server.connect() for _ in range(306)]
    for client in clients:
        client.connect()
    assert server.call("POST /node/get", body={"key": "k"}).status == 503
    clients[0].request("POST", "/node/get")
    assert clients[0].getresponse().status == 401
    for client in clients:
        client.close()
    assert "Traceback" not in server.stop()


@pytest.mark.skipif(sys.platform == "win32", reason="its event loop accepts by itself")
@pytest.mark.sqlite_only
def test_a_client_is_dropped_if_its_request_does_not_come(serve, mail):
    server = serve(
        sys.executable,
        "-c",
        "from holdover.server import listening; listening.IDLE_SECONDS = 1\n"
        "from holdover.__main__ import main; main()",
    )
    busy, silent, halting, answered = clients = [server.connect() for _ in range(4)]
    busy.putrequest("POST", "/node/get")
    busy.putheader("content-length", "2")
    busy.endheaders()
    silent.connect()
    answered.request("GET", "/health")
    answered.getresponse().read()
    for client in (halting, answered):
        client.send(b"GET /hea")
    assert [client.sock.recv(1) for client in (silent, halting, answered)] == [b""] * 3
    busy.send(b"{}")
    assert busy.getresponse().status == 401
    for client in clients:
        client.close()
