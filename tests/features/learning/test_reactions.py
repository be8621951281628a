from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import GROUP, MEMBER, STRANGER, USERNAME, FakeTelegram
from tests.harness import eventually


async def ratings(site):
    query = "SELECT rating FROM turns ORDER BY seq"
    return await site.app.db.read(lambda db: [r[0] for r in db.execute(query)])


async def become(site, *expected):
    async def reached():
        return await ratings(site) == list(expected)

    assert await eventually(reached)


async def test_a_thumb_on_telegram_rates_that_answer_if_it_is_the_askers(site):
    async with FakeTelegram() as telegram:
        await site.start(telegram.toml())
        first, second = [await telegram.ask(f"@{USERNAME} {n}", chat=GROUP) for n in "ab"]
        await telegram.ask("c")
        for other in (MEMBER, STRANGER):
            telegram.react(second, "👎", sender=other)
        telegram.react(first, "👍")
        await become(site, 1, None, None)
        telegram.react(first, old="👍")
        await become(site, None, None, None)
        assert "message_reaction" in telegram.called("getUpdates")[0]["allowed_updates"]
        await site.stop()


async def test_a_thumb_on_slack_rates_that_answer(site):
    async with FakeSlack() as slack:
        await site.start(slack.toml())
        await eventually(lambda: slack.sockets)
        for count in (1, 2):
            slack.say("go")
            await eventually(lambda count=count: slack.texts.count("ok") == count)
        first = next(message for message in slack.sent if message.text == "ok")
        slack.react(first, "-1::skin-tone-2")
        await become(site, -1, None)
        slack.react(first, "-1::skin-tone-2", kind="reaction_removed")
        await become(site, None, None)
        await site.stop()
