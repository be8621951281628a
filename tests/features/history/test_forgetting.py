import asyncio
import json
import sqlite3
from contextlib import closing

import pytest

from aidaemon.core.people import OWNER, Actor
from aidaemon.core.turns import Address, Incoming
from aidaemon.engine.eraser import erasure_of
from aidaemon.features.memory import Memory
from aidaemon.store import erasing, tables
from tests.fakes.model import Gate, Reply, call, tool_call
from tests.harness import eventually

MEMBER = Actor("telegram:2", "member", account="telegram:2")


def files_with(site, text):
    """In any case, since indexes fold it."""
    files = (file for file in site.state.rglob("*") if file.is_file())
    return [file.name for file in files if text.lower().encode() in file.read_bytes().lower()]


def rows(site, query):
    with closing(sqlite3.connect(site.state / "aidaemon.db")) as db:
        return [row[0] for row in db.execute(query)]


async def say_as(daemon, actor, text):
    return (await daemon.app.inbox.ask(Incoming(Address("test", actor.scope), actor, text))).reply


async def tell(daemon, model, said, key, value, reply="Noted."):
    model.will(call("remember_fact", category="user", key=key, value=value), reply)
    await daemon.say(said)


@pytest.fixture
async def told(daemon, model):
    await tell(daemon, model, "My dog is Quillon", "dog", "Quillon", "Hello, Quillon!")
    await daemon.say("QUILLON's lead is red", "walks")
    await daemon.say("what colour is the lead?", "later")
    await daemon.say("/facts")
    assert files_with(daemon, "Quillon")
    return daemon


@pytest.mark.parametrize("command", ["/forget dog", "/forget everywhere quillon"])
async def test_what_is_forgotten_in_chat_is_in_no_request_and_no_file(told, model, command):
    reply = await told.reply(command)
    assert "facts (1)" in reply and "messages (" in reply
    assert "backups and the chat platform still have it" in reply
    assert files_with(told, "Quillon") == []
    model.will(call("search_history", query="lead dog"))
    await told.say("what was it?")
    assert "quillon" not in model.requests[-1].text.lower()
    assert "My dog is [forgotten]" in model.requests[-1].text
    assert "[forgotten]'s lead is red" in model.requests[-1].last


async def test_the_turn_that_forgets_goes_on_without_it(told, model):
    model.will(call("forget_fact", category="user", key="dog"), "Quillon is forgotten.")
    assert await told.reply("Forget that my dog is Quillon") == "[forgotten] is forgotten."
    assert "Erased from" in model.requests[-1].last
    assert "quillon" not in json.dumps(model.requests[-1].messages).lower()
    assert files_with(told, "Quillon") == []


async def test_a_fact_can_be_moved_in_one_step(told, model):
    forget = tool_call("forget_fact", '{"category": "user", "key": "dog"}', "a")
    keep = tool_call("remember_fact", '{"category": "pets", "key": "dog", "value": "Quillon"}', "b")
    model.will(Reply(calls=[forget, keep]))
    await told.say("File that under pets")
    assert [fact["value"] for fact in await told.operation("memory.facts")] == ["Quillon"]


async def test_an_answer_under_way_does_not_write_it_back(told, model):
    model.will(gate := Gate("Quillon is a good name."))
    asking = asyncio.create_task(told.reply("Is Quillon a good name?", "other"))
    await gate.reached.wait()
    await told.say("/forget dog")
    gate.open()
    assert await asking == "[forgotten] is a good name."
    assert files_with(told, "Quillon") == []


async def test_a_message_that_waits_behind_the_command_is_answered_as_it_was_sent(told, model):
    model.will(gate := Gate())
    address = Address("test", "queue")
    await told.app.inbox.accept(Incoming(address, OWNER, "Wait"))
    await gate.reached.wait()
    await told.app.inbox.accept(Incoming(address, OWNER, "/forget dog"))
    await told.app.inbox.accept(Incoming(address, OWNER, "My cat is Quillon"))
    gate.open()
    await eventually(lambda: model.requests[-1].last.startswith("My cat is Quillon"))


@pytest.mark.parametrize("running", [False, True])
async def test_the_command_shows_what_holds_a_text_before_it_erases(told, model, running):
    past = told.folder / "past.jsonl"
    said = {"conversation": "c", "at": 1746705600, "role": "user", "text": "Quillon was a pup"}
    past.write_text(json.dumps(said))
    await told.cli("history", "import", past)
    await told.cli("schedules", "add", "vet", "in 2 days", "--text", "Take Quillon to the vet")
    (told.state / "prompt-history").write_text("\n# 2026-01-01\n+Quillon is ill\n")
    if not running:
        await told.stop()
    asked = await told.cli("history", "forget", "Quillon")
    assert asked.code != 0 and "--yes" in asked.err
    for shown in ("QUILLON's lead is red", "imported messages", "2025-05-08", "schedules", "facts"):
        assert shown in asked.out
    assert files_with(told, "Quillon")
    assert "chat platform" in (await told.cli("history", "forget", "Quillon", "--yes")).out
    assert (await told.cli("history", "import", past)).out.startswith("Imported 0")
    assert "Nothing here holds" in (await told.cli("history", "forget", "Quillon")).err
    assert files_with(told, "Quillon") == []
    assert rows(told, "SELECT text FROM schedules") == ["Take [forgotten] to the vet"]
    assert rows(told, "PRAGMA integrity_check") == ["ok"]


