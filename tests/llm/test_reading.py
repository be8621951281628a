"""Reasoning and tool calls in an answer's text, which the user must not get."""

import json

import pytest

from aidaemon.core.errors import ModelError
from aidaemon.core.events import Retrying, TextDelta
from aidaemon.core.messages import Message, ToolCall
from aidaemon.llm.wire import Request
from tests.fakes.model import Reply, call
from tests.llm.calling import HI, asking, events_of
from tests.llm.test_chat import deltas, sse

CALL = '{"name": "look", "arguments": {"at": "a"}}'
HERMES = f"<tool_call>\n{CALL}\n</tool_call>"


def letter_by_letter(text):
    return deltas(*({"content": letter} for letter in text))


def streamed(events):
    """Each try's text."""
    tries = "".join(e.text if isinstance(e, TextDelta) else "\0" for e in events[:-1])
    return tries.split("\0")


def deepseek(text):
    return text.replace("|", "\uff5c").replace("~", "\u2581")


async def test_an_emoji_split_between_chunks_arrives_whole(models, model):
    model.will(letter_by_letter("\n Hi \ud83d\udc4b there \ud83d"))
    events = await events_of(models)
    assert streamed(events) == [events[-1].message.content] == ["Hi 👋 there \ufffd"]


@pytest.mark.parametrize(
    "text",
    [
        "Two and two.\n</think>\n\nFour.",
        "Two and two.</think>Four.",
        "Hm. </think> Four.",
        "No ``` here.\n</think>\n\nFour.",
    ],
)
async def test_reasoning_with_only_a_closing_tag_is_taken_back_and_then_held(models, model, text):
    model.will(letter_by_letter(text), letter_by_letter(text), "No thought.")
    first, second, third = [await events_of(models) for _ in range(3)]
    assert streamed(first)[-1] == first[-1].message.content == "Four."
    assert streamed(second) == ["Four."] and len(second) > 2
    assert streamed(third) == ["No thought."]


async def test_the_stored_reply_has_no_reasoning(daemon, model):
    model.will("They greet me.\n</think>\n\nHello.")
    assert await daemon.reply("hi") == "Hello."


async def test_harmonys_channels_are_left_out(models, model):
    text = "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>final<|message|>Yes"
    model.will(letter_by_letter(text))
    assert streamed(await events_of(models)) == ["Yes"]


@pytest.mark.parametrize(
    "text",
    [
        "Split at `</think>` and keep the rest.",
        "Use `text.split('a</think>b')` for it.",
        "```\nthought\n</think>\n\nanswer\n```\nLike so.",
        "The </think> tag ends it.",
        'It ends with "</think>".',
        "</think> ends it.",
        "Like this:\n<think>\nHm\n</think>\n\nAnswer",
        f"```\n{HERMES}\n```",
        f"Write `<tool_call>{CALL}</tool_call>`",
        f"Qwen would write <tool_call>{CALL}</tool_call>",
        f"It looks like this:\n{HERMES}\nThe server then reads it.",
        f"Llama writes {CALL}",
        f"```json\n{CALL}\n```",
        "<tool_call> is a tag.",
        '{"name": "Ada", "arguments": {"for": 1}}',
        '{"name": "look", "description": "Look.", "parameters": {"type": "object"}}',
        "[A link](https://example.org) and [more]",
    ],
)
async def test_an_answer_that_only_talks_of_markup_stays_whole(models, model, text):
    model.will(letter_by_letter(text), "Still streamed")
    events = await events_of(models)
    assert streamed(events) == [events[-1].message.content] == [text]
    assert not events[-1].message.tool_calls
    assert len(await events_of(models)) > 2


PAGE = [HI, Message("assistant", "", (ToolCall("one", "look", "{}"),))]
PAGE += [Message("tool", "Output ends in </think>", tool_call_id="one")]


@pytest.mark.parametrize("given", [[Message("user", "What is <think>?")], PAGE])
@pytest.mark.parametrize(
    "text",
    [
        "It shows:\n\nHm.\n</think>\n\nFour.",
        "It is closed by </think>\n\nThen comes the answer.",
        "<think> opens the reasoning.",
        "<think> and </think> wrap the reasoning.",
    ],
)
async def test_tags_stay_in_a_conversation_about_them(models, model, given, text):
    model.will(letter_by_letter(text), "Still streamed")
    events = await events_of(models, *given)
    assert streamed(events) == [events[-1].message.content] == [text]
    assert len(await events_of(models)) > 2


async def test_real_reasoning_goes_in_a_conversation_about_tags_too(models, model):
    model.will("<think>\nHm</think>A tag.", "Hm</think>Hello.", "Hm</think>A tag.")
    asked = [PAGE, [HI], PAGE]
    said = [(await models.complete(asking(*given))).message.content for given in asked]
    assert said == ["A tag.", "Hello.", "A tag."]


async def test_text_before_a_refusal_in_mid_answer_is_taken_back(models, model):
    refusal = {"error": {"message": "stream_options is unknown", "code": 400}}
    model.will(sse({"choices": [{"delta": {"content": "Hello"}}]}, refusal), "Hello there")
    assert streamed(await events_of(models)) == ["Hello", "Hello there"]


