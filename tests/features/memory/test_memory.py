import re

from aidaemon.core.people import OWNER, Actor
from aidaemon.features.memory.operations import Memory
from tests.fakes.model import call
from tests.features.memory.talking import known, say_as


async def test_a_fact_is_saved_corrected_and_forgotten(daemon, model):
    model.will(call("remember_fact", category="user", key="home city", value="Lyon"), "Noted.")
    await daemon.say("I live in Lyon")
    before = await daemon.operation("memory.facts")
    model.will(call("remember_fact", category="User", key="home_city", value="Nice"), "Noted.")
    await daemon.say("I moved")
    await daemon.restart()
    await daemon.say("where do I live?", "other")
    assert model.requests[-1].system.endswith("### user\n- home city: Nice")
    listed = rf"- #{before[0]['id']} user / home city: Nice \(saved in chat, 20\d\d-\d\d-\d\d\)"
    assert re.fullmatch(listed, await daemon.reply("/facts"))
    model.will(call("forget_fact", category="user", key="home city"), "Gone.")
    await daemon.say("forget that")
    await daemon.say("hello", "third")
    assert "Nice" not in model.requests[-1].text


async def test_a_fact_says_where_it_came_from(daemon, model):
    async def sources():
        facts = (await daemon.cli("facts", "--json")).json
        return {fact["key"]: (fact["source"], fact["turn_id"]) for fact in facts}

    await daemon.cli("facts", "add", "user", "name", "David")
    model.will(
        call("remember_fact", category="user", key="name", value="David"),
        call("remember_fact", category="user", key="city", value="Lyon"),
    )
    turn = await daemon.say("I am David, from Lyon")
    assert await sources() == {"name": ("typed", None), "city": ("saved", turn["turn_id"])}
    await daemon.cli("facts", "add", "user", "city", "Lyon")
    assert (await sources())["city"] == ("typed", None)
    assert re.search(r"typed +20\d\d-.* city +Lyon", (await daemon.cli("facts")).out)


async def test_remember_saves_what_is_typed_and_hands_a_sentence_to_the_model(daemon, model):
    await daemon.say("/remember work / wiki: https://example.com/a: b")
    assert await known(daemon) == {"wiki": "https://example.com/a: b"}
    assert await daemon.reply("/remember that I get up at 6:30") == "ok"
    assert model.requests[0].last.startswith("Remember that I get up at 6:30")


async def test_past_the_budget_core_and_relevant_facts_go_in_dated(daemon, model):
    memory = daemon.app.operations.offered(Memory)
    await memory.remember(OWNER, "user", "name", "David")
    boiler = await memory.remember(OWNER, "home", "boiler", "Serviced by Thermix")
    for number in range(300):
        await memory.remember(OWNER, "notes", f"note {number}", "Something unrelated to heat")
    await daemon.say("who services my boiler?")
    facts = model.requests[-1].system.partition("## Known Facts\n")[2]
    assert len(facts) <= 4000
    assert "- name: David (20" in facts
    assert "Thermix" in facts
    await daemon.say("hello", "other")
    await daemon.say("who services my boiler?", "other")
    before, later = model.requests[-2:]
    assert later.system == before.system and "Thermix" not in later.system
    assert "- boiler: Serviced by Thermix (20" in later.last
    assert (await daemon.reply(f"/forget {boiler.id}")).startswith("Forgot home / boiler.")
    assert len(await daemon.operation("memory.facts")) == 301


async def test_history_is_searched_across_conversations(daemon, model):
    await daemon.say("The 仓库 code word is zeppelin", "old")
    for query in ('zeppelins" OR (', "仓库"):
        model.will(call("search_history", query=query))
        await daemon.say("what was it?")
        assert "code word is zeppelin" in model.requests[-1].last


async def test_nobody_sees_another_persons_facts_or_history(daemon, model):
    model.will(call("remember_fact", category="health", key="allergy", value="zeppelins"))
    await daemon.say("I am allergic to zeppelins")
    (fact,) = await daemon.operation("memory.facts")
    for other in (Actor("b", "member"), Actor("owner", "owner", group="team")):
        model.will(call("search_history", query="allergy allergic"))
        await say_as(daemon, other, "any allergy?")
        assert "zeppelin" not in model.requests[-1].text
        assert "no facts" in (await say_as(daemon, other, "/facts")).reply
        assert "no fact" in (await say_as(daemon, other, f"/forget {fact['id']}")).reply
