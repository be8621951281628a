"""Reads what a provider says when a call fails."""

import re
from collections.abc import Mapping
from contextlib import suppress

from aidaemon.config.providers import Server
from aidaemon.core.backoff import Temporary, retry_after
from aidaemon.core.errors import ContextOverflow, ModelError, RequestRejected
from aidaemon.core.intake import read_json
from aidaemon.core.text import one_line

_OVERFLOW = re.compile(
    r"context.(length|window|size|limit)|maximum context|prompt is too long|too many tokens"
    r"|input.{0,30}(too long|exceeds)|request too large|reduce the length",
    re.IGNORECASE,
)
_NUMBER = r"(\d{1,12})"
_PER_MINUTE = re.compile(
    rf"too large.{{0,300}}per min.{{0,20}}Limit {_NUMBER}, Requested {_NUMBER}"
)
_AFFORDABLE = re.compile(rf"can only afford {_NUMBER}")
_LONGEST_ANSWER = re.compile(rf"max_tokens: \d+ > {_NUMBER}")
_CONTEXT = re.compile(rf"maximum context length is {_NUMBER}")
_PROMPT = re.compile(rf"(?<!at least )\b{_NUMBER} (?:input tokens|in the messages)")
_REQUESTED = re.compile(rf"requested (?:about )?{_NUMBER} tokens")
_BAD_CALL = re.compile("(?i)tool_use_failed|output_parse_failed|error parsing tool call")
# Google's and OpenRouter's names for a day's quota. Google asks for a short wait even then.
_DAILY = re.compile("PerDay|per-day")
_SPAN = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(ms|milli|h|m|s)")
_WAIT = re.compile(rf"(?:retrydelay\W+|(?:try again|retry) (?:in|after) )((?:{_SPAN.pattern})+)")
_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}
_READ_CHARS = 20_000


class Transient(ModelError, Temporary):
    """A failure that may pass if the call is simply made again."""


class Adapted(ModelError):
    """The server refused a parameter that the provider now does without. Call again at once."""

    cost_nothing = True


class Mistaken(Adapted):
    """The server is not what the config made it seem, but this."""

    def __init__(self, server: Server) -> None:
        super().__init__(f"{server.name} is called another way from now on.")
        self.server = server


class OverAllowance(ContextOverflow):
    """Too long for the account and not for the model, so a fallback may well take it."""


class OverAnswerLimit(ModelError):
    """The model never gives so long an answer, whatever the prompt."""


class BadCall(ModelError):
    """The model meant to call a tool, and the server could not make a call of what it wrote."""

    written = ""


class Garbled(Exception):
    """The server's answer is not in the format that was asked for."""


def from_status(
    server: Server, model: str, status: int, body: object, headers: Mapping[str, str]
) -> ModelError:
    body = _unwrapped(body)
    detail, whole = one_line(_detail(body), 400), str(body)[:_READ_CHARS]
    said = f"{server.name} answered {status}: {detail.rstrip('.')}."
    if status in (401, 403):
        return ModelError(f"{said} Check {server.key_source}.")
    if _BAD_CALL.search(whole):
        bad = BadCall(said)
        bad.written = str(body.get("failed_generation") or "") if isinstance(body, dict) else ""
        return bad
    if too_much := _too_much(server, status, said, whole):
        return too_much
    if status == 429 and _DAILY.search(whole):
        return ModelError(
            f"{said} The day's quota for {model} is used up, or the plan has none. "
            "Wait until it resets, raise the plan, or add a fallback."
        )
    if status in (408, 409, 429) or status >= 500:
        return Transient(f"{said} Try again shortly.", _wait(headers, whole))
    if status == 404 and "tool" not in detail:
        return ModelError(
            f"{said} Check that the server has the model {model} ({server.section}.models), "
            f"and that {server.section}.base_url is right; it usually ends in /v1."
        )
    return RequestRejected(said)


def from_body(server: Server, model: str, error: object) -> ModelError:
    """An error that arrives with status 200, often because the stream had already begun."""
    code = str(error.get("status_code") or error.get("code")) if isinstance(error, dict) else ""
    return from_status(
        server, model, int(code) if re.fullmatch(r"[45]\d\d", code) else 500, error, {}
    )


def _too_much(server: Server, status: int, said: str, whole: str) -> ModelError | None:
    """Servers count the longest answer that we allow, so each says what would have fitted."""
    text, asked = re.sub(r"(?<=\d),(?=\d{3})", "", whole), server.max_answer_tokens
    error: ModelError
    if minute := _PER_MINUTE.search(text):
        limit, requested = map(int, minute.groups())
        error = OverAllowance(
            f"{said} The account's limit of {limit:,} tokens a minute is too low for this "
            "request. Raise the plan, use fewer tools and skills, or add a fallback."
        )
        error.token_limit, error.answer_room = limit, asked - (requested - limit)
    elif status == 402 or "insufficient_quota" in text:
        error = ModelError(f"{said} Check the account's credit.")
        if affordable := _AFFORDABLE.search(text):
            error.answer_room = int(affordable[1])
    elif longest := _LONGEST_ANSWER.search(text):
        error = OverAnswerLimit(f"{said} Lower {server.section}.max_output_tokens.")
        error.answer_room = int(longest[1])
    elif status == 413 or (status != 429 and _OVERFLOW.search(text)):
        error = ContextOverflow(f"{said} Set {server.section}.context_tokens to the model's size.")
        if context := _CONTEXT.search(text):
            error.token_limit = limit = int(context[1])
            if prompt := _PROMPT.search(text):
                error.answer_room = limit - int(prompt[1])
            elif total := _REQUESTED.search(text):
                error.answer_room = asked - (int(total[1]) - limit)
    else:
        return None
    return error


def _unwrapped(body: object) -> object:
    """Gemini puts its error in a list."""
    if isinstance(body, list) and body:
        body = body[0]
    return body.get("error") or body if isinstance(body, dict) else body


def _detail(body: object) -> str:
    """OpenRouter's own message says only that there was an error. The cause is beside it."""
    if not isinstance(body, dict):
        return str(body)
    detail, metadata = str(body.get("message") or body), body.get("metadata")
    if not isinstance(metadata, dict) or not (raw := metadata.get("raw")):
        return detail
    with suppress(ValueError):
        raw = _unwrapped(read_json(raw) if isinstance(raw, str) else raw)
    cause = raw.get("message") or raw if isinstance(raw, dict) else raw
    return f"{detail.rstrip('.')} ({metadata.get('provider_name') or 'upstream'}): {cause}"


def _wait(headers: Mapping[str, str], whole: str) -> float | None:
    if (ms := retry_after(headers.get("retry-after-ms"))) is not None:
        return ms / 1000
    if (seconds := retry_after(headers.get("retry-after"))) is not None:
        return seconds
    waits = (_SPAN.findall(asked[1]) for asked in _WAIT.finditer(whole.lower()))
    return max((sum(float(n) * _SECONDS[unit] for n, unit in wait) for wait in waits), default=None)
