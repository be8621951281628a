"""Finds the secrets in another program's settings, also where no key says that it holds one."""

import re
from collections.abc import Iterator, Mapping, Sequence

from pydantic import SecretStr

from aidaemon.core.secrets import LONG_CHARS, is_secret, secret_values

REFERENCE = re.compile(r"\$\{\w+\}")
_RUN = re.compile(r"[\w-]{20,}")
# A model's name mixes letters and digits too, but only in short parts. A UUID ends in twelve.
_MIXED = re.compile(r"(?=[^\W_]*\d)[^\W_]{12}")
# As in "--token=x", "X-Api-Key: x" and "?apikey=x".
_NAMED = re.compile(r"([\w-]{1,80})(?:=|: ?)(?!//)(?:(?:Bearer|Basic|Token) )?([^\s&\"']+)")
_PASSWORD_IN_URL = re.compile(r"://[^/\s:@]*:([^/\s]+)@")


def is_reference(text: str) -> bool:
    """Such as "Bearer ${TOKEN}", which only says where the secret is."""
    return bool(REFERENCE.search(text)) and not is_secret("", REFERENCE.sub("", text))


def secrets_in(value: object, name: str = "") -> Iterator[str]:
    """`name` is the key, or on a command line the flag, that stands before the value."""
    if isinstance(value, SecretStr):
        if not is_reference(text := value.get_secret_value()):
            yield from (text, text.removeprefix("Bearer "))
    elif isinstance(value, str):
        yield from _in_text(REFERENCE.sub("", value), name)
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from secrets_in(item, str(key))
    elif isinstance(value, Sequence):
        for before, item in zip(["", *value], value, strict=False):
            is_flag = isinstance(before, str) and re.fullmatch(r"-[\w-]+", before)
            yield from secrets_in(item, before if is_flag else name)


def secrets_in_damaged(text: str) -> list[str]:
    """Of YAML or JSON that can't be parsed, since the history may still quote them."""
    bare = re.sub("[\"']", "", text).replace(",", " ")
    return [secret for secret in secrets_in(bare) if len(secret) >= LONG_CHARS]


def _in_text(text: str, name: str) -> Iterator[str]:
    yield from _PASSWORD_IN_URL.findall(text)
    yield from (run for run in _RUN.findall(text) if _MIXED.search(run) and is_secret("", run))
    for key, value in [(name, text), *_NAMED.findall(text)]:
        # API_KEY_ENV holds the name of a variable.
        if not (key := key.replace("-", "_")).lower().endswith("_env") and _names_one(key, value):
            yield value


def _names_one(key: str, value: str) -> bool:
    # By its key alone, or a whole command would be hidden for the one secret in it.
    by_key = any(secret_values({key: "some words"})) and is_secret(key, "some words")
    return by_key and not value.startswith("-") and bool(value) and is_secret(key, value)
