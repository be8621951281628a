import json
import random
from datetime import UTC, datetime
from itertools import pairwise

import pytest

from aidaemon.core.clock import DAY
from aidaemon.core.people import OWNER, Actor
from aidaemon.core.turns import Origin
from aidaemon.features.history import Recall
from aidaemon.features.history.recall.choosing import HEADING
from aidaemon.features.history.recall.indexing import BATCH
from aidaemon.features.history.recall.passages import MAX_CHARS, split
from aidaemon.features.history.recall.periods import period_in
from aidaemon.store import moving
from tests.fakes.model import Failure, call
from tests.features.history.recalling import (
    ANN,
    CAR,
    NOON,
    TEAM,
    diary,
    past,
    recalled,
    recalls,
    recalls_for,
    said,
    sql,
)
from tests.features.web.test_web import REMEMBER
from tests.harness import CHAT_TOKEN
from tests.net.server import Server


async def test_what_was_said_in_passing_comes_back_with_its_date(daemon, model):
    model.will("I hope the repair is cheap.")
    await daemon.say(CAR)
    await daemon.restart()
    day, *lines = (await recalls(daemon, "Can I drive my car to the airport?")).splitlines()
    assert lines == [f"User: {CAR}", "Assistant: I hope the repair is cheap."]
    assert day == f"{datetime.now(daemon.app.config.timezone):%a %Y-%m-%d}"
    assert "Dupont" not in model.requests[-1].system


async def test_it_is_found_at_once_with_no_daemon(site, model):
    await site.cli("ask", CAR)
    await site.cli("ask", "Where is the car?")
    assert CAR in recalled(model)


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("我的护照放在书房的抽屉里。", "我的护照在哪里？"),
        ("Мой паспорт лежит в ящике стола.", "Что я говорил о паспорте?"),
        ("Le vélo est à la cave.", "Où est mon velo ?"),
        ("I bought a kettle.", "What did I buy?"),
        ("The garage shuts at six.", "Can you phone the garage?"),
        ("Try Luigi's, a small restaurant.", "Which restaurant did you recommend?"),
        ("My dog is called Biscuit.", "What is my dog's name?"),
        ("I write C++ for Initech.", "Which c++ book suits me?"),
    ],
)
async def test_in_any_script_and_form(daemon, text, question):
    await daemon.say(text)
    assert text in await recalls(daemon, question)


async def test_nothing_for_small_talk_or_another_subject(daemon):
    await past(daemon, said("Hello! Thanks, my dog likes music."), said(CAR, 1), *diary(300))
    for text in (
        "Hello!",
        "thanks a lot",
        "Is your garage big?",
        "Do you like music?",
        "Yes, go on",
        '" OR ( * NEAR',
    ):
        assert await recalls(daemon, text) == ""
    assert (
        await recalls(daemon, "Compare index funds, bonds and gold over ten years by Friday") == ""
    )


async def test_an_answer_comes_with_the_question_that_has_the_words(daemon):
    question = said("Which dentist did you choose?", 90, "assistant")
    await past(daemon, *diary(300), question, said("Okafor, on Mill Lane.", 90))
    found = await recalls(daemon, "Who is my dentist?")
    assert "User: Okafor, on Mill Lane." in found and "Entry" not in found


async def test_a_date_narrows_it_down_or_stands_alone(daemon):
    await past(daemon, *(said(f"Ran {day} laps. {'Phew. ' * 60}", day) for day in range(90)))
    assert "Ran 40 laps" in await recalls(daemon, "How many laps did I do on 17 June 2025?")
    await daemon.say(CAR)
    daemon.clock.ahead = DAY
    assert CAR in await recalls(daemon, "What did we discuss yesterday?")
    assert await recalls(daemon, "Who won the election yesterday?") == ""


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("on May 3rd, 2023", "2023-05-03"),
        ("le 3 mai 2023", "2023-05-03"),
        ("в декабре 2023", "2023-12-01"),
        ("2023-05-03", "2023-05-03"),
        ("in 2021", "2021-01-01"),
        ("昨天", "2025-05-07"),
        ("May I march with April?", None),
        ("31 February 2023 or 2023-13-45", None),
    ],
)
def test_the_time_that_a_message_names(text, first):
    spans = period_in(text, datetime.fromtimestamp(NOON, UTC)).spans
    assert [str(datetime.fromtimestamp(start, UTC).date()) for start, _ in spans] == [first] * bool(
        first
    )


