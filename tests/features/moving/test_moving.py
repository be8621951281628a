"""The command, from the plan to what is stored."""

import json
import stat
from contextlib import closing

import pytest
import tomli

from aidaemon.config import trust
from aidaemon.config.load import user_config_path
from aidaemon.config.variables import own_credentials
from aidaemon.core.secrets import Redactor
from aidaemon.features.moving.hiding import secrets_in
from aidaemon.features.moving.settings import ConfigFile
from aidaemon.settings import load_config
from tests.features.moving.folders import (
    BOT,
    FORGE,
    ROUTER,
    SECRETS,
    add_session,
    dm,
    fingerprint,
    having,
    job,
    lived_in,
    move,
    open_state,
    rows,
    skill,
    write,
)


@pytest.fixture
def source(home, monkeypatch):
    for name in ("HERMES_HOME", "HERMES_TIMEZONE"):
        monkeypatch.delenv(name, raising=False)
    return lived_in(home / ".hermes")


@pytest.mark.parametrize("served", [False, True])
async def test_all_comes_once_and_the_source_stays_as_it_was(site, source, home, served):
    site.config_file.write_text("# Mine.\n" + (old := site.config_file.read_text()))
    if served:
        await site.start()
    before = fingerprint(source)
    items = await move(site, source)
    assert {kind for kind, _ in having(items, "added")} == {
        *("setting", "mcp", "persona", "fact", "skill", "schedule", "history")
    }
    assert having(items, "here") == {("setting", "provider"), ("setting", "daemon.timezone")}
    assert having(items, "left") == {("setting", "FAL_KEY")}
    assert site.config_file.read_text().startswith("# Mine.\n" + old.rstrip())
    settings = load_config(site.config_file).settings
    assert settings.telegram.bot_token.get_secret_value() == BOT
    assert settings.telegram.roles == {"11": "owner"}
    assert settings.mcp["forge"].env["FORGE_TOKEN"].get_secret_value() == FORGE
    assert settings.mcp["forge"].approval == "ask"
    assert (site.state / "persona.md").read_text() == "You are Juniper, and brief.\n"
    assert (site.library / "plants/SKILL.md").read_text() == skill("plants")
    assert rows(site, "SELECT timing, timezone, paused FROM schedules") == [
        ("0 9 * * 1", "Asia/Tokyo", 1)
    ]
    assert len(rows(site, "SELECT * FROM facts")) == 3
    assert "Madeira" in (await site.cli("history", "recall", "when do we sail to Madeira?")).out

    files = [file for file in site.folder.rglob("*") if file.is_file() and file not in before]
    holders = [f for f in files if any(secret.encode() in f.read_bytes() for secret in SECRETS)]
    assert {(f.parent, stat.S_IMODE(f.stat().st_mode)) for f in holders} == {
        (own_credentials(), 0o600)
    }
    assert stat.S_IMODE(own_credentials().stat().st_mode) == 0o700
    assert not list((site.state / "staging").iterdir())

    config = site.config_file.read_text()
    again = await move(site, source)
    assert having(again, "here") == having(items, "added") | having(items, "here")
    assert site.config_file.read_text() == config
    assert len(rows(site, "SELECT * FROM imported")) == 4
    assert fingerprint(source) == before


async def test_the_plan_comes_first_and_nothing_changes_without_a_yes(site, source):
    config = site.config_file.read_text()
    plan, refused = [await site.cli("import", "hermes", *flag) for flag in (["--dry-run"], [])]
    assert (plan.code, refused.code) == (0, 1) and "--yes" in refused.err
    for done in (plan, refused):
        assert "Runs, outside the sandbox: npx -y forge-mcp" in done.out
        assert "Stop Hermes Agent" in done.out
        assert "owner_ids = [11]" in done.out and "Can't come" in done.out
        assert not [secret for secret in SECRETS if secret in done.out + done.err]
    assert site.config_file.read_text() == config and not own_credentials().exists()
    for table in ("facts", "schedules", "imported"):
        assert rows(site, f"SELECT * FROM {table}") == []
    assert not (site.library / "plants").exists() and not (site.state / "persona.md").exists()
    done = await site.cli("import", "hermes", "--yes", "--full")
    assert "Do it well." in done.out
    assert "1. Stop Hermes Agent" in done.out and "schedules resume" in done.out
    tally = "1 setting, 1 MCP server, 1 persona, 3 facts, 1 skill, 1 schedule, 4 messages."
    assert f"This adds {tally}" in refused.out + refused.err and f"Added {tally}" in done.out
    again = await site.cli("import", "hermes")
    assert "nothing to add" in again.out and "1. Stop Hermes Agent" in again.out


