"""The routes, and the way from a request to its response."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from holdover.ops.session import Session
from holdover.server import answers, calls, node_routes, view_routes
from holdover.server.lanes import THREADS, Lane, LaneName


class Action(NamedTuple):
    handle: Callable[[Session, calls.Call], object]
    lane: LaneName
    status: int = 200

    def perform(self, call: calls.Call, session: Session) -> Response:
        headers = {"cache-control": "no-store"} if self.lane == "views" else None
        return answers.answer(self.handle(session, call), self.status, headers)


ROUTES: dict[str, dict[str, Action]] = {
    "/node/get": {"POST": Action(node_routes.get, "node reads")},
    "/node/set": {"POST": Action(node_routes.set_, "node writes")},
    "/node/delete": {"POST": Action(node_routes.delete, "node writes")},
    "/v1/slots": {
        "GET": Action(view_routes.list_slots, "views"),
        "PUT": Action(view_routes.set_slot, "changes"),
        "DELETE": Action(view_routes.clear_slots, "changes"),
    },
    "/v1/tasks": {
        "GET": Action(view_routes.list_tasks, "views"),
        "POST": Action(view_routes.start_task, "changes", 201),
    },
    "/v1/tasks/{task}": {"GET": Action(view_routes.show_task, "views")},
    "/v1/tasks/{task}/stop": {"POST": Action(view_routes.stop_task, "changes")},
}


def build(session: Session) -> Starlette:
    """The application. It logs each refusal through the session's `notify`."""
    lanes = {name: Lane(name, session) for name in THREADS}

    def route(path: str, actions: dict[str, Action]) -> Route:
        async def endpoint(request: Request) -> Response:
            action = actions.get(request.method) or actions["GET"]  # Starlette adds HEAD
            try:
                call = await calls.receive(request)
                return await lanes[action.lane].run(action.perform, call)
            except ClientDisconnect:
                return Response(status_code=400)
            except Exception as error:
                refusal = answers.refusal(error)
            # The route's pattern, not the URL: a client may have put its token there.
            line = f"{request.method} {path} {refusal.status} {refusal.logged}"
            session.notify(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {line.rstrip()}")
            return refusal.response()

        return Route(path, endpoint, methods=list(actions))

    @asynccontextmanager
    async def lifespan(_app: Starlette) -> AsyncIterator[None]:
        yield
        for lane in lanes.values():
            lane.close()

    app = Starlette(
        routes=[*map(route, ROUTES, ROUTES.values()), Route("/health", _health)],
        exception_handlers={HTTPException: _no_such_route},
        lifespan=lifespan,
    )
    app.router.redirect_slashes = False
    return app


async def _health(_request: Request) -> Response:
    return answers.answer({"status": "ok"})


async def _no_such_route(_request: Request, error: Exception) -> Response:
    return answers.refusal(error).response()