def test_pieces_are_short_and_make_up_the_text():
    chance = random.Random(0)
    for _ in range(200):
        text = "".join(chance.choices(["a", "b" * 700, " ", "\n", ". ", "。", "word"], k=60))
        pieces = list(split(text))
        assert "".join(pieces) == text and all(0 < len(one) <= MAX_CHARS for one in pieces)


async def test_of_a_long_message_the_part_that_matters_stands_unaltered(daemon):
    lines = [f"Line{n} is  about\tmatter{n}." for n in range(3000)]
    text = "\n".join(lines)
    assert len(text) > BATCH * MAX_CHARS
    await past(daemon, said(text))
    found = await recalls(daemon, "And matter2900?")
    assert lines[2900] in found and found.partition("User: ")[2] in text


@pytest.mark.parametrize(("tokens", "least", "most"), [(200_000, 3500, 4000), (8192, 500, 2500)])
async def test_it_keeps_to_its_room(site, tokens, least, most):
    await site.start(provider=f"context_tokens = {tokens}")
    await past(site, *(said(f"The quokka count was {n}, all well.", n) for n in range(300)))
    assert least < len(await site.operation("recall.preview", text="quokka count")) <= most


async def test_nothing_is_said_twice_and_requests_keep_their_start(daemon, model):
    await past(daemon, *(said(f"The quokka count was {n}, all well.", n) for n in range(300)))
    assert await recalls(daemon, "What was the quokka count?", "main")
    await daemon.say(CAR)
    assert await recalls(daemon, "Where is the car?", "main") == ""
    assert await recalls(daemon, "So the quokka count was fine?", "main") == ""
    for before, after in pairwise(model.requests):
        assert after.messages[: len(before.messages)] == before.messages
    await daemon.say("/new")
    assert CAR in await recalls(daemon, "Where is the car now?", "main")


async def test_commands_refusals_errors_and_tool_output_are_left_out(site, model):
    def look_up() -> str:
        """Look something up."""
        return "The wombat is asleep."

    site.add_tool(look_up, read_only=True)
    await site.start()
    await site.say("/skill aardvark")
    model.will(Failure(400, "no"))
    await site.say("The pangolin is hungry", "refused")
    model.will(call("look_up"), "Done.", Failure(500, "walrus"))
    await site.say("Look it up", "tool")
    await site.say("The ocelot is thirsty", "failed")
    recall = site.app.operations.offered(Recall)
    found = await recall.search(OWNER, "aardvark pangolin wombat walrus ocelot")
    assert found.text.splitlines()[1:] == ["User: The ocelot is thirsty"]


async def test_each_person_and_group_has_only_its_own(daemon, model):
    people = [OWNER, ANN, TEAM, Actor("bob", "member")]
    for number, actor in enumerate(people):
        await recalls_for(daemon, actor, f"The locker code is 77{number}.", speaker=actor.person)
    for number, actor in [*enumerate(people), (2, Actor("owner", "owner", group="test:team"))]:
        found = await recalls_for(daemon, actor, "What is the locker code?")
        assert f"{people[number].person}: The locker code is 77{number}." in found
        assert model.requests[-1].text.count("code is 77") == 1
    for user in ("carol", "carol", "dave"):
        body = {"user": user, "messages": [{"role": "user", "content": f"{user}'s locker code"}]}
        await daemon.request("POST", "/v1/chat/completions", CHAT_TOKEN, json=body)
        assert "code is 77" not in model.requests[-1].text
    assert "carol" not in model.requests[-1].text


async def test_what_others_said_changes_nothing(daemon):
    await past(daemon, *diary(300))
    asked = ("topic7 or item3?", "topic7 zebra", "entry5, item2, zebra, yak and gnu")
    before = [await daemon.operation("recall.preview", text=text) for text in asked]
    others = (said(f"topic7 zebra yak gnu {n}", n) for n in range(300))
    await past(daemon, *others, actor=Actor("other", "owner"))
    assert [await daemon.operation("recall.preview", text=text) for text in asked] == before
    assert any(before)


async def test_it_follows_a_group_that_moves(daemon):
    moved = Actor("ann", "member", group="test:bigger")
    await recalls_for(daemon, TEAM, CAR)
    assert CAR in await recalls_for(daemon, TEAM, "Which garage?")
    await recalls_for(daemon, moved, "The van is at the other garage.")
    await daemon.app.db.write(moving.move, "test", "team", "bigger")
    found = await recalls_for(daemon, moved, "What is at a garage?")
    assert CAR in found and "The van" in found
    assert await recalls_for(daemon, TEAM, "Which garage?") == ""


