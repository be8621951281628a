import asyncio
import gzip
import io
import json
import os
import sys
import threading
import unicodedata
from contextlib import suppress

import pytest

from aidaemon.core.diffs import difference
from aidaemon.core.errors import Busy
from aidaemon.core.intake import Excessive, read_json
from aidaemon.core.people import OWNER, Actor
from aidaemon.core.shares import Places, on_behalf_of, share_threads
from aidaemon.core.text import normalized
from aidaemon.core.turns import Address, Incoming
from tests.fakes.model import Gate, Raw, call
from tests.fakes.telegram import MEMBER, FakeTelegram
from tests.harness import CHAT_TOKEN, eventually

ANN, BOB = (Actor(f"telegram:{n}", "member", account=f"telegram:{n}") for n in (1, 2))


def caller(name):
    return Actor(f"chat:{name}", "member")


def accept(site, actor, conversation, text="hello"):
    return site.app.inbox.accept(Incoming(Address("http", conversation), actor, text))


def complete(site, text, **more):
    body = {"messages": [{"role": "user", "content": text}], **more}
    return site.request("POST", "/v1/chat/completions", CHAT_TOKEN, json=body)


@pytest.mark.parametrize(
    ("asking", "admitted"),
    [
        ([ANN] * 9 + [BOB] * 9 + [OWNER] * 9, [ANN] * 3 + [BOB] * 2 + [OWNER] * 3),
        ([*map(caller, range(9)), BOB], [*map(caller, range(3)), BOB]),
        ([caller("a")] * 9 + [caller("b")], [caller("a")] * 2 + [caller("b")]),
    ],
)
async def test_places_are_shared_and_all_are_served_in_the_end(asking, admitted):
    places, inside, over = Places(8), [], asyncio.Event()

    async def take(actor):
        with on_behalf_of(actor):
            async with places.taken():
                inside.append(actor)
                await over.wait()

    tasks = [asyncio.create_task(take(actor)) for actor in [*asking, asking[0]]]
    await asyncio.sleep(0)
    assert inside == admitted
    tasks.pop().cancel()
    over.set()
    await asyncio.gather(*tasks)
    assert len(inside) == len(asking)


async def test_a_free_place_is_given_without_a_look_at_all_who_wait():
    class Counting(Places):
        looks = 0

        def has_room(self, actor):
            self.looks += 1
            return super().has_room(actor)

    async def take(actor):
        with on_behalf_of(actor):
            async with places.taken():
                served.append(actor)
                await asyncio.sleep(0)

    places, served = Counting(8), []
    crowd = [Actor(f"telegram:{number}", "member") for number in range(500)]
    await asyncio.gather(*map(take, crowd))
    assert served == crowd
    assert places.looks < 10 * len(crowd)


async def test_the_daemon_takes_more_connections_than_a_shell_allows(site):
    site.program = ["sh", "-c", 'ulimit -Sn 64 && exec "$@"', "sh", *site.program]
    await site.spawn()
    site.model.will(*[gate := Gate()] * 50)
    asking = asyncio.gather(*(site.reply("Hello", str(number)) for number in range(50)))
    await eventually(lambda: len(site.model.requests) == 50)
    gate.open()
    assert await asking == ["ok"] * 50


async def fill_the_owners_places(site, monkeypatch):
    monkeypatch.setattr("aidaemon.engine.inbox.OWNERS_AT_ONCE", 2)
    await site.start("[turns]\nmax_running = 2")
    site.model.will(*[gate := Gate()] * 2)
    for number in range(2):
        await accept(site, OWNER, str(number))
    await eventually(lambda: len(site.model.requests) == 2)
    return gate


async def test_an_owners_flood_is_answered_in_order_a_part_at_a_time(site, monkeypatch):
    gate = await fill_the_owners_places(site, monkeypatch)
    last = await accept(site, OWNER, "last", "The owner's last")
    await site.app.inbox.ask(Incoming(Address("http", "ann"), caller("ann"), "From Ann"))
    assert len(site.model.requests) == 3
    gate.open()
    await eventually(lambda: last.message.text in site.model.requests[-1].text)


async def test_an_owners_message_that_waits_for_a_place_can_be_stopped(site, monkeypatch):
    gate = await fill_the_owners_places(site, monkeypatch)
    address = (await accept(site, OWNER, "last", "Never mind this")).message.address
    await eventually(lambda: site.app.inbox._for_owners._owners)
    stop = await site.app.inbox.ask(Incoming(address, OWNER, "/stop"))
    assert stop.reply == "OK. I dropped 1 waiting message."
    gate.open()
    await site.app.inbox.ask(Incoming(address, OWNER, "This instead"))
    assert len(site.model.requests) == 3


async def test_a_member_cannot_take_all_the_threads():
    interval, over = sys.getswitchinterval(), threading.Event()
    share_threads()
    sys.setswitchinterval(interval)
    with on_behalf_of(ANN):
        flood = asyncio.gather(*(asyncio.to_thread(over.wait, 60) for _ in range(50)))
    assert await asyncio.to_thread(over.is_set) is False
    with on_behalf_of(BOB):
        await asyncio.to_thread(over.set)
    assert all(await flood)


