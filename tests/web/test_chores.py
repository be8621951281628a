import asyncio
import sqlite3
from contextlib import closing

import pytest

from tests.fakes.model import KEY, Gate
from tests.harness import CHAT_TOKEN, TOKEN
from tests.web.test_completions import complete, said

CHAT = "<chat_history>\nUSER: please review this PR\n</chat_history>"
# The openings are the front ends' own, by which they are recognised.
REQUESTS = [
    said(f"### Task:\nGenerate a concise title summarizing the chat history.\n{CHAT}"),
    said(f"### Task:\nGenerate a concise, 3-5 word title with an emoji\n{CHAT}"),
    said(f"### Task:\nGenerate 1-3 broad tags categorizing\n{CHAT}"),
    said(f"### Task:\nSuggest 3-5 relevant follow-up questions\n{CHAT}"),
    said(f"### Task:\nAnalyze the chat history to determine the necessity\n{CHAT}"),
    said("### Task:\nYou are an autocompletion system.\n<text>please rev</text>"),
    said("Provide a concise, 5-word-or-less title for the conversation.\n\nConversation:\nUser: a"),
    [{"role": "system", "content": "Please generate a concise title\n||>User: a\n||>Title:"}],
    [
        {
            "role": "system",
            "content": "You are a professional conversation summarizer. Generate a concise title",
        },
        *said("user: a"),
    ],
    said("a", "b", "Please generate a four to five word title summarizing it without any lead-in"),
]


@pytest.mark.parametrize("stream", [False, True])
async def test_a_front_ends_own_request_is_one_plain_call(site, client, model, stream):
    await site.operation("memory.remember", category="user", key="name", value="David")
    for messages in REQUESTS:
        model.fast_will("A Title")
        assert (
            await complete(client.with_options(api_key=TOKEN), messages, stream=stream) == "A Title"
        )
        seen = model.fast_requests[-1]
        assert [m["content"] for m in seen.messages] == [m["content"] for m in messages]
        assert not seen.tools
    assert (len(model.fast_requests), model.requests) == (len(REQUESTS), [])
    with closing(sqlite3.connect(site.state / "aidaemon.db")) as db:
        assert db.execute("SELECT count(*) FROM turns").fetchone() == (0,)


@pytest.mark.parametrize(
    "text",
    [
        "Generate a concise title for my essay",
        "### Task:\nGenerate a concise title for my essay",
        f"### Task:\nRespond to the user query using the provided context\n{CHAT}",
        f"Why does my front end send this?\n{REQUESTS[0][0]['content']}",
    ],
)
async def test_a_persons_message_is_still_a_turn(client, model, text):
    await complete(client, said(text))
    assert model.requests[0].tools


async def test_the_fast_model_takes_any_prompt_bounded_and_without_secrets(client, model):
    model.fast_will(f"It is {KEY}")
    messages = said(f"Name this: {KEY} {'word ' * 100_000}")
    answer = await client.chat.completions.create(model="aidaemon-fast", messages=messages)
    assert (answer.choices[0].message.content, answer.usage.total_tokens) == (
        "It is [redacted]",
        110,
    )
    (seen,) = model.fast_requests
    assert (KEY in seen.text, seen.size < 70_000) == (False, True)


async def test_they_count_towards_the_senders_share(site, model):
    await site.start("[turns]\nmax_running = 2")
    model.fast_will(gate := Gate())

    def ask(token, text):
        body = {"model": "aidaemon-fast", "messages": said(text)}
        return asyncio.create_task(site.request("POST", "/v1/chat/completions", token, json=body))

    first = ask(CHAT_TOKEN, "first")
    await gate.reached.wait()
    second = ask(CHAT_TOKEN, "second")
    await site.say("hi")
    await ask(TOKEN, "owner")
    assert [seen.last for seen in model.fast_requests] == ["first", "owner"]
    gate.open()
    assert [answer.status for answer in await asyncio.gather(first, second)] == [200, 200]
