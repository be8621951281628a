"""What is read from each of Hermes Agent's files."""

import hashlib
import json
from contextlib import closing

import pytest
from pydantic import SecretStr

from aidaemon.features.moving import hermes
from tests.features.moving.folders import BOT, add_session, dm, open_state, skill, write

KEY = SecretStr("k-0123456789")


@pytest.fixture
def read(home):
    def read(config=None, env="", **files):
        return hermes.read(write(home, {"config.yaml": config or {}, ".env": env, **files}))

    return read


def left(found):
    return {one.name: one.why for one in found.left}


def test_the_folder_is_the_one_that_hermes_would_use(home, monkeypatch):
    monkeypatch.delenv("HERMES_HOME", raising=False)
    assert hermes.default_folder() == home / ".hermes"
    root = write(home / "data", {"active_profile": "work\n", "profiles/work/SOUL.md": ""})
    monkeypatch.setenv("HERMES_HOME", str(root))
    assert hermes.default_folder() == root / "profiles/work"
    assert "profiles/work" in left(hermes.read(write(root, {"SOUL.md": ""})))


@pytest.mark.parametrize(
    ("config", "variable", "wanted"),
    [
        ({"model": "a/b"}, "OPENROUTER_API_KEY", {"preset": "openrouter", "model": "a/b"}),
        (
            {"model": {"provider": "anthropic", "default": "anthropic/claude-x-4.6"}},
            "ANTHROPIC_API_KEY",
            {"preset": "anthropic", "model": "claude-x-4-6"},
        ),
        (
            {"model": {"provider": "gemini", "model": "g", "base_url": "https://openrouter.ai/v1"}},
            "GOOGLE_API_KEY",
            {"preset": "gemini", "model": "g"},
        ),
        (
            {"model": {"provider": "minimax", "default": "m"}},
            "MINIMAX_API_KEY",
            {"base_url": "https://api.minimax.io/anthropic", "api": "anthropic", "model": "m"},
        ),
        (
            {
                "model": {"provider": "custom:my-box", "default": "m"},
                "custom_providers": [{"name": "My Box", "base_url": "http://b/v1", "key_env": "B"}],
            },
            "B",
            {"base_url": "http://b/v1", "model": "m"},
        ),
    ],
)
def test_providers(read, config, variable, wanted):
    provider = read(config, f"{variable}={KEY.get_secret_value()}").settings["provider",]
    assert provider.pop("api_key") == KEY
    assert {"model": provider.pop("models")["primary"], **provider} == wanted


def test_a_vendors_key_goes_to_no_other_server_and_a_sign_in_is_left(read):
    config = {
        "model": {"provider": "custom", "default": "m", "base_url": "http://box/v1"},
        "fallback_providers": [{"provider": name, "model": "f"} for name in ("nous", "deepseek")],
    }
    pool = {"deepseek": [{"auth_type": "api_key", "access_token": KEY.get_secret_value()}]}
    auth = {"credential_pool": pool, "providers": {"nous": {"refresh_token": "refreshing"}}}
    found = read(config, "OPENAI_API_KEY=not-for-the-box", **{"auth.json": auth})
    assert found.settings["provider",] == {
        "base_url": "http://box/v1",
        "models": {"primary": "m"},
        "fallbacks": [{"preset": "deepseek", "api_key": KEY, "models": {"primary": "f"}}],
    }
    assert {"provider nous", "OPENAI_API_KEY"} <= set(left(found))
    assert "refreshing" in found.secrets


@pytest.mark.parametrize(
    ("env", "section", "users", "owners"),
    [
        ("TELEGRAM_ALLOWED_USERS=1", {}, ["1"], ["1"]),
        ("TELEGRAM_ALLOWED_USERS=1, 2", {}, ["1", "2"], []),
        ("TELEGRAM_ALLOWED_USERS=1,2", {"allow_admin_from": [2, 3]}, ["1", "2"], ["2"]),
        ("TELEGRAM_ALLOWED_USERS=1", {"allow_admin_from": [2]}, [], []),
        ("TELEGRAM_ALLOWED_USERS=1,@someone", {}, [], []),
        ("TELEGRAM_ALLOWED_USERS=1,2", {"allow_from": [2, 3]}, ["2"], ["2"]),
        ("", {"extra": {"allow_from": [3]}}, ["3"], ["3"]),
        ("GATEWAY_ALLOWED_USERS=1,U012AB", {}, ["1"], ["1"]),
        ("TELEGRAM_GROUP_ALLOWED_USERS=1", {}, [], []),
    ],
)
def test_nobody_gets_more_than_they_had(read, env, section, users, owners):
    found = read({"platforms": {"telegram": section}}, f"TELEGRAM_BOT_TOKEN={BOT}\n{env}")
    telegram = found.settings["telegram",]
    assert (telegram["allowed_user_ids"], telegram["owner_ids"]) == (users, owners)
    assert found.owners - {"slack:U012AB"} == {f"telegram:{user}" for user in owners}


