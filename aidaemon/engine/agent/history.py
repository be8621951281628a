"""Makes a history that fits, and that every provider accepts."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from aidaemon.core.messages import Message, ToolCall, total_size
from aidaemon.core.text import clip

MAX_TURNS = 40
MAX_CHARS = 60_000

NOT_RUN = "No result: the turn ended before this call finished."
_LEAST_CLIP = 200


def history_room(window: int) -> int:
    return min(MAX_CHARS, window // 2)


def split_turns(messages: Iterable[Message]) -> list[list[Message]]:
    turns: list[list[Message]] = []
    for message in messages:
        if message.role == "user" or not turns:
            turns.append([])
        turns[-1].append(message)
    return turns


def latest(past: Sequence[Sequence[Message]], room: int) -> Sequence[Sequence[Message]]:
    """The turns that fit. A third of the room is freed at once, so requests keep their start."""
    sizes = [total_size(turn) for turn in past]
    start = held = 0
    for end, size in enumerate(sizes):
        held += size
        limit = room if held <= room else room * 2 // 3
        while held > limit and start < end:
            held -= sizes[start]
            start += 1
    return past[start:]


def fit(past: Sequence[Sequence[Message]], current: Sequence[Message], room: int) -> list[Message]:
    """The current turn, clipped only if it must be, after the newest whole turns that fit."""
    kept = _clipped(current, room)
    room -= total_size(kept)
    for age, turn in enumerate(reversed(past)):
        # A follow-up needs the turn before it, even when that one was huge.
        messages = _clipped(turn, room) if age == 0 else list(turn)
        room -= total_size(messages)
        if room < 0:
            break
        kept[:0] = messages
    return kept


def repaired(messages: Iterable[Message]) -> list[Message]:
    """Roles alternate, starting with the user, and each call has exactly one result."""
    result: list[Message] = []
    awaited: list[str] = []
    for message in messages:
        if message.role == "tool":
            if message.tool_call_id in awaited:
                awaited.remove(message.tool_call_id)
                result.append(replace(message, content=message.content or "(No output.)"))
        elif message.content or message.tool_calls:
            result += [Message("tool", NOT_RUN, tool_call_id=call_id) for call_id in awaited]
            awaited = [call.id for call in message.tool_calls]
            _append(result, message)
    return result + [Message("tool", NOT_RUN, tool_call_id=call_id) for call_id in awaited]


def as_plain_text(messages: Iterable[Message]) -> list[Message]:
    """The same story with no calls and no provider's fields, for a server that refused those."""
    plain = []
    for message in messages:
        calls = [f"[Called {call.name} with {call.arguments}]" for call in message.tool_calls]
        if message.role == "tool":
            text = f"[Tool result, not from the user]\n{message.content}"
            plain.append(Message("user", text, images=message.images))
        else:
            text = "\n".join(filter(None, [message.content, *calls]))
            plain.append(Message(message.role, text, images=message.images))
    return plain


def unanswered_calls(steps: Sequence[Message]) -> list[ToolCall]:
    answered = {step.tool_call_id for step in steps}
    return [call for step in steps for call in step.tool_calls if call.id not in answered]


def _append(result: list[Message], message: Message) -> None:
    before = result[-1].role if result else None
    if before == message.role:
        first = result.pop()
        joined = "\n\n".join(filter(None, [first.content, message.content]))
        message = replace(message, content=joined, images=first.images + message.images)
    elif before is None and message.role == "assistant":
        result.append(Message("user", "(The conversation begins.)"))
    elif before == "tool" and message.role == "user":
        # Some providers refuse a user's message straight after a tool's result.
        result.append(Message("assistant", "(Another message has come.)"))
    result.append(message)


def _clipped(messages: Sequence[Message], room: int) -> list[Message]:
    """Cut the longest texts down to one length, the largest at which all of them fit."""
    if total_size(messages) <= room:
        return list(messages)
    lengths = sorted(len(message.content) for message in messages)
    room -= total_size(messages) - sum(lengths)
    limit = _LEAST_CLIP
    for position, length in enumerate(lengths):
        limit = max(room // (len(lengths) - position), _LEAST_CLIP)
        if length > limit:
            break
        room -= length
    return [replace(message, content=clip(message.content, limit)) for message in messages]
