import re
from pathlib import Path

import pytest
import tomli

from aidaemon.config import trust
from aidaemon.config.load import known_keys, user_config_path
from aidaemon.config.presets import PRESETS
from aidaemon.core.errors import ConfigError
from aidaemon.settings import load_config, schema

ROOT = Path(__file__).parents[2]
EXAMPLE = (ROOT / "config.toml.example").read_text()
SECRET = "hunter2hunter2"
CUSTOM = '[provider]\nbase_url = "http://127.0.0.1:9/v1"\nmodels.primary = "m"\n'


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(text, **environment):
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        file = tmp_path / "my.toml"
        file.write_bytes(text.encode() if isinstance(text, str) else text)
        return load_config(file)

    return load


def test_no_file_is_needed(home):
    config = load_config()
    assert (config.path, config.warnings, config.servers[0].name) == (None, (), "embedded")
    assert config.state_dir.is_relative_to(home)
    assert config.library_dir == config.state_dir / "skills"


def test_each_place_outranks_the_one_before(home, monkeypatch):
    user_config_path().parent.mkdir(parents=True)
    for file in (user_config_path(), home / "config.toml"):
        file.touch()
        trust.record(file, "")
        assert load_config().path == file
    (home / "env.toml").touch()
    (home / "flag.toml").touch()
    monkeypatch.setenv("AIDAEMON_CONFIG", "~/env.toml")
    assert load_config().path == home / "env.toml"
    assert load_config("flag.toml").path == home / "flag.toml"


@pytest.mark.parametrize("name", ["missing.toml", ".", "~no-such-user/config.toml"])
def test_a_named_file_must_be_readable(name):
    with pytest.raises(ConfigError, match="Check the path"):
        load_config(name)


@pytest.mark.parametrize(
    ("written", "meant"),
    [("state", "state"), ("~/s", "home/s"), ("${PLACE}/s", "elsewhere/s"), ("", "systemd")],
)
def test_paths(load, tmp_path, written, meant):
    config = load(
        f'daemon.state_dir = "{written}"',
        PLACE=str(tmp_path / "elsewhere"),
        STATE_DIRECTORY=f"{tmp_path}/systemd:/second",
    )
    assert config.state_dir == tmp_path / meant


@pytest.mark.parametrize(
    "key", ["skills.dir", "embedded.model_path", "provider.base_url", "daemon.timezone"]
)
def test_an_empty_value_means_the_default(load, key):
    assert load(f'{key} = "${{EMPTY}}"', EMPTY=" ").settings == load("").settings


def test_a_choice_may_be_written_in_any_case(load):
    text = """
    daemon = { log_level = "warning", timezone = "europe/paris" }
    provider = { preset = "ollama", api = "chat", reasoning_effort = "low", models.primary = "1" }
    embedded = { speech_model = "tiny", speech_language = "fr" }
    skills = { embeddings = "off", scripts = "allow", promotion = { mode = "review" } }
    sandbox = { backend = "landlock" }
    search = { backend = "brave", api_key = "12345678" }
    mcp.one = { command = "./1", approval = "writes" }
    projects.one = { path = ".", scripts = "ask", members = ["slack:U1"] }
    """
    loud = load(re.sub('".*?"', lambda value: value[0].upper(), text)).settings
    assert loud == load(text).settings
    assert (loud.daemon.log_level, loud.daemon.timezone) == ("warning", "Europe/Paris")
    assert loud.projects["one"].members == ("slack:U1",)


def test_a_variable_can_hold_a_number(load):
    assert load('http.port = "${PORT}"', PORT="81").settings.http.port == 81


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_saved_on_windows(load, encoding):
    assert load('[skills]\r\ndir = "café"\r\n'.encode(encoding)).library_dir.name == "café"


