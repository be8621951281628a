"""What the tests of model calls send."""

from aidaemon.core.messages import Message
from aidaemon.llm.wire import Request
from tests.fakes.model import tool_call

HI = Message("user", "hi")
TOOLS = [{"name": "look", "description": "Look.", "parameters": {"type": "object"}}]
AT_ONCE = {"Retry-After": "0"}
FALLBACK = "provider.fallbacks"
A, B = tool_call("look", {"at": "a"}, "one"), tool_call("look", {"at": "b"}, "two")


def asking(*messages, **options):
    return Request("answer", messages or [HI], TOOLS, **options)


async def events_of(models, *messages, **options):
    return [event async for event in models.stream(asking(*messages, **options))]


def answered(message):
    results = [
        Message("tool", f"result {n}", tool_call_id=c.id) for n, c in enumerate(message.tool_calls)
    ]
    return [HI, message, *results]
