"""Every route crossed with every kind of credential, and what rights keep from whom."""

import json

import pytest

import holdover
from holdover.server.app import ROUTES

SECRET = "Zq7vXk2Jw9RbT4mYhC8dLp3N"
SLOT = {"ownership": "private", "binding": "taskTemplate", "key": "k"}
BODIES = {
    "POST /node/get": SLOT,
    "POST /node/set": {**SLOT, "value": 2},
    "POST /node/delete": SLOT,
    "PUT /v1/slots?address=mail@dev/receiver&name=k": {"value": 2},
}

# `mail` has the running task {task}, and `mail@dev` has none. "other" is an edit token of another
# template, "stray" the signature of another task of `mail`, and "own" that of {task}.
TABLE = """
route                                           none wrong revoked view other stray own edit
GET /health                                     200  200   200     200  200   200   200 200
POST /node/get                                  401  401   401     401  401   401   200 401
POST /node/set                                  401  401   401     401  401   401   204 401
POST /node/delete                               401  401   401     401  401   401   204 401
GET /v1/slots?address=mail                      401  401   401     403  403   401   401 200
GET /v1/slots?address=mail/shared               401  401   401     403  403   401   401 200
GET /v1/slots?address=mail@dev/receiver:config  401  401   401     403  403   401   401 200
GET /v1/slots?address=mail/nobody               401  401   401     403  403   401   401 404
GET /v1/slots?address=nothing                   401  401   401     403  403   401   401 403
GET /v1/slots?address=task:{task}               401  401   401     200  404   401   401 200
GET /v1/slots?address=task:{task}/receiver      401  401   401     200  404   401   401 200
GET /v1/slots?address=task:999                  401  401   401     404  404   401   401 404
HEAD /v1/slots?address=mail                     401  401   401     403  403   401   401 200
PUT /v1/slots?address=mail@dev/receiver&name=k  401  401   401     403  403   401   401 200
DELETE /v1/slots?address=mail@dev/shared&name=k 401  401   401     403  403   401   401 200
DELETE /v1/slots?address=mail@dev               401  401   401     403  403   401   401 200
DELETE /v1/slots?address=mail                   401  401   401     403  403   401   401 409
DELETE /v1/slots?address=task:{task}            401  401   401     403  404   401   401 400
GET /v1/tasks?address=mail                      401  401   401     200  403   401   401 200
GET /v1/tasks/{task}                            401  401   401     200  404   401   401 200
POST /v1/tasks?address=mail                     401  401   401     403  403   401   401 201
POST /v1/tasks/{task}/stop                      401  401   401     403  404   401   401 200
"""
HEADINGS, *ROWS = (line.split() for line in TABLE.strip().splitlines())
EXPECTED = {
    " ".join(row[:2]): dict(zip(HEADINGS[1:], map(int, row[2:]), strict=True)) for row in ROWS
}


@pytest.fixture
def token(hold, mail):
    return lambda rights, template="mail": hold.create_token(template, rights)["token"]


def test_the_table_has_every_route():
    served = {f"{method} {path}" for path, actions in ROUTES.items() for method in actions}
    assert served <= {route.partition("?")[0] for route in EXPECTED}


def test_every_route_with_every_credential(server, hold, token, capability):
    def everything():
        return [hold.ls("mail"), hold.ls("mail@dev"), hold.list_tasks()]

    hold.create_branch("mail@dev")
    hold.set("mail@dev/shared", "k", 1)
    hold.set("mail@dev/forward", "k", 1)
    hold.set("payroll/step", "k", 1, create=True)
    task, another = hold.start_task("mail"), hold.start_task("mail")
    credentials = {
        "none": None,
        "wrong": "hold_" + "7" * 64,
        "revoked": token("edit"),
        "view": token("view"),
        "other": token("edit", "payroll"),
        "stray": capability({**task, "signature": another["signature"]}),
        "own": capability(task),
        "edit": token("edit"),
    }
    assert server.call("GET /v1/tasks", credentials["revoked"]).status == 200
    hold.revoke_token(credentials["revoked"])

    seen, told = {route: {} for route in EXPECTED}, []
    for route in EXPECTED:
        for kind, credential in credentials.items():
            before = everything()
            answer = server.call(route.format(**task), credential, BODIES.get(route))
            seen[route][kind] = answer.status
            if answer.status >= 400:
                assert everything() == before, f"{route} with {kind} was refused, and acted"
                assert route.startswith("HEAD") or list(answer.json) == ["error"]
                assert kind == "other" or "payroll" not in str(answer.json)
                told.append(str(answer.json))
    assert seen == EXPECTED

    # Clients put credentials in the wrong places too.
    edit, signature = credentials["edit"], task["signature"]
    for route in (f"GET /{edit}", f"GET /v1/tasks?token={edit}", f"GET /v1/tasks/{signature}"):
        assert server.call(route, edit).status >= 400
    assert server.call("GET /v1/tasks", headers={"Authorization": edit}).status == 401
    log = server.stop()
    assert "POST /node/set 401" in log
    for text in (*filter(None, credentials.values()), signature, another["signature"]):
        assert text[8:24] not in log + "".join(told)