async def test_what_is_here_is_never_replaced(site, source):
    site.configure('[mcp.forge]\ncommand = "mine"\n[telegram]\nallowed_user_ids = [22]')
    site.write_skill("plants", "Mine.")
    (site.state / "persona.md").write_text("Mine.")
    await site.cli("facts", "add", "user", "has a dog called quillon", "Not any more")
    await site.cli("schedules", "add", "Digest", "every 1h", "--text", "Mine.")
    config = site.config_file.read_text()
    items = await move(site, source)
    assert {kind for kind, _ in having(items, "added")} == {"fact", "history"}
    assert site.config_file.read_text() == config
    assert (site.state / "persona.md").read_text() == "Mine."
    assert "Mine." in (site.library / "plants/SKILL.md").read_text()
    assert rows(site, "SELECT text, paused FROM schedules") == [("Mine.", 0)]
    assert rows(site, "SELECT value FROM facts WHERE key LIKE '%quillon'") == [("Not any more",)]
    # Its only user there is not the owner here.
    assert rows(site, "SELECT DISTINCT conversation FROM imported") == [("hermes:a",)]


async def test_a_run_that_failed_half_way_is_completed_by_the_next(site, source):
    write(own_credentials().parent, {"credentials": "A file is in the way."})
    assert having(await move(site, source, code=1), "failed") == {
        ("setting", "telegram"),
        ("mcp", "forge"),
    }
    own_credentials().unlink()
    write(own_credentials(), {"HERMES_TELEGRAM_BOT_TOKEN": BOT})
    write(own_credentials(), {"HERMES_MCP_FORGE_ENV_FORGE_TOKEN": "another"})
    assert len(having(await move(site, source), "added")) == 2
    assert {file.name: file.read_text() for file in own_credentials().iterdir()} == {
        "HERMES_TELEGRAM_BOT_TOKEN": BOT,
        "HERMES_MCP_FORGE_ENV_FORGE_TOKEN": "another",
        "HERMES_MCP_FORGE_ENV_FORGE_TOKEN_2": FORGE,
    }


async def test_a_long_history_comes_in_parts_and_only_what_is_new(site, source):
    with closing(open_state(source)) as db:
        add_session(db, "long", *(f"{n} " + "word " * 200 for n in range(1200)))
        assert ("history", "1,204 messages") in having(await move(site, source), "added")
        # Still open, as in a running Hermes, so this is only in the log.
        add_session(db, "later", "One more")
        before = fingerprint(source)
        assert having(await move(site, source), "added") == {("history", "1 message")}
        assert source / "state.db-wal" in before and fingerprint(source) == before
    assert len(rows(site, "SELECT * FROM imported")) == 1205


async def test_skills_are_reviewed(site, source):
    files = {
        "skills/bad/SKILL.md": skill("bad", "Be brief.\U000e0049\U000e0067\U000e006e\U000e006f"),
        "skills/leaky/SKILL.md": skill("leaky"),
        "skills/leaky/scripts/run.py": f"KEY = '{ROUTER}'",
        "skills/work/plants/SKILL.md": skill("plants", "The other one."),
    }
    items = await move(site, write(source, files))
    assert "BLOCK" in items["skill", "bad"]["detail"]
    assert "scripts/run.py holds one of your secrets" in items["skill", "leaky"]["detail"]
    assert "same name" in items["skill", str(source / "skills/work/plants")]["detail"]
    assert [file.parent.name for file in site.library.glob("*/SKILL.md")] == ["plants"]


async def test_schedules_and_facts_that_do_not_fit_as_they_are(site, source):
    once = {"kind": "once", "run_at": "2020-01-01T09:00:00+09:00"}
    jobs = [
        *(job("twin"), job("twin", schedule={"kind": "interval", "minutes": 90})),
        job("past", schedule=once),
        job("mine", origin={"platform": "telegram", "chat_id": "-5", "user_id": "11"}),
        job("theirs", origin={"platform": "telegram", "chat_id": "22"}),
        job("scripted", script="check.py"),
        job("lunar", schedule={"kind": "lunar"}),
        {"name": "broken"},
    ]
    same = "One two three four five six"
    notes = f"{same} a\n§\n{same} b\n§\n{same} a\n§\n{'first ' * 300}\n\n{'second ' * 200}"
    write(source, {"cron/jobs.json": {"jobs": jobs}, "memories/MEMORY.md": notes})
    left = having(await move(site, source), "left")
    assert rows(site, "SELECT name, timing FROM schedules WHERE paused") == [
        *(("twin", "0 9 * * 1"), ("twin (2)", "every 90m"), ("mine", "0 9 * * 1"))
    ]
    assert {name for kind, name in left if kind == "schedule"} == {
        *("past", "theirs", "scripted", "lunar", "broken")
    }
    assert len(rows(site, "SELECT * FROM facts WHERE category = 'notes'")) == 4
    assert not having(await move(site, source), "added")