WRITTEN = {
    "Hermes": HERMES,
    "Hermes, unclosed": f"<tool_call>{CALL}",
    "after reasoning": f"<think>Hm.</think>\n{HERMES}",
    "Qwen": "<tool_call>\n<function=look>\n<parameter=at>\na\n</parameter>\n"
    "</function>\n</tool_call>",
    "Mistral": f"[TOOL_CALLS][{CALL}]",
    "newer Mistral": '[TOOL_CALLS]look[ARGS]{"at": "a"}',
    "Llama": '{"name": "look", "parameters": {"at": "a"}}',
    "Llama, tagged": f"<|python_tag|>{CALL}",
    "Llama, as a function": '<function=look>{"at": "a"}</function>',
    "DeepSeek": deepseek(
        "<|tool~calls~begin|><|tool~call~begin|>function<|tool~sep|>look\n"
        '```json\n{"at": "a"}\n```<|tool~call~end|><|tool~calls~end|>'
    ),
    "DSML": deepseek(
        '<|DSML|tool_calls>\n<|DSML|invoke name="look">\n<|DSML|parameter name="at" '
        'string="true">a</|DSML|parameter>\n</|DSML|invoke>\n</|DSML|tool_calls>'
    ),
    "Kimi": "<|tool_calls_section_begin|><|tool_call_begin|>functions.look:0"
    '<|tool_call_argument_begin|>{"at": "a"}<|tool_call_end|><|tool_calls_section_end|>',
    "harmony": "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>commentary "
    'to=functions.look <|constrain|>json<|message|>{"at": "a"}<|call|>',
}


@pytest.mark.parametrize("text", WRITTEN.values(), ids=WRITTEN)
async def test_an_answer_that_is_only_a_call_is_read_as_one(models, model, text):
    model.will(letter_by_letter(text))
    (reply,) = await events_of(models)
    (made,) = reply.message.tool_calls
    assert (reply.message.content, made.name, made.parsed_arguments()) == ("", "look", {"at": "a"})


async def test_unquoted_arguments_get_the_types_of_the_schema(models, model):
    fields = {"n": {"type": "integer"}, "s": {"type": "string"}}
    tool = {"name": "add", "parameters": {"type": "object", "properties": fields}}
    model.will("<function=add><parameter=n>7</parameter><parameter=s>7</parameter></function>" * 2)
    reply = await models.complete(Request("answer", [HI], [tool]))
    assert [c.parsed_arguments() for c in reply.message.tool_calls] == [{"n": 7, "s": "7"}] * 2


@pytest.mark.parametrize(
    "text",
    [
        f"Let me look.\n{HERMES}",
        f"For example:\n{HERMES}",
        f"{HERMES}\nIt is a cat.",
        '<tool_call>{"name": "look", "arguments": {at: a}}</tool_call>',
        "<tool_call>look<arg_key>at</arg_key><arg_value>a</arg_value></tool_call>",
        '[look(at="a")]',
    ],
)
async def test_a_doubtful_call_is_neither_run_nor_shown(models, model, text):
    model.will(letter_by_letter(text), call("look", at="b"))
    events = await events_of(models)
    assert [c.parsed_arguments() for c in events[-1].message.tool_calls] == [{"at": "b"}]
    assert not set("".join(streamed(events))) & set("<[{")
    assert "No tool was called" in model.requests[1].last


async def test_a_model_that_never_does_better_is_given_up_on(models, model):
    model.default = f"Let me look.\n{HERMES}"
    with pytest.raises(ModelError, match=r"wrote a tool call as text.*another model"):
        await models.complete(asking())
    assert len(model.requests) == 3


@pytest.mark.parametrize(
    ("given", "text"),
    [
        (HERMES, HERMES),
        (json.dumps({"page": HERMES}), HERMES),
        (CALL, json.dumps(json.loads(CALL), indent=2)),
        (CALL.replace('"', "'"), CALL),
    ],
)
async def test_a_call_that_is_repeated_from_a_message_is_not_run(models, model, given, text):
    model.will(text)
    reply = await models.complete(asking(Message("user", f"Tidy this: {given}")))
    assert (reply.message.content, reply.message.tool_calls) == (text, ())


async def test_a_written_call_that_was_cut_is_not_asked_for_again(models, model):
    model.will(Reply(HERMES[:40], finish="length"))
    events = await events_of(models)
    assert not any(isinstance(event, Retrying | TextDelta) for event in events)
    assert (events[-1].cut, events[-1].message.content) == ("length", "")


async def test_a_written_call_is_run_in_a_turn(site, model):
    def double(number: int) -> int:
        """Double a number."""
        return 2 * number

    site.add_tool(double)
    written = json.dumps({"name": "double", "arguments": {"number": 21}})
    model.will(f"<tool_call>{written}</tool_call>", lambda seen: f"It is {seen.last}.")
    await site.start()
    assert await site.reply("double 21") == "It is 42."
