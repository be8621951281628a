from aidaemon.core.people import OWNER, Actor
from aidaemon.core.turns import Address, Incoming
from aidaemon.features.memory.operations import Memory
from tests.fakes.model import call


async def say_as(daemon, actor, text):
    return await daemon.app.inbox.ask(Incoming(Address("test", actor.scope), actor, text))


async def test_a_fact_is_saved_corrected_and_forgotten(daemon, model):
    model.will(call("remember_fact", category="user", key="home city", value="Lyon"), "Noted.")
    await daemon.say("I live in Lyon")
    before = await daemon.operation("memory.facts")
    model.will(call("remember_fact", category="User", key="home_city", value="Nice"), "Noted.")
    await daemon.say("I moved")
    await daemon.restart()
    await daemon.say("where do I live?", "other")
    assert model.requests[-1].system.endswith("### user\n- home city: Nice")
    assert await daemon.reply("/facts") == f"- #{before[0]['id']} user / home city: Nice"
    model.will(call("forget_fact", category="user", key="home city"), "Gone.")
    await daemon.say("forget that")
    await daemon.say("hello", "third")
    assert "Nice" not in model.requests[-1].text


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
    assert await daemon.reply(f"/forget {boiler.id}") == "Forgot home / boiler."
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