@pytest.mark.parametrize(
    ("text", "unknown", "nearest"),
    [
        ("[skills]\nenabeld = false", "skills.enabeld", "skills.enabled"),
        ("port = 1", "port", "http.port"),
        ("[Skills]", "Skills", "skills"),
        ('provider.model = "m"', "provider.model", "provider.models"),
        (
            '[[provider.fallbacks]]\npreset = "ollama"\nretrys = 1',
            "provider.fallbacks[1].retrys",
            "provider.fallbacks.retries",
        ),
    ],
)
def test_an_unknown_key_warns_and_names_the_nearest(load, text, unknown, nearest):
    config = load(text)
    warning = f"{config.path}: unknown key {unknown} is ignored. Did you mean {nearest}?"
    assert config.warnings == (warning,)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("http.port = 70000", "http.port .* 65535"),
        ('http.port = "eighty"', "http.port .* integer"),
        ("provider.daily_token_limit = true", "daily_token_limit .* number"),
        ('skills.enabled = "maybe"', "skills.enabled .* true or false"),
        ("skills.confirm_timeout_secs = nan", "confirm_timeout_secs .* finite"),
        ("skills.dir = 3", "skills.dir .* quotes"),
        ("skills = true", r"skills .* \[brackets\]"),
        ('daemon.timezone = "Paris"', "daemon.timezone .* IANA"),
        ('provider.preset = "opnai"', "provider.preset .* Did you mean openai"),
        ('provider.preset = "groq"', "needs a key. Set GROQ_API_KEY"),
        ('provider.base_url = "localhost:8000"', "base_url .* full address"),
        ('provider.base_url = "http://127.0.0.1"', "provider.models.primary is missing"),
        ('[provider]\napi_key = "k"\nbaseurl = "x"', "(?s)Add preset.*mean provider.base_url"),
        ('[provider.fallbacks]\npreset = "ollama"', "provider.fallbacks .*double brackets"),
        ("[[provider.fallbacks]]", r"fallbacks\[1\] names no server"),
        ('http.token = "${UNSET_HERE}"', "http.token uses .*UNSET_HERE.* not set"),
        ("```toml\n[http]\n```", "line 1: .* backticks"),
        ("[http]\nhost = “a”", "line 2: .* curly"),
        ("[http]\nport\xa0= 1", "line 2: .* no-break"),
        ('[skills]\ndir = "C:\\Users"', "line 2: .* single quotes"),
        ("[http]\nport = 1\nport = 2", "line 3: .* once"),
        (b"\x89PNG\0\0\1\2", "binary"),
        pytest.param("#" * 1_000_001, "over 1 MB", id="huge"),
    ],
)
def test_a_wrong_value_names_file_key_and_fix(load, text, message):
    with pytest.raises(ConfigError, match=message) as error:
        load(text)
    assert "my.toml: " in str(error.value)


@pytest.mark.parametrize(
    "text",
    [
        f"provider.api_key = {SECRET}",
        f'provider.api_key = "{SECRET}',
        f'provider.api_key = "{SECRET}"',
        f'provider.api_key = ["{SECRET}"]',
        f'provider.preset = "{SECRET}"',
        f'provider.base_url = "https://me:{SECRET}/v1"',
        f'http.token = "{SECRET}é"',
    ],
)
def test_errors_never_quote_a_secret(load, text):
    with pytest.raises(ConfigError) as error:
        load(text)
    assert SECRET not in str(error.value)


def test_secrets_are_listed_for_redaction_and_kept_out_of_repr(load):
    config = load(f'http.token = "{SECRET}1"', GROQ_API_KEY=f" {SECRET}2\n")
    assert set(filter(None, config.secrets)) == {f"{SECRET}1", f"{SECRET}2"}
    assert SECRET not in repr(config)


