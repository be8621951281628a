"""Finds and reads config.toml."""

import difflib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import cached_property
from pathlib import Path
from typing import Any, get_args, get_origin
from zoneinfo import ZoneInfo

import platformdirs
import tomli
from pydantic import BaseModel, SecretStr, ValidationError

from aidaemon.config import trust
from aidaemon.config.presets import PRESETS
from aidaemon.config.providers import Server, resolve_servers
from aidaemon.config.schema import Settings
from aidaemon.config.values import expand_home
from aidaemon.config.variables import credential_folders, variable
from aidaemon.core.encoding import decode_text
from aidaemon.core.errors import ConfigError, InvalidInput
from aidaemon.core.secrets import secret_values
from aidaemon.core.text import did_you_mean

MAX_CONFIG_BYTES = 1_000_000

_NAME = "config.toml"
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_Location = tuple[str | int, ...]


@dataclass(frozen=True)
class Config:
    path: Path | None
    settings: Settings
    servers: tuple[Server, ...]
    warnings: tuple[str, ...] = field(default=())
    # The names of those that it may depend on.
    variables: frozenset[str] = frozenset()
    # Nobody named the file: it lay in the current folder.
    needs_trust: bool = False
    # What it took from credential files, which is secret under whatever key it stands.
    credentials: tuple[str, ...] = field(default=(), repr=False)

    def read_again(self) -> "Config":
        if self.path and self.needs_trust:
            return _load_trusted(self.path, type(self.settings))
        return read_config(self.path, type(self.settings))

    @property
    def state_dir(self) -> Path:
        return self.settings.daemon.state_dir

    @property
    def library_dir(self) -> Path:
        return self.settings.skills.dir or self.state_dir / "skills"

    @property
    def persona_file(self) -> Path:
        return self.settings.daemon.persona or self.state_dir / "persona.md"

    @property
    def cache_dir(self) -> Path:
        from_systemd = os.environ.get("CACHE_DIRECTORY", "").split(":")[0]
        return Path(from_systemd) if from_systemd else platformdirs.user_cache_path("aidaemon")

    @cached_property
    def timezone(self) -> tzinfo:
        if name := self.settings.daemon.timezone:
            return ZoneInfo(name)
        import tzlocal

        return tzlocal.get_localzone()

    @property
    def secrets(self) -> list[str]:
        # A host's name, unlike a variable's, doesn't tell that its value is a secret.
        tokens = _secrets(tuple(self.settings.skills.registry_tokens.values()))
        keys = (key for server in self.servers for key in server.secrets)
        return [*_secrets(self.settings), *tokens, *keys, *self.credentials]


def read_config(path: str | os.PathLike[str] | None, schema: type[Settings]) -> Config:
    file = find_config(path)
    if file and file != user_config_path() and not _named(path):
        return _load_trusted(file, schema)
    return config_from(_read(file) if file else "", schema, file)


def _load_trusted(file: Path, schema: type[Settings]) -> Config:
    """Read once, so that what is obeyed is what was checked."""
    text = _read(file)
    trust.require(file, text)
    return replace(config_from(text, schema, file), needs_trust=True)


def trust_local_config() -> Path:
    file = Path.cwd() / _NAME
    trust.record(file, _read(file))
    return file


def config_from(text: str, schema: type[Settings], file: Path | None = None) -> Config:
    where = f"{file}: " if file else ""
    warnings: tuple[str, ...] = ()
    try:
        data = _parse(text)
        warnings = tuple(where + warning for warning in _unknown_keys(data, schema, (), schema))
        settings = _validate(_expand(data, ()), schema, file.parent if file else Path.cwd())
        servers = resolve_servers(settings)
        variables = _variables(data, servers)
        return Config(file, settings, servers, warnings, variables, credentials=_credentials(data))
    except ConfigError as error:
        # A key is often missing because it is misspelt.
        raise ConfigError("\n".join([f"{where}{error}", *warnings])) from None


def user_config_path() -> Path:
    return platformdirs.user_config_path("aidaemon") / _NAME


def find_config(path: str | os.PathLike[str] | None) -> Path | None:
    if named := _named(path):
        return expand_home(named).absolute()
    usual = (Path.cwd() / _NAME, user_config_path())
    return next((file for file in usual if os.path.lexists(file)), None)


def _named(path: str | os.PathLike[str] | None) -> str | os.PathLike[str] | None:
    return path or os.environ.get("AIDAEMON_CONFIG")


def _read(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_CONFIG_BYTES + 1)
        if len(data) > MAX_CONFIG_BYTES:
            raise InvalidInput("this is over 1 MB, so it is not a config file. Check the path.")
        return decode_text(data)
    except OSError as error:
        raise ConfigError(
            f"{file}: {error.strerror}. Check the path and its permissions."
        ) from None
    except InvalidInput as error:
        raise ConfigError(f"{file}: {error}") from None


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        # The line itself is not quoted, since it may hold a key.
        line = text.split("\n")[error.lineno - 1]
        raise ConfigError(f"line {error.lineno}: {error.msg}. {_toml_fix(line)}") from None


