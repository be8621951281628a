"""The bearer tokens: where the owner's is kept, and who a request acts as."""

import secrets
from collections.abc import Callable
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from aidaemon.core.errors import Forbidden, StorageError
from aidaemon.core.files import write_atomically
from aidaemon.core.people import CHAT, OWNER, Actor
from aidaemon.core.secrets import is_same
from aidaemon.web.failures import ACTOR, error_response

_FILE_NAME = "http-token"


def kept_token(state_dir: Path) -> str:
    file = state_dir / _FILE_NAME
    try:
        token = file.read_text("utf-8-sig", "replace").strip() if file.exists() else ""
        if not token:
            token = secrets.token_urlsafe(32)
            write_atomically(file, f"{token}\n".encode(), 0o600)
    except OSError as error:
        raise StorageError(f"{file} can't be used: {error.strerror}. Check its owner.") from error
    return token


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
            request[ACTOR] = Actor(CHAT, "member")
        else:
            raise Forbidden("The chat token is for the /v1 routes. Use the owner's token.")
        return await handler(request)

    return middleware


def _bears(request: web.Request, token: str) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    return bool(token) and is_same(given.strip(), token) and scheme.lower() == "bearer"
