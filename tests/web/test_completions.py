import asyncio

import openai
import pytest

from tests.engine.agent.test_prefix import breaks
from tests.fakes.model import KEY, Gate, Reply, call
from tests.harness import TOKEN, eventually


def said(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]


async def complete(client, messages, **options):
    answer = await client.chat.completions.create(model="aidaemon", messages=messages, **options)
    if options.get("stream"):
        return "".join([c.choices[0].delta.content or "" async for c in answer if c.choices])
    return answer.choices[0].message.content


async def test_the_clients_messages_are_the_history(client, model):
    assert [found.id async for found in client.models.list()] == ["aidaemon"]
    messages = [
        {"role": "system", "content": "Be a pirate."},
        {"role": "assistant", "content": "Welcome"},
        *said("one", "two", [{"type": "text", "text": "three"}]),
    ]
    assert await complete(client, messages) == "ok"
    (seen,) = model.requests
    assert seen.system.endswith("Be a pirate.")
    assert [m["content"].split()[0] for m in seen.messages[2:]] == [
        "Welcome",
        "one",
        "two",
        "three",
    ]


@pytest.mark.parametrize("stream", [False, True])
async def test_skills_and_why_follow_the_conversation(client, model, stream):
    talk = []
    for text in ("please review this PR", "yes, go on", "/why"):
        talk += [text, await complete(client, said(*talk, text), stream=stream)]
    assert [seen.active for seen in model.requests] == [["Code Review"]] * 2
    assert "is a follow-up" in talk[-1]


async def test_a_stream_that_starts_again_ends_with_the_whole_answer(client, model):
    model.will(Reply("A false sta", broken=True), "The answer.")
    assert await complete(client, said("hi"), stream=True) == "A false sta\n\nThe answer."


async def test_a_stream_has_split_emoji_once_and_known_reasoning_never(client, model):
    thought = "A greeting.\n</think>\n\nHello."
    model.will("Hi \ud83d\udc4b you", thought, thought)
    first, _, third = [await complete(client, said("hi"), stream=True) for _ in range(3)]
    assert (first, third) == ("Hi 👋 you", "Hello.")


async def test_what_needs_approval_is_declined(client, model):
    model.will(call("manage_skills", action="remove", name="devops"))
    reply = await complete(client.with_options(api_key=TOKEN), said("remove it"))
    assert "needs an owner's approval" in reply


async def test_a_front_ends_users_see_neither_the_owners_things_nor_each_others(
    site, client, model, home
):
    (home / ".claude/skills").mkdir(parents=True)
    (home / ".claude/skills/diary.md").write_text("---\ndescription: Private diary\n---\nWrite.")
    await site.operation("memory.remember", category="user", key="name", value="David")
    model.will(call("remember_fact", category="user", key="pet", value="Axolotl"))
    for user in ("a", "b", "a"):
        await complete(client, said("hi $diary"), user=user)
    await site.say("hi")
    for_b, for_a, for_owner = (seen.system for seen in model.requests[-3:])
    assert not any(word in for_b for word in ("David", "Axolotl", "diary"))
    assert "Axolotl" in for_a
    assert "David" in for_owner
    assert "Private diary" in for_owner


async def test_open_webui_names_its_users_in_a_header(client, model):
    model.will(call("remember_fact", category="user", key="pet", value="Axolotl"))
    for user in ("a", "b", "a"):
        await complete(client, said("hi"), extra_headers={"X-OpenWebUI-User-Id": user})
    assert ["Axolotl" in seen.system for seen in model.requests[-2:]] == [False, True]


@pytest.mark.parametrize("user", [openai.omit, " ", "{{USER_ID}}"])
async def test_callers_with_no_name_share_nothing_between_conversations(client, model, user):
    model.will(
        call("remember_fact", category="user", key="pet", value="Axolotl"),
        call("write_file", path="pet.txt", content="Axolotl"),
    )
    talk = [{"role": "system", "content": "Ann's notes"}, *said("my pet is an axolotl")]
    talk.append({"role": "assistant", "content": await complete(client, talk, user=user)})
    assert "who is writing" in model.requests[1].last

    async def finds_it(before):
        model.will(call("search_history", query="pet"), call("read_file", path="pet.txt"))
        await complete(client, [*before, *said("which pet?")], user=user)
        return ["axolotl" in seen.last.lower() for seen in model.requests[-2:]]

    assert await finds_it([]) == [False, False]
    assert "Axolotl" not in model.requests[-1].system
    assert await finds_it(talk[1:]) == [False, False]
    assert await finds_it(talk) == [True, True]


async def test_the_last_message_must_be_the_users(client):
    with pytest.raises(openai.BadRequestError, match="last message"):
        await complete(client, said("one", "two"))


async def test_a_secret_is_redacted_from_a_stream(client, model):
    model.will(f"the key is {KEY} or fake")
    assert await complete(client, said("hi"), stream=True) == "the key is [redacted] or fake"


async def test_hanging_up_stops_the_turn(site, client, model):
    gate = Gate()
    model.will(gate)
    asking = asyncio.create_task(complete(client, said("hi")))
    await gate.reached.wait()
    assert site.app.runner.under_way
    asking.cancel()
    await eventually(lambda: not site.app.runner.under_way)


async def test_each_request_starts_with_the_one_before(site, client, model):
    talk = []
    for text in ("hi", "/why", "hi", "and then?"):
        talk += [text, await complete(client, said(*talk, text))]
        site.clock.ahead += 600
    assert len(model.requests) == 3 and breaks(model.requests) == []
    await complete(client, said(*talk[:2], "another branch"))
    assert model.requests[-1].messages[1]["content"] == "hi"
