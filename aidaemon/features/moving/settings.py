"""Adds to config.toml what it lacks, and keeps each secret as a credential."""

import itertools
import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial, reduce
from typing import Any

import tomli
import tomlkit
from pydantic import SecretStr
from tomlkit.exceptions import TOMLKitError

from aidaemon.config import trust
from aidaemon.config.load import Config, config_from, user_config_path
from aidaemon.config.variables import own_credentials, variable
from aidaemon.core.errors import ConfigError, StorageError
from aidaemon.core.files import write_atomically
from aidaemon.core.secrets import REDACTED, Redactor
from aidaemon.features.moving.found import Kind, Value
from aidaemon.features.moving.hiding import REFERENCE, is_reference
from aidaemon.features.moving.reading import read_text
from aidaemon.features.moving.steps import Step
from aidaemon.skills.hidden import visible

Place = tuple[str, ...]


class ConfigFile:
    def __init__(self, config: Config, prefix: str, redactor: Redactor) -> None:
        """Credentials' names start with `prefix`. `redactor` knows the source's secrets."""
        self.path = config.path or user_config_path()
        self._config = config
        self._prefix = prefix
        self._redactor = redactor

    def steps(self, settings: Mapping[Place, Value]) -> Iterator[Step]:
        for place, value in settings.items():
            kind: Kind = "mcp" if place[0] == "mcp" else "setting"
            name = ".".join(place).removeprefix("mcp.")
            if self._has(place):
                yield Step(kind, name, "here", "The config has it.")
                continue
            try:
                self._check(place, value)
            except ConfigError as error:
                yield Step(kind, name, "left", str(error).removeprefix(f"{self.path}: "))
            else:
                shown = _shown(value, self._redactor.anything)
                yield Step(kind, name, "new", shown, partial(self._add, place, value))

    def _has(self, place: Place) -> bool:
        if place == ("provider",) and self._config.settings.embedded.model_path:
            return True
        return bool(_at(tomli.loads(read_text(self.path)), place) != {})

    def _check(self, place: Place, value: Value) -> None:
        """As it will be read, but with the secrets in place, since none is saved yet."""
        data = self._plain(place, value, lambda _, secret: secret)
        text = _edited(read_text(self.path), place, data)
        config_from(text, type(self._config.settings), self.path)

    def _add(self, place: Place, value: Value) -> None:
        try:
            old = read_text(self.path)
            if self._has(place):
                raise ConfigError("The config has got it meanwhile.")
            trusted = self._is_trusted(old)
            new = _edited(old, place, self._plain(place, value, self._save))
            config_from(new, type(self._config.settings), self.path)
            write_atomically(self.path, new.encode(), 0o600)
        except OSError as error:
            raise StorageError(
                f"{error.filename or self.path} can't be written: {error.strerror}."
            ) from None
        if trusted:
            trust.record(self.path, new)

    def _is_trusted(self, text: str) -> bool:
        """Somebody else's edit must not become trusted along with this one."""
        try:
            trust.require(self.path, text)
        except trust.Untrusted:
            if self._config.needs_trust:
                raise
            return False
        return True

    def _plain(self, place: Place, value: Value, keep: Callable[[Place, str], str]) -> Any:
        """With each secret replaced by what `keep` gives for it."""
        if isinstance(value, SecretStr):
            text = value.get_secret_value()
            return text if not text or is_reference(text) else keep(place, text)
        if isinstance(value, str):
            for hide in (self._redactor.known, self._redactor.anything):
                value = _swapped(value, hide, partial(keep, place))
            return value
        if isinstance(value, Mapping):
            return {key: self._plain((*place, key), item, keep) for key, item in value.items()}
        if isinstance(value, Sequence):
            return [self._plain((*place, str(n)), item, keep) for n, item in enumerate(value, 1)]
        return value

    def _save(self, place: Place, secret: str) -> str:
        stem = re.sub(r"[^A-Z0-9]+", "_", "_".join((self._prefix, *place)).upper())[:200]
        names = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2)))
        # One with the same value is from a run that was cut short.
        name = next(name for name in names if variable(name) in (None, secret))
        own_credentials().mkdir(0o700, parents=True, exist_ok=True)
        if not os.path.lexists(file := own_credentials() / name):
            write_atomically(file, secret.encode(), 0o600)
        return f"${{{name}}}"


def _swapped(text: str, hide: Callable[[str], str], keep: Callable[[str], str]) -> str:
    """Only the secret goes, so that the config can be read, and the daemon knows it alone."""
    first, *rest = hide(text).split(REDACTED)
    if not (match := re.fullmatch("(.+?)".join(map(re.escape, [first, *rest])), text, re.DOTALL)):
        return keep(text)
    # A ${NAME} inside a credential would never be filled in.
    secrets = (one if REFERENCE.search(one) else keep(one) for one in match.groups())
    return first + "".join(map("".join, zip(secrets, rest, strict=True)))


def _at(data: Any, place: Place) -> Any:
    return reduce(lambda table, key: table.get(key, {}), place, data)


def _edited(text: str, place: Place, value: Any) -> str:
    tables, keys = (place, value) if isinstance(value, dict) else (place[:-1], {place[-1]: value})
    wanted = tomli.loads(text)
    reduce(lambda table, key: table.setdefault(key, {}), tables, wanted).update(keys)
    for edit in (_appended, _inserted):
        with suppress(TOMLKitError, ValueError):
            if tomli.loads(new := edit(text, tables, keys)) == wanted:
                return new
    raise ConfigError("The config's layout has no room for it. Add it by hand.")


def _appended(text: str, tables: Place, keys: dict[str, Any]) -> str:
    heading = ".".join(tomlkit.key(name).as_string() for name in tables)
    lines = tomlkit.dumps({key: _inline(value) for key, value in keys.items()})
    return f"{text.rstrip()}\n\n[{heading}]\n{lines}".lstrip("\n")


def _inserted(text: str, tables: Place, keys: dict[str, Any]) -> str:
    """For a table that is there already."""
    table: Any = (document := tomlkit.parse(text))
    for name in tables:
        table = table.setdefault(name, tomlkit.inline_table())
    table.update({key: _inline(value) for key, value in keys.items()})
    return document.as_string()


def _inline(value: Any) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(item) for key, item in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    return value


def _shown(value: Value, hide: Callable[[str], str]) -> str:
    def written(value: Value) -> str:
        if isinstance(value, SecretStr):
            text = value.get_secret_value()
            return text if is_reference(text) else REDACTED
        if isinstance(value, Mapping):
            return "{" + ", ".join(f"{key} = {written(item)}" for key, item in value.items()) + "}"
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(written, value))}]"
        # Hidden before it is quoted, which could make a secret look like another text.
        return visible(hide(str(value))).replace("\n", "\\n")

    if not isinstance(value, Mapping):
        return written(value)
    keys, lines = dict(value), []
    if command := keys.pop("command", ""):
        arguments = keys.pop("args", ())
        words = [command, *(arguments if isinstance(arguments, list | tuple) else ())]
        lines.append(f"Runs, outside the sandbox: {shlex.join(map(written, words))}")
    return "\n".join([*lines, *(f"{key} = {written(item)}" for key, item in keys.items())])
