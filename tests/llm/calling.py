"""What the tests of model calls send."""

from aidaemon.core.messages import Message
from aidaemon.llm.wire import Request
from tests.fakes.anthropic import FakeAnthropic
from tests.fakes.model import FakeModel, tool_call
from tests.fakes.ollama import FakeOllama
from tests.fakes.responses import FakeResponses

# For each API, a server that plays the steps of tests/fakes/model.py in its format, and records
# as a violation whatever the real one would refuse.
FAKES = {
    "chat": FakeModel,
    "responses": FakeResponses,
    "anthropic": FakeAnthropic,
    "ollama": FakeOllama,
}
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
