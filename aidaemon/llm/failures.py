"""Reads what a provider says when a call fails."""

import re
from collections.abc import Mapping

from aidaemon.config.providers import Server
from aidaemon.core.backoff import Temporary, retry_after
from aidaemon.core.errors import ContextOverflow, ModelError, RequestRejected
from aidaemon.core.text import one_line

_OVERFLOW = re.compile(
    r"context.(length|window|size)|maximum context|prompt is too long|too many tokens"
    r"|input.{0,30}(too long|exceeds)|request too large|reduce the length",
    re.IGNORECASE,
)


class Transient(ModelError, Temporary):
    """A failure that may pass if the call is simply made again."""


class Adapted(ModelError):
    """The server refused a parameter that the provider now does without. Call again at once."""

    cost_nothing = True


class Garbled(Exception):
    """The server's answer is not in the format that was asked for."""


def from_status(
    server: Server, model: str, status: int, body: object, headers: Mapping[str, str]
) -> ModelError:
    detail = one_line(str(body.get("message") or body if isinstance(body, dict) else body), 400)
    said = f"{server.name} answered {status}: {detail.rstrip('.')}."
    if status in (401, 403):
        return ModelError(f"{said} Check {server.key_source}.")
    if status == 402 or "insufficient_quota" in str(body):
        return ModelError(f"{said} Check the account's credit.")
    if status == 413 or (status != 429 and _OVERFLOW.search(str(body))):
        return ContextOverflow(f"{said} Set {server.section}.context_tokens to the model's size.")
    if status in (408, 409, 429) or status >= 500:
        return Transient(f"{said} Try again shortly.", retry_after(headers.get("retry-after")))
    if status == 404 and "tool" not in detail:
        return ModelError(
            f"{said} Check that the server has the model {model} ({server.section}.models), "
            f"and that {server.section}.base_url is right; it usually ends in /v1."
        )
    return RequestRejected(said)


def from_body(server: Server, model: str, error: object) -> ModelError:
    """An error that arrives with status 200, often because the stream had already begun."""
    code = str(error.get("code")) if isinstance(error, dict) else ""
    return from_status(
        server, model, int(code) if re.fullmatch(r"[45]\d\d", code) else 500, error, {}
    )
