"""Every failure as a response in the documented form, with the fitting status."""

import logging
import traceback
from collections.abc import Mapping
from typing import NamedTuple

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from aidaemon.core import errors
from aidaemon.core.disclosure import told
from aidaemon.core.people import OWNER, Actor
from aidaemon.core.secrets import Redactor
from aidaemon.web.bodies import TOO_LARGE

log = logging.getLogger(__name__)

ACTOR = web.RequestKey("actor", Actor)

# The first that fits counts, so a subclass comes before its base.
_STATUSES: Mapping[type[errors.AidaemonError], int] = {
    errors.TooLarge: 413,
    errors.InvalidInput: 400,
    errors.Unauthorized: 401,
    errors.TooOften: 429,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Busy: 503,
    errors.StorageError: 507,
    errors.LimitReached: 429,
    errors.ContextOverflow: 400,
    errors.RequestRejected: 400,
    errors.ModelError: 502,
}
STATUS_BY_CODE = {kind.code: status for kind, status in _STATUSES.items()}
_HTTP_ERRORS = {
    404: ("not_found", "There is no such route."),
    405: ("method_not_allowed", "That route takes another method; see the Allow header."),
    413: ("too_large", TOO_LARGE),
}


class Failure(NamedTuple):
    status: int
    code: str
    message: str


def error_response(
    status: int, code: str, message: str, headers: Mapping[str, str] | None = None
) -> web.Response:
    body = {"error": {"code": code, "message": message}}
    response = web.json_response(body, status=status, headers=headers)
    if status == 503:
        response.force_close()
    return response


def status_for(error: errors.AidaemonError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


def explained(error: Exception, request: web.Request, redactor: Redactor) -> Failure:
    if not isinstance(error, errors.AidaemonError):
        log.error("%s %s failed", request.method, request.path, exc_info=error)
        return Failure(500, "internal_error", "That is a bug. The log has details.")
    # Its frames hold the body, in a cycle that might not be collected for long.
    traceback.clear_frames(error.__traceback__)
    message = redactor.anything(told(request.get(ACTOR, OWNER), error))
    return Failure(status_for(error), error.code, message)


def explaining_errors(redactor: Redactor) -> Middleware:
    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except web.HTTPError as error:
            code, message = _HTTP_ERRORS.get(error.status, ("invalid_request", error.reason))
            allow = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else None
            return error_response(error.status, code, message, allow)
        except web.RequestPayloadError:
            return error_response(400, "invalid_request", "The body doesn't match its headers.")
        except ConnectionError:
            # The client has left, so nobody reads this.
            return web.Response(status=499)
        except Exception as error:  # noqa: BLE001 (even a bug is answered in the documented form)
            failure = explained(error, request, redactor)
            headers = {"Retry-After": "5"} if failure.status == 503 else None
            return error_response(*failure, headers)

    return middleware
