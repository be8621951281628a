"""`init` and `doctor`, against the fake provider and platforms."""

import tomli

from aidaemon.settings import load_config
from tests.fakes.model import KEY, Failure
from tests.fakes.slack import APP_TOKEN, BOT_TOKEN, FakeSlack
from tests.fakes.telegram import FakeTelegram
from tests.harness import eventually
from tests.service.test_status import fail_a_delivery

WRONG = "999999:" + "w" * 35


def typed(*answers):
    return "".join(f"{answer}\n" for answer in answers)


async def test_init_checks_each_credential(site, model):
    site.config_file.unlink()
    model.will(Failure(401))
    async with FakeTelegram() as telegram, FakeSlack() as slack:
        given = tomli.loads(telegram.toml() + "\n" + slack.toml())
        token = given["telegram"]["bot_token"]
        result = await site.cli(
            "init",
            *("--telegram-url", given["telegram"]["api_url"]),
            *("--slack-url", given["slack"]["api_url"]),
            stdin=typed(
                *("custon", "custom", model.url, KEY, "big", "n"),
                *("custom", model.url, KEY, "big"),
                *("y", token, "@olga", WRONG, "1", "n", token, "7, 8"),
                *("y", APP_TOKEN, BOT_TOKEN, ""),
            ),
        )
    assert result.code == 0, result.err
    for said in ("Did you mean custom?", "by id, not by name", "@test_bot", "aidaemon pair"):
        assert said in result.err
    assert (result.err.count("Keep it anyway?"), result.err.count("It works")) == (2, 3)
    assert not any(secret in result.err for secret in (KEY, token, WRONG, BOT_TOKEN))
    config = load_config(site.config_file)
    assert (config.warnings, list(config.settings.platforms)) == ((), ["telegram", "slack"])
    assert config.settings.telegram.roles == {"7": "owner", "8": "member"}
    assert site.config_file.stat().st_mode & 0o777 == 0o600


async def test_init_replaces_a_config_only_when_told_to(site, model):
    old, odd = site.config_file.read_text(), 'a "b" \\n \x7f 🙂 # ='
    assert (await site.cli("init", stdin="\n")).code == 1
    assert (await site.cli("init", stdin=typed("y", "custom"))).code == 1
    assert site.config_file.read_text() == old
    # This server doesn't exist at that path, so the answers are kept unchecked.
    answers = typed("y", "custom", f"{model.url}/none", "", odd, "y", "n", "n")
    assert (await site.cli("init", stdin=answers)).code == 0
    assert load_config(site.config_file).servers[0].primary == odd
    (copy,) = site.folder.glob("config.toml.*.old")
    assert copy.read_text() == old
    assert {file.stat().st_mode & 0o777 for file in (copy, site.config_file)} == {0o600}


async def test_doctor_on_channels(site):
    async with FakeTelegram() as telegram, FakeSlack() as slack:
        token = tomli.loads(telegram.toml())["telegram"]["bot_token"]
        await site.start(f"{telegram.toml().replace(token, WRONG)}\n{slack.toml((), ())}")
        vitals = site.app.vitals
        await eventually(lambda: vitals["telegram"].refused and vitals["slack"].state == "up")
        await site.app.db.write(fail_a_delivery, site.clock())
        result = await site.cli("doctor", "--json")
        await site.stop()

    def levels(check):
        return [finding["level"] for finding in result.json if finding["check"] == check]

    assert result.code == 1
    assert levels("telegram") == ["error", "error"]
    assert levels("slack") == ["ok", "warning", "ok"]
    assert (levels("deliveries"), levels("daemon")) == (["warning"], ["ok"])
    assert "Nobody is let in" in result.out
    assert not any(secret in result.out for secret in (WRONG, "dummy-secret"))
