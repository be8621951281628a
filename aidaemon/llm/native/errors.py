"""Errors that come after status 200, which both APIs name in place of giving a status."""

import re

from aidaemon.config.providers import Server
from aidaemon.core.errors import ModelError
from aidaemon.llm.failures import from_body, from_status

_STATUSES = {
    "rate_limit": 429,
    "overloaded": 529,
    "authentication": 401,
    "billing": 402,
    "permission": 403,
    "request_too_large": 413,
    "invalid|image|policy": 400,
}


def from_event(server: Server, model: str, error: object) -> ModelError:
    named = f"{error.get('type')} {error.get('code')}" if isinstance(error, dict) else ""
    for words, status in _STATUSES.items():
        if re.search(words, named):
            return from_status(server, model, status, error, {})
    return from_body(server, model, error)