@pytest.mark.parametrize("file", ["state.db", "cron/jobs.json", "auth.json"])
async def test_a_damaged_file_is_listed_and_stops_nothing_else(site, source, file):
    items = await move(site, write(source, {file: f"a: [{ROUTER}\n" * 40}))
    assert file in {name for _, name in having(items, "left")}
    assert {("skill", "plants"), ("setting", "telegram")} <= having(items, "added")


async def test_with_several_users_nobody_is_owner_until_the_config_says_so(site, source):
    write(source, {"platforms/pairing/telegram-approved.json": {"22": {"user_name": ""}}})
    with closing(open_state(source)) as db:
        add_session(db, "c", "A member's secret", **dm("22"))
    done = await site.cli("import", "hermes", "--yes", "--json")
    assert "Nobody is the owner on telegram" in json.loads(done.out)["next"][1]
    assert set(load_config(site.config_file).settings.telegram.roles.values()) == {"member"}
    assert rows(site, "SELECT DISTINCT conversation FROM imported") == [("hermes:a",)]
    text = site.config_file.read_text()
    site.config_file.write_text(text.replace("owner_ids = []", "owner_ids = [11]"))
    await move(site, source)
    assert len(rows(site, "SELECT * FROM imported")) == 4
    assert not rows(site, "SELECT * FROM imported WHERE text LIKE '%member%'")


async def test_another_folder_is_refused(site, home):
    done = await site.cli("import", "hermes", home)
    assert done.code == 1 and "is not a folder of Hermes Agent" in done.err


def add(config, settings):
    known = Redactor(secrets_in(list(settings.values())))
    steps = list(ConfigFile(config, "peer", known).steps(settings))
    for step in steps:
        step.do and step.do()
    return steps


@pytest.mark.parametrize(
    "text",
    [
        "# Mine.\n[daemon] # Too.\nlog_level = 'error'\n\n[mcp.old]\ncommand = 'x'\n[provider]\n",
        "# Mine.\ndaemon.log_level = 'error'\nmcp = { old = { command = 'x' } } # Too.\n",
    ],
)
def test_a_config_keeps_its_comments_and_its_trust(home, text):
    write(home, {"config.toml": text})
    trust.record(home / "config.toml", text)
    settings = {
        ("daemon", "timezone"): "Asia/Tokyo",
        ("mcp", "new one"): {"command": "y", "env": {"MODE": "fast"}},
        ("provider",): {"preset": "ollama", "fallbacks": [{"preset": "ollama"}]},
    }
    add(load_config(), settings)
    config = load_config()
    assert config.needs_trust and len(config.servers) == 2
    assert (config.settings.daemon.timezone, set(config.settings.mcp)) == (
        "Asia/Tokyo",
        {"old", "new one"},
    )
    assert all(comment in config.path.read_text() for comment in ("# Mine.", "# Too."))


def test_an_edit_by_somebody_else_does_not_become_trusted(home):
    write(home, {"config.toml": ""})
    trust.record(home / "config.toml", "")
    config = load_config()
    write(home, {"config.toml": "[sandbox]\nbackend = 'none'"})
    with pytest.raises(trust.Untrusted):
        add(config, {("daemon", "timezone"): "Asia/Tokyo"})


def test_a_setting_that_would_break_the_config_is_left():
    settings = {
        ("daemon", "timezone"): "Mars/Olympus",
        ("mcp", "a"): {"command": "x", "args": ["${NOT_SET_ANYWHERE}"]},
        ("mcp", "b"): {"command": "x"},
    }
    steps = add(load_config(), settings)
    assert [step.status for step in steps] == ["left", "left", "new"]
    assert "NOT_SET_ANYWHERE" in steps[1].detail
    assert tomli.loads(user_config_path().read_text()) == {"mcp": {"b": {"command": "x"}}}
    assert stat.S_IMODE(user_config_path().stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("server", "secret"),
    [
        ({"command": "x", "args": ["--api-key", "hunter's two"]}, "hunter"),
        ({"command": "x", "args": ["--password=opensesame"]}, "opensesame"),
        ({"command": "x", "args": ["--header", "X-Api-Key: opensesame"]}, "opensesame"),
        ({"command": "x", "args": ["postgres://me:opensesame@db/all"]}, "opensesame"),
        ({"url": "https://example.test/s/a1B2c3D4e5F6g7H8i9J0k1/mcp"}, "a1B2c3D4"),
    ],
)
def test_a_secret_in_an_argument_or_address_is_kept_as_one(server, secret):
    (step,) = add(load_config(), {("mcp", "a"): server})
    assert secret not in step.detail + user_config_path().read_text()
    kept = load_config().settings.mcp["a"]
    assert (list(kept.args), kept.url) == (server.get("args", []), server.get("url"))