async def test_nobody_finds_or_erases_anothers_words(daemon):
    in_group = Actor(MEMBER.person, "member", "telegram:-5", MEMBER.account)
    await say_as(daemon, MEMBER, "Quillon, in private")
    await say_as(daemon, in_group, "Quillon, in the group")
    await daemon.say("Quillon, by the owner")
    assert "Only an owner" in await say_as(daemon, in_group, "/forget everywhere the group")
    await say_as(daemon, MEMBER, "/forget everywhere by the owner")
    shown = await daemon.cli("history", "forget", "Quillon", "--yes")
    assert "in private" not in shown.out
    assert rows(daemon, "SELECT text FROM turns WHERE kind = 'chat' ORDER BY seq") == [
        "Quillon, in private",
        "[forgotten], in the group",
        "[forgotten], by the owner",
    ]


async def test_a_fact_in_other_words_takes_its_sentence_along(daemon, model):
    await daemon.say("Is it raining? Say yes or no")
    said = "I gave up meat, so I'm vegetarian now. Book a table for two."
    await tell(daemon, model, said, "vegetarian", "yes", "Vegetarian it is. Booked.")
    await daemon.app.operations.offered(Memory).remember(OWNER, "user", "vegetarian wife", "yes")
    await daemon.say("/forget vegetarian")
    assert rows(daemon, "SELECT text || reply FROM turns WHERE kind = 'chat'") == [
        "Is it raining? Say yes or nook",
        "[forgotten]. Book a table for two.[forgotten]. Booked.",
    ]
    assert rows(daemon, "SELECT value FROM facts") == ["yes"]


async def test_a_value_in_the_models_words_goes_wherever_it_was_said_again(daemon, model):
    await tell(daemon, model, "My dog Quillon is coming", "dog", "Has a dog named Quillon")
    await daemon.say("Does Quillon need a dog ticket? Her dog named Rex didn't.", "trip")
    await daemon.say("Quillon is ill", "vet")
    assert "still in 1 message" in await daemon.reply("/forget dog")
    assert rows(daemon, "SELECT text FROM turns WHERE kind = 'chat' ORDER BY seq") == [
        "[forgotten]",
        "Does [forgotten] need a dog ticket? Her dog named Rex didn't.",
        "Quillon is ill",
    ]


async def test_a_corrected_fact_goes_from_where_it_was_first_said(daemon, model):
    said = "My car is at Zorvath's garage until Friday"
    await tell(daemon, model, said, "car", "At Zorvath's garage until Friday")
    await daemon.say("The shop is shut until Monday, so wash the bike on Monday", "other")
    await tell(daemon, model, "It'll be Monday", "car", "At Zorvath's garage until Monday")
    assert "still in" not in await daemon.reply("/forget car")
    assert files_with(daemon, "Zorvath") == []
    assert "The shop is shut until Monday, so wash the bike on Monday" in rows(
        daemon, "SELECT text FROM turns"
    )


async def test_a_copy_that_was_cut_short_goes_too(daemon):
    await daemon.say(
        "/remember diary: Quillon bit the postman" + ", and then ran" * 20 + " homeward"
    )
    assert "…" in await daemon.reply("/facts")
    await daemon.say("/forget diary")
    assert files_with(daemon, "Quillon") == []


async def test_a_fact_that_is_only_outdated_leaves_the_past_alone(told, model):
    model.will(call("forget_fact", category="user", key="dog", outdated=True))
    await told.say("I have no dog any more")
    assert await told.operation("memory.facts") == []
    assert "My dog is Quillon" in rows(told, "SELECT text FROM turns")


async def test_withdrawing_an_instruction_leaves_its_word_elsewhere(daemon):
    await daemon.say("My wife is French")
    await daemon.say("/remember instructions / language: French")
    await daemon.say("/forget language")
    assert await daemon.operation("memory.facts") == []
    assert "My wife is French" in rows(daemon, "SELECT text FROM turns")


async def test_a_member_cannot_erase_others_words_by_making_a_fact_of_them(daemon):
    owner = Actor("owner", "owner", "telegram:-5")
    member = Actor(MEMBER.person, "member", owner.group, MEMBER.account)
    await say_as(daemon, owner, "/remember instructions / pay: Never discuss salaries")
    await say_as(daemon, owner, "We never discuss that")
    await say_as(daemon, member, "I never discuss it")
    await say_as(daemon, member, "/remember motto: never discuss")
    assert "What others wrote here stays" in await say_as(daemon, member, "/forget motto")
    assert rows(daemon, "SELECT value FROM facts") == ["Never discuss salaries"]
    assert rows(daemon, "SELECT text FROM turns WHERE kind = 'chat' ORDER BY seq") == [
        "We never discuss that",
        "I [forgotten] it",
    ]