@pytest.mark.parametrize("env", ["GATEWAY_ALLOW_ALL_USERS=true", "TELEGRAM_ALLOWED_USERS=*"])
def test_allow_all_does_not_come(read, env):
    found = read(env=f"TELEGRAM_BOT_TOKEN={BOT}\n{env}")
    assert found.settings["telegram",]["allowed_user_ids"] == []
    assert "telegram: allow all" in left(found)


def test_channels_and_servers_that_cannot_come(read):
    servers = {
        "off": {"command": "x", "enabled": False},
        "oauth": {"url": "https://example.test", "auth": "oauth"},
        "sse": {"url": "https://example.test", "transport": "sse"},
        "odd": "text",
        "fine": {"url": "https://example.test", "timeout": 30},
    }
    env = f"TELEGRAM_BOT_TOKEN={BOT}\nDISCORD_BOT_TOKEN=d\nMATRIX_ACCESS_TOKEN=m\n"
    env += "SLACK_BOT_TOKEN=xoxb-1\nSLACK_APP_TOKEN=xapp-1"
    config = {"telegram": {"enabled": False}, "mcp_servers": servers, "tts": {"provider": "edge"}}
    found = read(config, env, **{"platforms/matrix/store/crypto.db": ""})
    assert set(found.settings) == {("slack",), ("mcp", "fine")}
    assert set(left(found)) == {
        "telegram",
        "discord",
        "matrix",
        "off",
        "oauth",
        "sse",
        "odd",
        "tts",
    }


def test_skills_but_not_those_that_are_off_archived_or_its_own(read, home):
    digest = hashlib.md5(b"SKILL.md" + skill("stock").encode()).hexdigest()
    places = ["a/b/deep", "a/b/deep/references/old", ".archive/gone", "off", "stock", "changed"]
    files = {f"skills/{place}/SKILL.md": skill(place.split("/")[-1]) for place in places}
    files |= {"skills/.bundled_manifest": f"stock:{digest}\nchanged:{digest}\n"}
    write(home, files | {"more/shared/SKILL.md": skill("shared")})
    (home / "skills/a/loop").symlink_to(home / "skills")
    found = read({"skills": {"disabled": ["off"], "external_dirs": ["~/more"]}})
    assert [folder.name for folder in found.skills] == ["deep", "changed", "shared"]
    assert set(left(found)) == {"off", "stock"}


def said(found):
    return [one for source in found.history for one in source if one.text]


def test_only_the_owners_private_chats_come(read, home):
    with closing(open_state(home)) as db:
        add_session(db, "a", "terminal")
        add_session(db, "b", "mine", **dm("1"))
        add_session(db, "c", "mine, continued", source="telegram", parent_session_id="b")
        add_session(db, "d", "mine elsewhere", **dm("7", "discord"))
        add_session(db, "e", "no", **dm("2"))
        add_session(db, "f", "no", source="telegram", parent_session_id="e")
        add_session(db, "g", "no", **dm("1") | {"chat_type": "group"})
        add_session(db, "h", "no", **dm("1") | {"chat_type": None})
        add_session(db, "i", "no", **dm("U1", "slack") | {"chat_id": "G1"})
        add_session(db, "j", "no", source="api_server")
        add_session(db, "k", "no", source="cron")
        add_session(db, "l", "no", model_config='{"_delegate_from": "a"}', parent_session_id="a")
    env = "TELEGRAM_ALLOWED_USERS=1\nSLACK_ALLOWED_USERS=U1\n"
    found = read(env=f"{env}DISCORD_BOT_TOKEN=d\nDISCORD_ALLOWED_USERS=7")
    assert [(one.conversation[7:], one.text) for one in said(found)] == [
        *(("a", "terminal"), ("b", "mine"), ("b", "mine, continued"), ("d", "mine elsewhere"))
    ]
    assert sum(int(one.name[0]) for one in found.left if one.kind == "history") == 8


def test_only_what_was_said_comes_and_once(read, home):
    old = {"active": 0, "compacted": 1}
    parts = [{"type": "text", "text": "See this"}, {"type": "image_url", "image_url": {}}]
    messages = [
        {"content": "Look it up", **old},
        {"role": "tool", "content": "A page", **old},
        {"role": "assistant", "content": "It says so", **old},
        {"role": "user", "content": "Look it up"},
        {"role": "user", "content": "[CONTEXT COMPACTION] A summary"},
        {"role": "user", "content": "Taken back", "active": 0},
        {"role": "user", "content": "\0json:" + json.dumps(parts)},
        {"role": "user", "content": "[IMPORTANT: x] Text, and the skill invocation: Water them"},
        {"role": "user", "content": "[System note: x]\n\nGo on"},
    ]
    with closing(open_state(home)) as db:
        add_session(db, "a", *messages)
        add_session(db, "broken", "\0json:{")
        db.execute("UPDATE schema_version SET version = 99")
    found = read()
    assert [(one.text, one.mark) for one in said(found)] == [
        *(("Look it up", ""), ("It says so", "outside"), ("See this", "")),
        *(("Water them", ""), ("Go on", "")),
    ]
    assert "newer format" in left(found)["state.db"] and "session broken" in left(found)