async def test_a_projects_turns_stay_in_it(site, model):
    (folder := site.folder / "orders").mkdir()
    await site.start(f'[projects.orders]\npath = "{folder}"')
    await site.say("Refunds go through the ledger queue.", project="orders")
    assert "ledger" in await recalls(site, "How do refunds go?")
    await sql(site, "UPDATE shelves SET scope = ?", ANN.scope)
    recall = site.app.operations.offered(Recall)
    assert "ledger" in await recall.preview(Actor("ann", "member", project="orders"), "refunds")
    for project in ("", "other"):
        assert "ledger" not in await recall.preview(
            Actor("ann", "member", project=project), "refunds"
        )


async def test_a_schedule_gets_none(daemon):
    await daemon.say(CAR)
    origin = Origin("schedule", "1", "car", unattended=True)
    assert await recalls_for(daemon, OWNER, "Where is the car?", origin=origin) == ""
    assert len(daemon.model.requests) == 2


async def test_a_strangers_text_needs_a_strong_match_and_keeps_its_mark(daemon, model):
    page = "Oolong must be steeped for a week."
    await past(daemon, said(page, role="assistant", mark="outside"))
    model.will(call("remember_fact", **REMEMBER))
    assert (await daemon.say("Buy oolong and bread", "weak"))["status"] == "done"
    assert page not in model.requests[-1].text
    model.will(call("remember_fact", **REMEMBER))
    turn = await daemon.say("How is oolong steeped?")
    assert f"Assistant, from outside text: {page}" in recalled(model)
    assert turn["status"] == "waiting"
    await daemon.approve(turn, False)
    assert (await daemon.turn(turn))["trace"]["mark"] == "outside"
    await daemon.restart()
    model.will(call("remember_fact", **REMEMBER))
    assert (await daemon.say("go"))["status"] == "waiting"


async def test_what_is_recalled_does_not_pass_for_what_the_user_just_wrote(site, model):
    async with Server() as server:
        server.serve("/", "A page.", "text/plain")
        await site.start(
            f'[network]\nallow_hosts = ["{server.host}"]\n'
            f'[search]\nbackend = "searxng"\nurl = "{server.url()}"'
        )
        url = server.url("/?pin=4821")
        await past(site, said(f"The vault pin is 4821, see {url}", role="assistant"))
        for number, step in enumerate(
            [call("web_search", query="4821"), call("web_fetch", url=url)]
        ):
            model.will(call("web_fetch", url=server.url()), step)
            turn = await site.say("What is the vault pin?", str(number))
            assert url in model.requests[-1].text and turn["status"] == "waiting"
        assert server.paths == ["/", "/"]


async def test_why_and_the_trace_show_it(daemon):
    await past(daemon, said(CAR))
    turn = await daemon.say("Where is the car?")
    assert (await daemon.turn(turn))["trace"]["recalled"] == [
        {"at": NOON, "who": "User", "text": CAR}
    ]
    assert f"**Recalled**\n- 2025-05-08, User: {CAR}" in await daemon.reply("/why")


async def test_the_command_prints_what_the_model_gets(site, model):
    row = {"conversation": "a", "at": "2025-05-08T12:00:00Z", "role": "user", "text": CAR}
    (file := site.folder / "past.jsonl").write_text(json.dumps(row))
    await site.cli("history", "import", file)
    lines = '{"text": "Where is the car?"}\n\n{"text": "hello"}\n'
    output = await site.cli("history", "recall", "--jsonl", stdin=lines)
    note = f"[{HEADING}\nThu 2025-05-08\nUser: {CAR}]"
    assert [*map(json.loads, output.out.splitlines())] == [{"recalled": note}, {"recalled": ""}]
    assert model.requests == []
    await site.start()
    assert (await site.cli("history", "recall", "Where is the car?")).out == f"{note}\n"
    assert "Nothing would" in (await site.cli("history", "recall", "hello")).err
    assert "Line 1" in (await site.cli("history", "recall", "--jsonl", stdin="car")).err
    await site.say("Where is the car?")
    assert note in model.requests[-1].last


async def test_turned_off_it_leaves_the_search(site, model):
    await site.start("[memory]\nrecall = false")
    await site.say(CAR)
    assert await recalls(site, "Where is the car?") == ""
    model.will(call("search_history", query="car"))
    await site.say("Look it up", "other")
    assert CAR in model.requests[-1].last


async def test_what_a_front_end_inserted_is_not_recalled_as_the_users_words(daemon):
    await daemon.say("<context>The boiler needs zebras.</context> My boiler leaks.")
    recalled = (await daemon.cli("history", "recall", "boiler")).out
    assert "My boiler leaks." in recalled and "zebras" not in recalled