async def test_a_group_that_has_sent_only_commands_is_reached(daemon):
    await say_as(daemon, Actor("owner", "owner", "telegram:-5"), "/remember dog: Quillon")
    await daemon.cli("history", "forget", "Quillon", "--yes")
    assert files_with(daemon, "Quillon") == []


async def test_a_fact_with_the_text_in_its_key_keeps_its_value(daemon):
    await daemon.say("/remember drink: coffee")
    await daemon.say("/remember coffee machine: Thermix 9")
    await daemon.say("/forget drink")
    assert rows(daemon, "SELECT key || ': ' || value FROM facts") == [
        "[forgotten] machine: Thermix 9"
    ]
    assert files_with(daemon, "coffee") == []


async def test_an_everyday_word_is_erased_only_where_it_is_about_the_fact(daemon, model):
    await asyncio.gather(*(daemon.say(f"Fix python bug {n}", f"bug {n}") for n in range(21)))
    await tell(daemon, model, "My favourite language is Python", "favourite language", "Python")
    assert "also in 21 messages" in await daemon.reply("/forget favourite language")
    texts = rows(daemon, "SELECT text FROM turns WHERE kind = 'chat' ORDER BY seq")
    assert texts.pop() == "My favourite language is [forgotten]"
    assert all("python" in text for text in texts)
    assert "too common" in await daemon.reply("/forget everywhere the")


async def test_other_facts_lose_the_value_unless_it_is_all_that_they_are_for(daemon):
    memory = daemon.app.operations.offered(Memory)
    await memory.remember(OWNER, "user", "home city", "Lyon")
    work = await memory.remember(OWNER, "user", "work city", "Lyon")
    await memory.remember(OWNER, "user", "commute", "Tram across Lyon")
    assert f"#{work.id} has the same value" in await daemon.reply("/forget home city")
    assert rows(daemon, "SELECT value FROM facts") == ["Lyon", "Tram across Lyon"]
    await daemon.say("/forget work city")
    assert [fact.value for fact in await memory.facts(OWNER, "tram")] == ["Tram across [forgotten]"]
    assert files_with(daemon, "Lyon") == []


@pytest.mark.parametrize(
    ("summary", "left"), [("Has Quillon. Likes tea.", "Has [forgotten]. Likes tea."), ("Q.", "")]
)
async def test_a_summary_loses_it_or_goes(told, summary, left):
    change = (
        "UPDATE conversations SET summary = ?1, own_summary = ?1, history_after = 1 WHERE id = 1"
    )
    await told.app.db.write(lambda db: db.execute(change, (summary,)).close())
    await told.say("/forget dog")
    assert rows(told, "SELECT summary || own_summary FROM conversations WHERE id = 1") == [left * 2]


async def test_a_yes_to_a_call_does_not_cover_what_is_left_of_it(site, model):
    ran = []

    def delete(name: str) -> str:
        """Deletes."""
        ran.append(name)
        return "Done."

    site.add_tool(delete, needs_approval=True)
    await site.start()
    model.will(call("delete", name="Quillon"))
    waiting = await site.say("Delete it")
    await site.cli("history", "forget", "Quillon", "--yes")
    again = await site.approve(waiting)
    assert "[forgotten]" in again["approval"]["summary"]
    assert ran == []


async def test_bytes_left_by_a_crash_go_at_the_next_start(told):
    reach, erasure = erasing.Reach([OWNER.scope]), await erasure_of("Quillon")
    for holder in (*erasing.HOLDERS, *told.app.hooks.holders):
        await told.app.db.write(erasing.rewrite, holder, reach, erasure, list(range(1, 20)))
    await told.stop()
    assert files_with(told, "Quillon")
    await told.start()
    await eventually(lambda: not files_with(told, "Quillon"))


async def test_every_table_of_a_person_or_a_chat_is_erased_from(daemon):
    owned = set()
    for column in ("scope", "conversation_id", "turn_seq"):
        owned.update(await daemon.app.db.read(tables.having, column))
    wordless = {"activations", "conversation_skills", "skill_settings", "shelves", "task_turns"}
    wordless |= {"unread"}
    listed = {holder.table for holder in (*erasing.HOLDERS, *daemon.app.hooks.holders)}
    assert owned - listed == wordless


async def test_what_was_recalled_for_a_client_is_not_sent_again(told, model):
    async def complete(*texts):
        roles = ("user", "assistant", "user")
        messages = [{"role": r, "content": text} for r, text in zip(roles, texts, strict=False)]
        await told.call("POST", "/v1/chat/completions", {"model": "aidaemon", "messages": messages})

    await complete("What colour is the lead?")
    assert "QUILLON" in model.requests[-1].last
    await told.say("/forget dog")
    await complete("What colour is the lead?", "ok", "Thanks")
    assert "quillon" not in model.requests[-1].text.lower()
