"""Results and errors, as responses."""

import traceback
from collections.abc import Mapping
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.responses import Response

from holdover.db import location
from holdover.model import errors, jsontext

_MOST_TOLD = 2000

# The first that fits, so kinds of `InputError` come before it.
_STATUSES: dict[type[errors.HoldoverError], int] = {
    errors.ForbiddenError: 403,
    errors.TaskOverError: 403,
    errors.NotFoundError: 404,
    errors.BoxFullError: 409,
    errors.BlockedError: 409,
    errors.TooLargeError: 413,
    errors.NotStorableError: 422,
    errors.InputError: 400,
}


class Refusal(NamedTuple):
    status: int
    told: str
    """What the client gets."""
    logged: str = ""
    """What only the operator gets. It never holds anything that a client sent."""
    headers: Mapping[str, str] | None = None

    def response(self) -> Response:
        # It has been scrubbed by now, so the cut cannot leave part of a secret.
        told = self.told if len(self.told) <= _MOST_TOLD else f"{self.told[:_MOST_TOLD]}…"
        return answer({"error": told}, self.status, self.headers)


def answer(result: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    if result is None:
        return Response(status_code=204)
    return Response(jsontext.dumps(result), status, headers, "application/json")


def refusal(error: Exception) -> Refusal:
    match error:
        case HTTPException():
            return Refusal(error.status_code, f"{error.detail}.", headers=error.headers)
        case errors.UnauthorizedError():
            return Refusal(401, str(error), headers={"www-authenticate": "Bearer"})
        case errors.ConfirmationError():
            return Refusal(409, f"{error.message} Add yes=true to agree.")
        case errors.StoreError():
            told = "The store is unavailable. The server's log says why."
            return Refusal(503, told, location.without_password(str(error)))
        case errors.SecretError():
            told = "The data cannot be scrubbed, so it is not shown. The server's log says why."
            return Refusal(503, told, str(error))
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return Refusal(status, str(error))
    # The error's own text is left out, because it could hold a credential.
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{type(error).__name__} in {frame.filename}, line {frame.lineno}."
    return Refusal(500, "The server failed. Its log says where.", f"{place} Please report this.")
