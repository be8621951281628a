from prometheus_client.parser import text_string_to_metric_families

from aidaemon.core.channels import Outgoing
from aidaemon.core.people import Actor
from aidaemon.core.turns import Address, Incoming
from aidaemon.store import conversations, outbox
from tests.fakes.model import Failure
from tests.fakes.telegram import FakeTelegram
from tests.harness import CHAT_TOKEN, eventually

LEAK = "https://example.com/send?token=dummy-secret"


def fail_a_delivery(db, now):
    address = Address("telegram", "5")
    outbox.add(db, conversations.ensure(db, address, now), Outgoing(""), now)
    outbox.give_up(db, outbox.first(db, address).id, f"blocked at {LEAK}")


async def test_status_with_and_without_a_daemon(daemon):
    await daemon.app.db.write(fail_a_delivery, daemon.clock())
    daemon.clock.ahead += 3600
    live = (await daemon.cli("status", "--json")).json
    assert (live["running"], live["failed_deliveries"]) == (True, 1)
    assert live["uptime_secs"] >= 3600
    await daemon.stop()
    said = (await daemon.cli("status")).out
    assert "Not running\nModel: big (127.0.0.1" in said
    assert "(telegram: blocked at https://example.com/send?token=[redacted])" in said


async def test_status_and_doctor_say_when_the_old_config_still_serves(daemon):
    good = daemon.config_file.read_text()
    for wrong in (f"{good}\n[turns", f"{good}\n[turns]\nmax_steps = 0"):
        daemon.config_file.write_text(wrong)
        status = await daemon.cli("status")
        assert (status.code, "config.toml: " in status.err) == (78, True)
        assert "Problem: The daemon still serves with the old config" in status.out
        assert "daemon: The daemon still serves" in (await daemon.cli("doctor")).out
    # Another file's daemon is not this one's.
    daemon.config_file = daemon.config_file.rename(daemon.folder / "other.toml")
    assert (await daemon.cli("status")).out == ""


async def test_only_an_owner_in_private_sees_hosts_and_causes(site):
    async def status(actor):
        turn = await site.app.inbox.ask(Incoming(Address("http", "x"), actor, "/status"))
        return turn.reply

    async with FakeTelegram() as telegram:
        await site.start(telegram.toml())
        vitals = site.app.vitals["telegram"]
        await eventually(lambda: vitals.state == "up")
        await site.app.db.write(fail_a_delivery, site.clock())
        owner = await status(Actor("owner", "owner"))
        others = [await status(Actor("max", "member")), await status(Actor("o", "owner", "g"))]
        await site.stop()
    assert all(part in owner for part in ("Telegram: up", "answered: 0", "127.0.0.1", "blocked"))
    for said in others:
        assert "Model: big\n" in said
        assert "127.0.0.1" not in said
        assert said.endswith("Failed deliveries: 1 in 7 days")


async def test_metrics(site, model):
    async with FakeTelegram() as telegram:
        await site.start(telegram.toml())
        await eventually(lambda: site.app.vitals["telegram"].state == "up")
        model.will("one", "two", Failure(401))
        for text in ("a", "b", "c", "/help"):
            await site.say(text)
        assert (await site.request("GET", "/metrics", token=None)).status == 401
        assert (await site.request("GET", "/metrics", token=CHAT_TOKEN)).status == 403
        text = await (await site.request("GET", "/metrics")).text()
        await site.stop()
    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]

    def value(name, **labels):
        named = (s for s in samples if s.name == f"aidaemon_{name}")
        return next(s.value for s in named if labels.items() <= s.labels.items())

    assert [value("turns_total", outcome=outcome) for outcome in ("answered", "failed")] == [2, 1]
    assert value("turn_seconds_count") == value("turn_seconds_bucket", le="+Inf") == 3
    assert value("tokens_total", model="big", kind="prompt") > 0
    assert (value("channel_up", channel="telegram"), value("open_turns")) == (1, 0)