def test_a_view_token_sees_what_a_task_holds_but_not_what_it_changed(server, hold, token, write):
    job = """
        name = "job"
        [nodes.step]
        kind = "logic"
        code = '''
        await context.store.private("own").set("task data")
        await context.store.private("cursor", "taskTemplate").set("template data")
        '''
    """
    task = hold.run(write("job.toml", job))["task"]
    view, route = token("view", "job"), f"GET /v1/tasks/{task}"
    assert server.call(route, token("edit", "job")).json == hold.show_task(task)
    assert "template data" in str(hold.show_task(task))
    for asked in (route, f"GET /v1/slots?address=task:{task}"):
        shown = json.dumps(server.call(asked, view).json)
        assert "task data" in shown
        assert "template data" not in shown
        assert "cursor" not in shown


def test_a_list_of_tasks_has_only_the_tokens_template(server, hold, token):
    hold.set("payroll/step", "k", 1, create=True)
    hold.start_task("payroll")
    hold.start_task("mail")
    listed = server.call("GET /v1/tasks", token("view")).json
    assert listed == {"tasks": hold.list_tasks("mail")}
    assert len(listed["tasks"]) == 1


def test_a_token_goes_with_its_template_and_reaches_no_copy(server, hold, token, mail):
    edit = token("edit")
    hold.duplicate_template("mail", "copy")
    assert server.call("GET /v1/slots?address=copy", edit).status == 403
    hold.delete_template("mail")
    hold.save_template(mail)
    assert server.call("GET /v1/slots?address=mail", edit).status == 401


def test_views_and_errors_are_scrubbed(server, hold, token, capability):
    with holdover.task("mail/receiver", secrets={"API_TOKEN": SECRET}) as ctx:
        for binding in ("task", "taskTemplate"):
            ctx.store.private("header", binding).set({SECRET: f"Bearer {SECRET}"})
    edit = token("edit")
    mask = {"address": "mail/receiver", "name": "header", "value": "[secret:API_TOKEN]"}
    answers = [
        server.call("GET /v1/slots?address=mail", edit),
        server.call(f"GET /v1/slots?address=task:{ctx.task_id}", edit),
        server.call(f"GET /v1/tasks/{ctx.task_id}", edit),
        server.call(f"GET /v1/slots?address=mail/{SECRET}", edit),
        server.call(f"DELETE /v1/slots?address=mail/receiver&name={SECRET}", edit),
        server.call("PUT /v1/slots", edit, mask),
        server.call("PUT /v1/slots", edit, f'{{"{SECRET}": 1, "{SECRET}": 2}}'),
    ]
    node = capability(hold.start_task("mail"))
    answers.append(server.node("set", node, "k", value={SECRET: float("inf")}))
    assert [answer.status for answer in answers] == [200, 200, 200, 404, 200, 400, 400, 422]
    for answer in answers:
        assert "[secret:API_TOKEN]" in str(answer.json)
        assert SECRET[:6] not in str(answer.json)
    assert server.call("GET /v1/slots?address=mail&reveal=true", edit).status == 400
    # Node code gets its own data as it is.
    assert server.node("get", node, "header").json == {"value": {SECRET: f"Bearer {SECRET}"}}
    assert SECRET[:6] not in server.stop()


def test_no_mask_confirms_a_guess_at_another_templates_secret(server, token):
    with holdover.task("payroll/step", secrets={"BANK_PIN": "31415926"}):
        pass
    answer = server.call("GET /v1/slots?address=mail/31415926", token("edit"))
    assert answer.status == 404
    assert "BANK_PIN" not in answer.json["error"]


def test_without_the_key_views_show_no_data_and_nodes_work(
    hold, token, serve, capability, monkeypatch, tmp_path
):
    with holdover.task("mail/receiver", secrets={"API_TOKEN": SECRET}) as ctx:
        ctx.store.private("header", "taskTemplate").set(SECRET)
    edit, node = token("edit"), capability(hold.start_task("mail"))
    monkeypatch.setenv("HOME", str(tmp_path / "another user"))
    server = serve()
    answer = server.call("GET /v1/slots?address=mail", edit)
    assert (answer.status, list(answer.json)) == (503, ["error"])
    assert str(tmp_path) not in answer.json["error"]
    assert server.node("get", node, "header").json == {"value": SECRET}
    assert "key is missing or wrong" in server.stop()