def test_an_ordinary_command_is_shown_whole():
    args = ["-y", "@modelcontextprotocol/server-filesystem@2025.8.21", "--key-file", "/etc/key"]
    args += ["--model", "Qwen3-235B-A22B-Instruct-2507-FP8"]
    (step,) = add(load_config(), {("mcp", "a"): {"command": "npx", "args": args}})
    assert step.detail.endswith(" ".join(["npx", *args])) and not own_credentials().exists()


async def test_a_secret_inside_an_argument_or_url_is_known_to_the_daemon(site, source, monkeypatch):
    monkeypatch.setenv("OUTSIDE", "from-the-shell")
    secrets = ("zz81hd72hs9dk20dl1", "pw72hs9dk2", "qq81hd72hs9dk20dl1")
    args = [f"--token={secrets[0]}", f"postgres://me:{secrets[1]}@db/x", "--key=${OUTSIDE}"]
    url = f"https://example.test/mcp?apikey={secrets[2]}&as="
    servers = {"db": {"command": "db", "args": args}, "web": {"url": url + "${OUTSIDE}"}}
    write(source, {"config.yaml": {"mcp_servers": servers}})
    done = await site.cli("import", "hermes", "--yes")
    assert "these MCP servers are in use: db, web" in done.out
    text, config = site.config_file.read_text(), load_config(site.config_file)
    assert "https://example.test/mcp?apikey=${HERMES_MCP_WEB_URL}&as=${OUTSIDE}" in text
    assert list(config.settings.mcp["db"].args) == [*args[:2], "--key=from-the-shell"]
    assert str(config.settings.mcp["web"].url) == url + "from-the-shell"
    for secret in secrets:
        assert secret not in text + done.out
        assert Redactor(config.secrets).known(f"Refused {secret}.") == "Refused [redacted]."
    assert "from-the-shell" not in config.secrets


async def test_secrets_that_no_setting_holds_are_taken_out_but_code_and_ids_stay(site, source):
    old, password = "ghp_" + "aB3dE5gH7jK9" * 3, "Tr0ub4dor-9x"
    harmless = "Use key=len in sorted(rows, key=len) since 9fceb02d0ae598e95dc970b74767f19372d61af8"
    text = f"Forge: {old} and the wifi password is {password}"
    jobs, notes = {"jobs": [job("digest", prompt=text)]}, f"{text}\n§\n{harmless}"
    write(source, {"SOUL.md": text, "memories/MEMORY.md": notes, "cron/jobs.json": jobs})
    with closing(open_state(source)) as db:
        add_session(db, "c", text, harmless)
    done = await site.cli("import", "hermes", "--yes")
    stored = str([rows(site, f"SELECT * FROM {t}") for t in ("facts", "schedules", "imported")])
    assert harmless in done.out and stored.count(harmless) == 2
    assert stored.count("Forge: [redacted]") >= 3
    everything = done.out + stored + (site.state / "persona.md").read_text()
    assert old not in everything and password not in everything


async def test_a_damaged_config_lets_nobody_in_and_its_keys_stay_hidden(site, source):
    config = 'telegram:\n  allow_admin_from: [22]\nmodel:\n\tapi_key: "opensesame"\n'
    write(source, {"config.yaml": config, "memories/MEMORY.md": "Log in with opensesame"})
    items = await move(site, source)
    assert "at line 4" in items["file", "config.yaml"]["detail"]
    assert ("setting", "channels") in having(items, "left")
    assert {("skill", "plants"), ("fact", "notes: Log in with [redacted]")} <= having(
        items, "added"
    )
    assert not load_config(site.config_file).settings.telegram.roles
    assert "opensesame" not in str(items)


async def test_a_damaged_openclaw_config_keeps_its_keys_hidden(site, home):
    files = {"openclaw.json": '{"apiKey": "opensesame", ]', "workspace/MEMORY.md": "Say opensesame"}
    write(home / ".openclaw", files)
    done = await site.cli("import", "openclaw", home / ".openclaw", "--dry-run")
    assert "Say [redacted]" in done.out and "opensesame" not in done.out + done.err


async def test_a_plan_that_is_piped_holds_no_terminal_escapes(site, source):
    write(source, {"SOUL.md": "Be \x1b[2J brief", "memories/MEMORY.md": "Up \x1b[9A and over"})
    done = await site.cli("import", "hermes", "--dry-run")
    assert "brief" in done.out and "and over" in done.out and "\x1b" not in done.out
