"""A request, read within limits, and its arguments."""

import asyncio
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qsl

from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request

from holdover.model import jsontext, values, wording
from holdover.model.errors import InputError, TooLargeError, UnauthorizedError

# A client may spell each byte of a value as a six-byte escape, and add spaces.
MAX_BODY_BYTES = 8 * values.MAX_VALUE_BYTES
BODY_SECONDS = 30


class Arguments(BaseModel):
    """A misspelt argument is refused: a DELETE that lost its `name` would clear a whole box."""

    model_config = ConfigDict(extra="forbid")


A = TypeVar("A", bound=Arguments)


class Call(NamedTuple):
    """What a route gets. Its body is not parsed until the credential has been checked."""

    credential: str
    request: Request
    body: bytes

    def arguments(self, shape: type[A]) -> A:
        """From the query string and the JSON body together."""
        given = self._body_fields()
        for name, text in self._query_fields():
            if name in given:
                raise InputError("An argument is given twice.", "Give each once.")
            if name == "value":  # here `5` could be a number or a string
                raise InputError("The value is in the URL.", 'Send {"value": …} as the body.')
            given[name] = text
        try:
            return shape.model_validate(given)
        except ValidationError as error:
            raise _explain(error, shape) from None

    def _query_fields(self) -> list[tuple[str, str]]:
        query = self.request.scope["query_string"]
        try:
            # Strict, or a name in another encoding would quietly become a different name.
            return parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
        except UnicodeDecodeError:
            raise InputError("The URL's query is not UTF-8.", "Escape it as UTF-8.") from None

    def _body_fields(self) -> dict[str, Any]:
        try:
            fields = jsontext.parse(self.body.decode() or "{}")
        except UnicodeDecodeError:
            raise InputError("The body is not UTF-8.", "Send JSON in UTF-8.") from None
        if not isinstance(fields, dict):
            raise InputError("The body is not a JSON object.", "Send the arguments by name.")
        return fields


async def receive(request: Request) -> Call:
    scheme, _, credential = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not credential.strip():
        raise UnauthorizedError(
            "The request carries no credential.", "Send the header `Authorization: Bearer …`."
        )
    try:
        async with asyncio.timeout(BODY_SECONDS):
            return Call(credential.strip(), request, await _body(request))
    except TimeoutError:
        raise HTTPException(408, f"The body took over {BODY_SECONDS} seconds to arrive") from None


async def _body(request: Request) -> bytes:
    _check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        _check_size(len(body))
    return bytes(body)


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise TooLargeError(
            f"The body is over the limit of {wording.size(MAX_BODY_BYTES)}.",
            f"A value has at most {values.MAX_VALUE_BYTES:,} bytes; keep a larger one in a file.",
        )


def _explain(error: ValidationError, shape: type[Arguments]) -> InputError:
    """Nothing that the client sent is repeated."""
    fault = error.errors(include_url=False, include_input=False)[0]
    name = next(iter(fault["loc"]), None)
    if name not in shape.model_fields:
        problem = "There is an argument that this route does not take."
    elif fault["type"] == "missing":
        problem = f"The argument {name} is missing."
    else:
        problem = f"The argument {name} {fault['msg'].removeprefix('Input ')}."
    return InputError(problem, f"It takes {wording.listed(shape.model_fields) or 'none'}.")
