"""What every route shares: who is asking, reading a body, and the form of an error."""

import asyncio
import base64
import hmac
import json
import logging
from collections.abc import Callable, Mapping
from typing import Annotated, TypeVar
from urllib.parse import unquote

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from aidaemon.core import errors
from aidaemon.core.people import OWNER, Actor
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import well_formed
from aidaemon.core.turns import Upload
from aidaemon.core.validation import explain

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 70_000_000
ACTOR = web.RequestKey("actor", Actor)

_STATUSES: Mapping[type[errors.AidaemonError], int] = {
    errors.TooLarge: 413,
    errors.InvalidInput: 400,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Busy: 503,
    errors.StorageError: 507,
}
_HTTP_ERRORS = {
    404: ("not_found", "There is no such route."),
    405: ("method_not_allowed", "That route takes another method; see the Allow header."),
    413: ("too_large", f"The request is over {MAX_BODY_BYTES // 10**6} MB. Send less."),
}

Name = Annotated[str, Field(min_length=1, max_length=200)]


class Body(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


def _decoded(text: bytes) -> bytes:
    return base64.b64decode(b"".join(text.split()), b"-_", validate=True)


class File(Body):
    name: str
    base64: Annotated[bytes, AfterValidator(_decoded)]


class WithFiles(Body):
    files: list[File] = Field(default_factory=list)

    @property
    def uploads(self) -> list[Upload]:
        return [Upload(file.name, file.base64) for file in self.files]


B = TypeVar("B", bound=Body)


async def read_body(request: web.Request, shape: type[B]) -> B:
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise errors.TooLarge(_HTTP_ERRORS[413][1])
    if request.content_type == "multipart/form-data":
        return validated(await _form(request), shape)
    data = await request.read()
    return parse(data, shape) if len(data) < 10**6 else await asyncio.to_thread(parse, data, shape)


async def _form(request: web.Request) -> dict[str, object]:
    """A form as the JSON that says the same."""
    try:
        form = await request.post()
    except (ValueError, LookupError, AssertionError) as error:
        raise errors.InvalidInput(f"The form can't be read: {error}.") from None

    def encoded(part: web.FileField) -> dict[str, object]:
        with part.file:
            return _mended(
                {"name": unquote(part.filename), "base64": base64.b64encode(part.file.read())}
            )

    parts = [part for part in form.values() if isinstance(part, web.FileField)]
    files = [await asyncio.to_thread(encoded, part) for part in parts]
    return _mended({key: v for key, v in form.items() if isinstance(v, str)}) | {"files": files}


def parse(data: bytes | str, shape: type[B]) -> B:
    try:
        value = json.loads(data, object_hook=_mended)
    except (ValueError, RecursionError) as error:
        raise errors.InvalidInput(f"The body is not JSON in UTF-8: {error}.") from None
    if not isinstance(value, dict):
        raise errors.InvalidInput("The body must be a JSON object.")
    return validated(value, shape)


def validated(value: Mapping[str, object], shape: type[B]) -> B:
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        raise errors.InvalidInput(explain(error)) from None


def _mended(fields: dict[str, object]) -> dict[str, object]:
    """JavaScript clients send half a surrogate pair when they cut a text inside an emoji."""
    return {key: well_formed(v) if isinstance(v, str) else v for key, v in fields.items()}


def error_response(
    status: int, code: str, message: str, headers: Mapping[str, str] | None = None
) -> web.Response:
    body = {"error": {"code": code, "message": message}}
    return web.json_response(body, status=status, headers=headers)


def status_for(error: errors.AidaemonError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


def explaining_errors(redactor: Redactor) -> Middleware:
    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except errors.AidaemonError as error:
            status = status_for(error)
            headers = {"Retry-After": "5"} if status == 503 else None
            return error_response(status, error.code, redactor.anything(str(error)), headers)
        except web.HTTPError as error:
            code, message = _HTTP_ERRORS.get(error.status, ("invalid_request", error.reason))
            allow = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else None
            return error_response(error.status, code, message, allow)
        except web.RequestPayloadError:
            return error_response(400, "invalid_request", "The body doesn't match its headers.")
        except ConnectionError:
            # The client has left, so nobody reads this.
            return web.Response(status=499)
        except Exception:  # Even a bug is answered in the documented form.
            log.exception("%s %s failed", request.method, request.path)
            return error_response(500, "internal_error", "That is a bug. The log has details.")

    return middleware


def checking_tokens(
    owner_token: str, chat_token: str, *exemptions: Callable[[web.Request], bool]
) -> Middleware:
    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path == "/health" or any(exempt(request) for exempt in exemptions):
            return await handler(request)
        if _bears(request, owner_token):
            request[ACTOR] = OWNER
        elif not _bears(request, chat_token):
            message = (
                "Send the header `Authorization: Bearer TOKEN`. The token is [http] token, "
                "or else in the file http-token in the state folder."
            )
            return error_response(401, "unauthorized", message, {"WWW-Authenticate": "Bearer"})
        elif request.path.startswith("/v1/"):
            request[ACTOR] = Actor("chat", "member")
        else:
            raise errors.Forbidden("The chat token is for the /v1 routes. Use the owner's token.")
        return await handler(request)

    return middleware


def _bears(request: web.Request, token: str) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    matches = hmac.compare_digest(given.strip().encode(errors="replace"), token.encode())
    return bool(token) and matches and scheme.lower() == "bearer"
