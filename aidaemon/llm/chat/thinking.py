"""Says how much to think, in each server's own form."""

from typing import Any

from aidaemon.config.providers import Server
from aidaemon.llm.chat.dialect import Dialect
from aidaemon.llm.wire import Request

_SWITCHES = ("enable_thinking", "thinking", "think")
_AMOUNTS = ("reasoning", "reasoning_effort", "thinking_config", "thinking_budget")


def with_thinking(server: Server, request: Request, dialect: Dialect) -> dict[str, Any]:
    """The owner's `extra_body`, and the fields for the effort."""
    extra: dict[str, Any] = server.settings.extra_body
    if request.hurried or (request.tools and dialect.tools_bar_reasoning):
        extra = thoughtless(extra)
    effort = dialect.effort(server, request)
    fields: dict[str, Any] = {"reasoning_effort": effort} if effort else {}
    if effort and dialect.vendor == "openrouter":
        fields = {"reasoning": {"effort": effort}}
    elif effort == "none" and dialect.vendor == "deepseek":
        fields = {"thinking": {"type": "disabled"}}
    off = server.settings.reasoning_effort == "none"
    if request.hurried:
        off = dialect.reasons and not dialect.suspected_efforts
    if off and dialect.template_switch:
        fields["chat_template_kwargs"] = {"enable_thinking": False}
    return merged(fields, extra)


def thoughtless(extra: dict[str, Any]) -> dict[str, Any]:
    """Where the owner's fields switch thinking on, the server evidently has that switch."""
    kept: dict[str, Any] = {}
    for key, value in extra.items():
        if key in _SWITCHES:
            kept[key] = {"type": "disabled"} if isinstance(value, dict) else False
        elif key not in _AMOUNTS:
            kept[key] = thoughtless(value) if isinstance(value, dict) else value
    return kept


def merged(ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    """The owner's fields win, and a table of theirs adds to ours."""
    return ours | {
        key: merged(ours[key], value)
        if isinstance(value, dict) and isinstance(ours.get(key), dict)
        else value
        for key, value in theirs.items()
    }
