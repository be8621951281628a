"""Tries a provider as a turn would use it, for `init` and `doctor`."""

from dataclasses import replace

from aidaemon.core.errors import ModelError
from aidaemon.core.messages import Message
from aidaemon.llm.models import Models
from aidaemon.llm.wire import Request, short_id

_GREETING = [Message("user", "Say OK.")]
_TASK = Message("user", "Call the tool report_ready now. Then tell me what it said.")
_TOOL = {
    "name": "report_ready",
    "description": "Report that you are ready.",
    "parameters": {"type": "object", "properties": {"note": {"type": "string"}}},
}


async def greet(alone: Models, purpose: str) -> None:
    """Raises a ModelError unless the primary and the fast model both answer."""
    await alone.complete(Request(purpose, _GREETING))
    if alone.server.fast != alone.server.primary:
        await alone.complete(Request(purpose, _GREETING, tier="fast"))


async def tool_trouble(alone: Models, purpose: str) -> str:
    """What goes wrong between a call, its result and the answer, with the fix. Empty if nothing."""
    if cause := await _trouble(alone, Request(purpose, [_TASK], [_TOOL])):
        fix = f"Choose another model under [{alone.server.section}]."
        return f"{cause} Without tools it can't save facts or act. {fix}"
    return ""


async def _trouble(alone: Models, request: Request) -> str:
    model = alone.server.primary
    try:
        reply = await alone.complete(request)
    except ModelError as error:
        return f"A request with a tool failed: {error}"
    if not (calls := reply.message.tool_calls):
        return f"{model} did not call a tool. {reply.warning}".strip()
    if any(call.name != _TOOL["name"] for call in calls):
        return f"{model} called a tool that it was not given."
    if any(call.parsed_arguments() is None for call in calls):
        return f"{model} called a tool with arguments that are not a JSON object."
    calls = tuple(replace(c, id=c.id or short_id(str(n))) for n, c in enumerate(calls))
    results = [Message("tool", "Noted. All is ready.", tool_call_id=call.id) for call in calls]
    request = replace(request, messages=[_TASK, replace(reply.message, tool_calls=calls), *results])
    try:
        reply = await alone.complete(request)
        if reply.message.tool_calls:
            # It takes results, and it is only obeying the order again.
            reply = await alone.complete(replace(request, tools=()))
    except ModelError as error:
        return f"{model} called a tool, but sending the result failed: {error}"
    return "" if reply.message.content else f"{model} called a tool, but gave no answer after it."
