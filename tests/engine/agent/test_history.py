from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from aidaemon.core.messages import Message, ToolCall, total_size
from aidaemon.engine.agent.history import as_plain_text, fit, repaired, split_turns
from aidaemon.llm.chat.body import wire_messages
from aidaemon.llm.chat.dialect import Dialect
from tests.fakes.model import FakeModel

texts = st.sampled_from(["", "a", "b" * 300, "c" * 5000])
ids = st.sampled_from("xyz")
calls = st.lists(st.builds(ToolCall, ids, st.just("t"), st.just("{}")), unique_by=lambda c: c.id)
messages = st.lists(
    st.builds(Message, st.just("user"), texts)
    | st.builds(Message, st.just("assistant"), texts, calls.map(tuple))
    | st.builds(Message, st.just("tool"), texts, tool_call_id=ids),
    max_size=12,
)


@given(messages, st.integers(1000, 12_000), st.booleans())
@settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
def test_any_history_trimmed_anywhere_is_one_that_a_strict_server_takes(past, room, plain):
    kept = fit(split_turns(past), [Message("user", "the question")], room)
    assert total_size(kept) <= room
    history = repaired(as_plain_text(kept) if plain else kept)
    body = {"messages": wire_messages(history, "p", Dialect())}
    assert list(FakeModel().problems(body)) == []
    assert history[-1].content.endswith("the question")


def test_a_turn_is_kept_or_dropped_whole():
    used_a_tool = [
        Message("user", "old"),
        Message("assistant", "", (ToolCall("1", "t", "{}"),)),
        Message("tool", "r" * 900, tool_call_id="1"),
        Message("assistant", "done"),
    ]
    recent = [Message("user", "new"), Message("assistant", "a" * 200)]
    now = [Message("user", "now")]
    assert fit([used_a_tool, recent], now, 1000) == recent + now
    assert fit([used_a_tool, recent], now, 2000) == used_a_tool + recent + now


def test_only_a_stray_result_is_dropped():
    said = [Message("user", "a"), Message("assistant", "b"), Message("user", "c")]
    assert repaired([*said, Message("tool", "stray", tool_call_id="9")]) == said