@pytest.mark.parametrize(
    ("name", "variable"), [(name, v) for name, p in PRESETS.items() for v in p.key_variables]
)
def test_a_key_in_the_environment_picks_its_preset(load, name, variable):
    (server,) = load("", **{variable: SECRET}).servers
    assert (server.name, server.base_url, server.api_key) == (name, PRESETS[name].base_url, SECRET)


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        (CUSTOM, [""]),
        ('provider.preset = "ollama"', [""]),
        ('provider.preset = "Groq"', ["groq"]),
        ('[provider]\npreset = "groq"\napi_key = "mine"', ["mine"]),
        (CUSTOM + '[[provider.fallbacks]]\npreset = "openai"', ["", "openai"]),
        ('embedded.model_path = "m.gguf"', [""]),
    ],
)
def test_a_key_from_the_environment_goes_only_to_its_own_preset(load, text, keys):
    config = load(text, OPENAI_API_KEY="openai", GROQ_API_KEY="groq")
    assert [server.api_key for server in config.servers] == keys


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("box", "http://box:11434/v1"),
        ("box:99", "http://box:99/v1"),
        (":99", "http://127.0.0.1:99/v1"),
        ("[::1]", "http://[::1]:11434/v1"),
        ("https://box/", "https://box/v1"),
    ],
)
def test_ollama_host(load, host, url):
    assert load("", OLLAMA_HOST=host).servers[0].base_url == url


@pytest.mark.parametrize("host", ["http://[", "box:port"])
def test_a_wrong_address_in_the_environment_names_its_variable(load, host):
    with pytest.raises(ConfigError, match="OLLAMA_HOST"):
        load("", OLLAMA_HOST=host)


@pytest.mark.parametrize(
    ("text", "address", "api", "unsure"),
    [
        ("", "", "responses", False),
        ("", "https://eu.api.openai.com/v1", "responses", False),
        ("", "http://box/v1", "chat", False),
        ('api = "responses"', "http://box/v1", "responses", False),
        ('preset = "ollama"\nbase_url = "http://box/v1"', "", "ollama", False),
        ('api = "chat"', "", "chat", False),
        ('preset = "openai"\nbase_url = "http://box/v1"', "", "responses", True),
        ('preset = "anthropic"', "http://box/v1", "anthropic", False),
        ('preset = "anthropic"\nbase_url = "http://box"', "", "anthropic", True),
        ('preset = "anthropic"\nbase_url = "http://box/v1/chat/completions"', "", "chat", False),
    ],
)
def test_which_api_a_preset_is_called_by(load, text, address, api, unsure):
    keys = {"OPENAI_API_KEY": "one", "ANTHROPIC_API_KEY": "two"}
    (server,) = load(f"[provider]\n{text}", OPENAI_BASE_URL=address, **keys).servers
    assert (server.api, server.may_be_chat_only) == (api, unsure)


def test_a_pasted_endpoint_and_the_default_fast_model(load):
    (server,) = load(CUSTOM.replace("/v1", "/v1/chat/completions/")).servers
    assert (server.base_url, server.fast) == ("http://127.0.0.1:9/v1", "m")


def test_the_example_works_unchanged(load):
    config = load(EXAMPLE)
    assert (config.settings, config.warnings) == (load("").settings, ())


def dotted(table, prefix=""):
    for key, value in table.items():
        yield prefix + key
        if isinstance(value, dict):
            yield from dotted(value, f"{prefix}{key}.")


def test_the_example_and_the_manual_hold_every_key(load):
    text = re.sub("(?m)^# ", "", EXAMPLE)
    config = load(text, **{name: name for name in re.findall(r"\$\{(\w+)\}", text)})
    assert ([server.name for server in config.servers], config.warnings) == (
        ["openrouter", "ollama"],
        (),
    )
    # A fallback takes the provider's keys, so they are described once.
    keys = {key.replace("fallbacks.", "") for key in known_keys(schema())}
    named = "|".join({key.partition(".")[0] for key in keys if ".NAME." in key})
    shown = {re.sub(rf"^({named})\.[^.]+", r"\1.NAME", key) for key in dotted(tomli.loads(text))}
    assert keys - shown == set()
    manual = (ROOT / "docs" / "configuration.md").read_text()
    values = {key for key in keys if not any(other.startswith(f"{key}.") for other in keys)}
    assert set(re.findall(r"(?m)^\| `(\w+\.[\w.]+)`", manual)) == values
