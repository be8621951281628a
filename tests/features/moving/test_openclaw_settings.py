import os

import pytest

from aidaemon.core.errors import InvalidInput
from aidaemon.features.moving.openclaw import default_folder, read
from tests.features.moving.openclaw_folder import AGENT_DB, STATE_DB, TOKEN, Folder


@pytest.fixture
def claw(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith("OPENCLAW_") or name.endswith(("_API_KEY", "_TOKEN")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    return Folder(tmp_path)


def model(primary, *fallbacks, **defaults):
    return {"defaults": {"model": {"primary": primary, "fallbacks": fallbacks}, **defaults}}


def test_the_default_folder_follows_the_variables(claw, tmp_path, monkeypatch):
    assert default_folder() == claw.path
    monkeypatch.setenv("OPENCLAW_HOME", "~/service")
    monkeypatch.setenv("OPENCLAW_PROFILE", "work")
    assert default_folder() == tmp_path / "service/.openclaw-work"
    monkeypatch.setenv("OPENCLAW_STATE_DIR", "~/state")
    assert default_folder() == tmp_path / "service/state"


def test_another_folder_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match="not an OpenClaw folder"):
        read(tmp_path)


def test_json5_includes_and_variables(claw):
    claw.write(
        "openclaw.json",
        """{ // A comment.
          env: {vars: {ROOT: '/lost', PORT: '9'}},
          mcp: {servers: {$include: ['a.json5', 'more/b.json5'], notes: {command: 'mine',}}},
        }""",
    )
    claw.write("a.json5", "{notes: {command: 'theirs', args: ['${ROOT}:${PORT}']}}")
    claw.write("more/b.json5", "{notes: {$include: 'c.json5'}}")
    claw.write("more/c.json5", "{args: ['${ELSEWHERE}'], env: {NOTES_KEY: '${KEY}'}}")
    claw.write(".env", "ROOT=/srv\nKEY=notes-key-0001\n")
    found = claw.read()
    assert found.values["mcp.notes"] == {
        "command": "mine",
        "args": ["/srv:9", "${ELSEWHERE}"],
        "env": {"NOTES_KEY": "secret:notes-key-0001"},
    }
    assert "notes-key-0001" in found.secrets


@pytest.mark.parametrize(
    "text", ["{token: 'hush-0001", "[]", "{$include: 'openclaw.json'}", "{$include: '../out.json'}"]
)
def test_a_bad_config_is_listed_and_the_rest_comes(claw, text):
    claw.write("openclaw.json", text)
    claw.write("../out.json", {})
    claw.write("workspace/MEMORY.md", "- The shed is green.")
    found = claw.read()
    assert "hush" not in found.why["openclaw.json"]
    assert [fact.text for fact in found.facts] == ["The shed is green."]


def test_sections_of_the_wrong_shape_stop_nothing_else(claw):
    wrong = dict.fromkeys(("agents", "channels", "skills", "models", "cron", "env", "session"), 7)
    claw.config(**wrong, mcp={"servers": {"bad": 7, "good": {"command": "x"}}})
    claw.write(STATE_DB, "no database")
    found = claw.read()
    assert list(found.values) == ["mcp.good"]
    assert {"bad", "openclaw.sqlite", "channels"} <= set(found.why)


def test_models_come_with_their_keys_from_every_store(claw):
    own = {"baseUrl": "http://127.0.0.1:9/", "api": "anthropic-messages", "apiKey": "own-key-0001"}
    claw.config(
        agents=model(
            "big",
            "openrouter/x/y",
            "google/gemini-x",
            "groq/z",
            "own/m",
            models={"anthropic/claude-x": {"alias": "Big"}},
        ),
        models={"providers": {"own": own | {"models": [{"id": "m", "contextWindow": 9000}]}}},
    )

    def profiles(provider):
        return {"profiles": {provider: {"type": "api_key", "provider": provider, "key": provider}}}

    store = profiles("anthropic")
    claw.insert(STATE_DB, "config_machine_state", state_key="authProfiles.store", value_json=store)
    claw.insert(AGENT_DB, "auth_profile_store", store_json=profiles("openrouter"))
    claw.write("agents/main/agent/auth-profiles.json", profiles("google"))
    claw.write(".env", "GROQ_API_KEY=groq")
    assert claw.read().values["provider"] == {
        "preset": "anthropic",
        "api_key": "secret:anthropic",
        "models": {"primary": "claude-x"},
        "fallbacks": [
            {"preset": "openrouter", "api_key": "secret:openrouter", "models": {"primary": "x/y"}},
            {"preset": "gemini", "api_key": "secret:google", "models": {"primary": "gemini-x"}},
            {"preset": "groq", "api_key": "secret:groq", "models": {"primary": "z"}},
            {
                "api": "anthropic",
                "base_url": "http://127.0.0.1:9/v1",
                "api_key": "secret:own-key-0001",
                "context_tokens": 9000,
                "models": {"primary": "m"},
            },
        ],
    }


def test_a_login_stays_behind_and_is_hidden(claw):
    claw.config(agents=model("openai/gpt-x", "unheard/of", "ollama/small"))
    login = {"type": "oauth", "provider": "openai", "access": "access-0001", "refresh": "r-0002"}
    claw.write("agents/main/agent/auth-profiles.json", {"profiles": {"openai:me": login}})
    found = claw.read()
    assert found.values["provider"] == {"preset": "ollama", "models": {"primary": "small"}}
    assert "login" in found.why["model openai/gpt-x"]
    assert "base_url" in found.why["model unheard/of"]
    assert {"access-0001", "r-0002"} <= set(found.secrets)


@pytest.mark.parametrize(
    ("given", "value"),
    [
        ("$KNOWN", "from-dotenv"),
        ({"source": "env", "id": "UNKNOWN"}, "${UNKNOWN}"),
        ({"source": "file", "provider": "keys", "id": "/a~1b/token"}, "from-file"),
        ({"source": "store", "id": "BOT"}, "from-store"),
    ],
)
def test_secret_references(claw, given, value):
    keys = {"source": "file", "path": "~/.openclaw/keys.json"}
    claw.config(channels={"telegram": {"botToken": given}}, secrets={"providers": {"keys": keys}})
    claw.write(".env", "KNOWN=from-dotenv")
    claw.write("keys.json", {"a/b": {"token": "from-file"}})
    row = {"scope_kind": "team", "name": "BOT", "kind": "secret", "deleted_at_ms": None}
    claw.insert(STATE_DB, "secret_store_entries", **row, value="from-store")
    assert claw.read().values["telegram"]["bot_token"] == f"secret:{value}"


def test_a_command_is_never_run_for_a_secret(claw):
    script = claw.write("vault", f"#!/bin/sh\ntouch {claw.path}/ran\n")
    script.chmod(0o755)
    claw.config(
        channels={"telegram": {"botToken": {"source": "exec", "provider": "v", "id": "bot"}}},
        secrets={"providers": {"v": {"source": "exec", "command": str(script)}}},
    )
    found = claw.read()
    assert "command" in found.why["telegram"]
    assert not found.values
    assert not (claw.path / "ran").exists()


@pytest.mark.parametrize(
    ("users", "owners", "keys", "allowed", "owning"),
    [
        (["tg:1"], ["telegram:1"], {}, ["1", "2"], ["1"]),
        ([1], [], {}, ["1", "2"], []),
        ([1], [], {"dmPolicy": "allowlist"}, ["1"], ["1"]),
        ([1], ["discord:1"], {"dmPolicy": "allowlist"}, [], []),
        ([1, "@name"], [], {"dmPolicy": "allowlist"}, [], []),
        ([1], ["1"], {"dmPolicy": "disabled"}, [], []),
        (["*"], ["telegram:7"], {"dmPolicy": "open"}, ["7"], ["7"]),
        (["*", 1], [], {"dmPolicy": "open"}, [], []),
        ([1], ["1", "9"], {"groupAllowFrom": [3]}, ["1", "2"], ["1"]),
    ],
)
def test_nobody_gains_access_or_rank(claw, users, owners, keys, allowed, owning):
    claw.telegram(*users, owners=owners, **keys)
    for account, user in (("default", "2"), ("other", "8")):
        row = {"channel_key": "telegram", "account_id": account, "entry": user}
        claw.insert(STATE_DB, "channel_pairing_allow_entries", **row)
    assert claw.read().values["telegram"] == {
        "bot_token": f"secret:{TOKEN}",
        "allowed_user_ids": allowed,
        "owner_ids": owning,
    }


def test_accounts_bindings_and_older_pairing_files(claw):
    accounts = {name: {"botToken": name} for name in ("shop", "home", "spare")}
    claw.config(
        channels={"telegram": {"allowFrom": ["accessGroup:us"], "accounts": accounts}},
        accessGroups={"us": {"type": "message.senders", "members": {"telegram": ["1", "3"]}}},
        agents={"list": [{"id": "clerk"}, {"id": "mine", "default": True}]},
        bindings=[
            {"agentId": "clerk", "match": {"channel": "telegram", "accountId": "shop"}},
            {
                "agentId": "clerk",
                "match": {"channel": "telegram", "accountId": "*", "peer": {"id": "3"}},
            },
        ],
    )
    claw.write("credentials/telegram-home-allowFrom.json", {"allowFrom": ["2"]})
    claw.write("credentials/telegram-allowFrom.json", {"allowFrom": ["4"]})
    found = claw.read()
    assert found.values["telegram"]["bot_token"] == "secret:home"
    assert found.values["telegram"]["allowed_user_ids"] == ["1", "2"]
    assert set(found.why) == {"telegram account shop", "telegram account spare", "agent clerk"}


def test_slack_matrix_and_other_channels(claw):
    matrix = {"homeserver": "https://example.org", "accessToken": "syt_0001"}
    matrix["dm"] = {"allowFrom": ["@me:example.org"]}
    slack = {"botToken": "xoxb-1", "allowFrom": ["user:u012ab"]}
    claw.write(".env", "SLACK_APP_TOKEN=xapp-1")
    claw.config(channels={"slack": slack, "matrix": matrix, "discord": {"token": "discord-0001"}})
    found = claw.read()
    assert found.values["slack"]["app_token"] == "secret:xapp-1"
    assert found.values["slack"]["owner_ids"] == ["U012AB"]
    assert found.values["matrix"]["owner_ids"] == ["@me:example.org"]
    assert list(found.why) == ["discord"]
    assert "discord-0001" in found.secrets

    claw.config(channels={"slack": slack | {"mode": "http"}, "matrix": matrix | {"encryption": 1}})
    assert list(claw.read().why) == ["slack", "matrix", "SLACK_APP_TOKEN"]


def test_mcp_servers(claw):
    remote = {"url": "https://example.org/mcp", "transport": "streamable-http"}
    left = {
        "sse": {"url": "https://example.org/sse"},
        "login": remote | {"auth": "oauth"},
        "narrowed": remote | {"toolFilter": {"exclude": ["delete"]}},
        "off": {"command": "x", "enabled": False},
        "placed": {"command": "./x", "cwd": "/srv"},
        "escaped": {"command": "sh", "args": ["$${HOME}"]},
    }
    good = remote | {"headers": {"Authorization": "Bearer abc"}, "requestTimeoutMs": 1500}
    claw.config(mcp={"servers": left | {"good": good}})
    found = claw.read()
    headers = {"Authorization": "secret:Bearer abc"}
    assert found.values == {
        "mcp.good": {"url": remote["url"], "headers": headers, "timeout_secs": 1.5}
    }
    assert list(found.why) == list(left)


def test_zone_search_and_plugins(claw):
    brave = {"config": {"webSearch": {"apiKey": "brave-0001"}}}
    claw.config(
        agents={"defaults": {"userTimezone": "Europe/Oslo"}},
        plugins={"entries": {"brave": brave, "voice-call": {"enabled": True}}},
    )
    found = claw.read()
    assert found.values == {
        "daemon.timezone": "Europe/Oslo",
        "search": {"backend": "brave", "api_key": "secret:brave-0001"},
    }
    assert list(found.why) == ["plugin voice-call"]