async def test_invented_names_fill_one_share_and_an_owner_clears_it(site, model):
    gate = Gate()
    model.default = lambda seen: gate if "flood" in seen.last else "ok"
    await site.start("[turns]\nmax_queued = 16\nmax_running = 4")
    taken = []
    for number in range(16):
        with suppress(Busy):
            actor = caller(number) if number % 2 else Actor(f"guest:{number}", "member")
            taken.append(await accept(site, actor, f"c{number}", "flood"))
    await eventually(lambda: len(model.requests) == 2)
    assert len(taken) == 6
    assert (await complete(site, "flood", user="new")).status == 503
    assert await site.reply("hello") == "ok"
    assert (
        await site.app.inbox.ask(Incoming(Address("http", "b"), Actor("b", "member"), "hi"))
    ).reply == "ok"
    assert await site.reply("/stop members") == "Stopped 6 messages."
    assert (await complete(site, "hello")).status == 200
    assert sum("flood" in seen.last for seen in model.requests) == 2


async def test_stop_clears_a_flood_and_keeps_it_out_of_the_history(site, model):
    async with FakeTelegram() as telegram:
        await site.start(telegram.toml())

        async def flood():
            model.will(gate := Gate())
            telegram.sent.clear()
            for number in range(5):
                telegram.say(f"flood {number}", MEMBER)
            await gate.reached.wait()
            await eventually(lambda: not telegram.pending)

        async def told():
            return {sent["text"] for sent in await telegram.replies(2)}

        await flood()
        telegram.say("/stop", MEMBER)
        assert await told() == {"Stopped.", "OK. I dropped 4 waiting messages."}
        await flood()
        assert await site.reply(f"/stop telegram:{MEMBER}") == "Stopped 5 messages."
        assert await told() == {
            "Stopped.",
            "An owner stopped the messages that you had waiting here.",
        }
        assert "Only an owner" in (await telegram.ask("/stop members", MEMBER))["text"]
        await telegram.ask("hello", MEMBER)
        assert "flood 1" not in model.requests[-1].text
        await site.stop()


async def test_a_members_job_has_a_lower_priority(site, model):
    site.write_skill("kit", files={"nice.py": "import os; print(os.nice(0))"})
    await site.start('[skills]\nscripts = "allow"')
    script = call("read_execute_skill_file", skill_id="kit", file_path="nice.py")
    for ask, expected in (
        (complete(site, "go"), max(10, os.nice(0))),
        (site.say("go"), os.nice(0)),
    ):
        model.will(script)
        await ask
        assert int(json.loads(model.requests[-1].last)["stdout"]) == expected


async def test_a_message_of_combining_marks_is_answered(daemon):
    assert (await daemon.reply("a" + "\u0301\u0323" * 120_000)).startswith("ok")


def test_no_long_run_of_any_mark_is_sorted_whole():
    for code in range(0x80, 0x20000):
        mark = unicodedata.normalize("NFKD", chr(code))
        if unicodedata.combining(mark[0]) > 1:
            # No other mark sorts before this one.
            assert normalized("NFKD", chr(code) * 99 + "\u0334").index("\u0334")
    assert normalized("NFC", "Cafe\u0301 " * 99) == "Café " * 99


def test_a_diff_that_would_take_minutes_is_only_longer():
    before = [str(number % 150) for number in range(200_000)]
    lines = difference("\n".join(before), "\n".join(before[::-1]), "a", "b").splitlines()
    assert [line[1:] for line in lines[3:] if line[0] != "-"] == before[::-1]


def test_json_is_counted_by_its_values_and_not_by_what_its_texts_hold():
    assert read_json(json.dumps(['\\",[{' * 100]), most=5) == ['\\",[{' * 100]
    for data in ("[[],[],[],[]]", "[[],[],[],[]]".encode("utf-16"), "9" * 200):
        with pytest.raises(Excessive):
            read_json(data, most=5)


async def test_one_name_cannot_hold_all_the_open_requests(site, model, monkeypatch):
    monkeypatch.setattr("aidaemon.web.completions.routes._MAX_OPEN", 8)
    model.will(gate := Gate(), gate)
    await site.start()
    held = asyncio.gather(*(complete(site, "flood", user="a") for _ in range(2)))
    await eventually(lambda: len(model.requests) == 2)
    assert [(await complete(site, "hi", user=name)).status for name in "ab"] == [503, 200]
    gate.open()
    await held


async def test_a_body_of_empty_lists_is_refused(daemon):
    body = b'{"messages": [%b[]]}' % (b"[]," * 200_000)
    response = await daemon.request("POST", "/v1/chat/completions", CHAT_TOKEN, data=body)
    assert response.status == 413


async def test_a_members_body_is_measured_once_unpacked(daemon):
    body = {"data": io.BytesIO(b" " * 21_000_000), "compress": "gzip"}
    response = await daemon.request("POST", "/v1/chat/completions", CHAT_TOKEN, **body)
    assert response.status == 413


@pytest.mark.parametrize(
    ("filler", "kind", "status"),
    [
        (b"x" * 40, "application/json", 200),
        (b"x" * 40, "text/plain", 500),
        (b"x" * 40, "text/event-stream", 200),
        (b"[],", "text/event-stream", 200),
    ],
)
async def test_an_endless_answer_is_cut_off_once_unpacked(daemon, model, filler, kind, status):
    packed = gzip.compress(b"data: " + filler * 1_000_000, 1)
    model.will(Raw(packed, kind, status, {"Content-Encoding": "gzip"}))
    assert "too large" in await daemon.reply("hello")