def _toml_fix(line: str) -> str:
    if line.lstrip().startswith("```"):
        return "Remove the lines of backticks around the text."
    if re.search("[“”„‘’«»]", line):
        return 'Replace the curly quotes with straight ones (").'
    if re.search(r"[^\S \t]|[\u200b\ufeff]", line):
        return "Replace the no-break or invisible space on that line with a plain one."
    if "\\" in line:
        return "Put text with backslashes in single quotes."
    return 'Write each key once, as key = "text", key = 12, key = 0.5 or key = true.'


def _expand(value: Any, location: _Location) -> Any:
    if isinstance(value, dict):
        table = {key: _expand(item, (*location, key)) for key, item in value.items()}
        # A blank is no value: as a path, it would stand for the config's whole folder.
        return {key: item for key, item in table.items() if str(item).strip()}
    if isinstance(value, list):
        return [_expand(item, (*location, index)) for index, item in enumerate(value)]
    if not isinstance(value, str):
        return value
    return _VARIABLE.sub(lambda match: _required(match[1], location), value)


def _required(name: str, location: _Location) -> str:
    if (value := variable(name)) is None:
        raise ConfigError(
            f"{_key(location)} uses ${{{name}}}, which is not set. Set that variable, put its "
            f"value in the file {credential_folders()[0] / name}, or remove the key."
        )
    return value


def _variables(data: dict[str, Any], servers: tuple[Server, ...]) -> frozenset[str]:
    names = _VARIABLE.findall(str(data))
    for server in servers:
        if preset := PRESETS.get(server.name):
            names += () if server.settings.api_key.get_secret_value() else preset.key_variables
            names += () if server.settings.base_url else (preset.url_variable,)
    return frozenset(filter(None, names))


def _credentials(data: dict[str, Any]) -> tuple[str, ...]:
    names = (name for name in _VARIABLE.findall(str(data)) if name not in os.environ)
    return tuple(value.removeprefix("Bearer ") for value in map(variable, names) if value)


def _validate(data: dict[str, Any], schema: type[Settings], folder: Path) -> Settings:
    try:
        return schema.model_validate(data, context={"folder": folder})
    except ValidationError as error:
        problems = [
            f"{_key(problem['loc'])} is wrong: {_fix(problem['type'], problem['msg'])}"
            for problem in error.errors()
        ]
        raise ConfigError("\n".join(problems)) from None


def _fix(kind: str, message: str) -> str:
    in_toml_terms = {
        "model_type": "make it a section, with its name in [brackets]",
        "tuple_type": "make it a list; a list of sections has its name in [[double brackets]]",
        "bool_parsing": "write true or false",
        "path_type": "give a path in quotes",
        "string_type": "put the value in quotes",
    }
    fix = in_toml_terms.get(kind) or message.removeprefix("Value error, ")
    fix = fix.replace("Input should", "it should")
    return fix if fix.endswith((".", "?")) else f"{fix}."


def _key(location: _Location) -> str:
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location)
    return "".join(parts).removeprefix(".")


def _section_type(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_type, get_args(annotation))), None)


def known_keys(section: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, info in section.model_fields.items():
        yield prefix + name
        if inner := _section_type(info.annotation):
            named = "NAME." if get_origin(info.annotation) is dict else ""
            yield from known_keys(inner, f"{prefix}{name}.{named}")


def _unknown_keys(
    data: Any, section: type[BaseModel], location: _Location, schema: type[Settings]
) -> Iterator[str]:
    if isinstance(data, list):
        for index, item in enumerate(data):
            yield from _unknown_keys(item, section, (*location, index), schema)
    if not isinstance(data, dict):
        return
    for key, value in data.items():
        here = (*location, key)
        if key not in section.model_fields:
            misplaced = [known for known in known_keys(schema) if known.endswith(f".{key}")]
            # In a section with a near miss of its own, `model` is no agent's.
            if difflib.get_close_matches(key, section.model_fields, cutoff=0.9):
                misplaced = []
            hint = (
                f" Did you mean {misplaced[0]}?"
                if misplaced
                else did_you_mean(_key(here).lower(), known_keys(schema))
            )
            yield f"unknown key {_key(here)} is ignored.{hint}"
        elif inner := _section_type(annotation := section.model_fields[key].annotation):
            if get_origin(annotation) is dict and isinstance(value, dict):
                for name, item in value.items():
                    yield from _unknown_keys(item, inner, (*here, name), schema)
            else:
                yield from _unknown_keys(value, inner, here, schema)


def _secrets(value: object) -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, dict) and all(isinstance(v, SecretStr) for v in value.values()):
        yield from secret_values({name: item.get_secret_value() for name, item in value.items()})
    elif isinstance(value, BaseModel | dict):
        for item in dict(value).values():
            yield from _secrets(item)
    elif isinstance(value, tuple):
        for item in value:
            yield from _secrets(item)
