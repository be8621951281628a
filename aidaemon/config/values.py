"""The kinds of value that config.toml takes, and how each is checked."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
    field_validator,
)

from aidaemon.config.presets import EMBEDDED, PRESETS
from aidaemon.core.text import did_you_mean


def expand_home(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's raises for an unknown user)


def _from_config_folder(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    return folder / expand_home(path)


def _lowered(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        if known := {zone.lower(): zone for zone in available_timezones()}.get(name.lower()):
            return known
        raise ValueError('use an IANA time zone, such as "Europe/Paris"') from None
    return name


def _known_preset(name: str) -> str:
    known = [*PRESETS, EMBEDDED]
    if name.lower() not in known:
        raise ValueError(f"use one of {', '.join(known)}.{did_you_mean(name.lower(), known)}")
    return name.lower()


def web_address(url: str) -> str:
    # urlsplit's own errors quote the address, which may hold a password.
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    raise ValueError('use a full address, such as "https://api.example.com/v1"')


def _without_password(url: str) -> str:
    if re.search(r"://[^/]*@", url):
        raise ValueError("take the user and password out, and use skills.registry_tokens")
    return url


def _fits_a_header(secret: SecretStr) -> SecretStr:
    value = secret.get_secret_value().strip()
    if not (value.isascii() and value.isprintable()):
        raise ValueError("it holds a line break or a character outside ASCII; paste it again")
    return SecretStr(value)


def _names_a_header(name: str) -> str:
    if not re.fullmatch(r"[\w-]+", name, re.ASCII):
        raise ValueError("a header's name has only letters, digits and hyphens")
    return name


def _on_a_channel(name: str) -> str:
    if not (parts := re.fullmatch(r"([a-zA-Z]+)(:\S+)", name)):
        raise ValueError('give the channel and the id, such as "telegram:123"')
    return parts[1].lower() + parts[2]


ConfigPath = Annotated[Path, AfterValidator(_from_config_folder)]
Url = Annotated[str, AfterValidator(web_address)]
Secret = Annotated[SecretStr, AfterValidator(_fits_a_header)]
HeaderName = Annotated[str, AfterValidator(_names_a_header)]
Zone = Annotated[str, AfterValidator(_known_zone)]
PresetName = Annotated[str, AfterValidator(_known_preset)]
Registry = Annotated[str, AfterValidator(_without_password)]
OnChannel = Annotated[str, AfterValidator(_on_a_channel)]
Lowered = Annotated[str, BeforeValidator(_lowered)]
NO_SECRET = SecretStr("")
# A section that is left out reads as an empty one. Calling its class would build its checks again.
OPTIONAL: Any = Field(default_factory=dict, validate_default=True)


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, str_strip_whitespace=True, allow_inf_nan=False, defer_build=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _no_switch_for_a_number(cls, value: object, info: ValidationInfo) -> object:
        """Text may stand for a number, since ${VAR} gives text; `true` would silently be 1."""
        kind = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and kind in (int, float, int | None):
            raise ValueError("give a number")
        return value

    @field_validator("*", mode="before")
    @classmethod
    def _a_choice_in_any_case(cls, value: object, info: ValidationInfo) -> object:
        kind = cls.model_fields[str(info.field_name)].annotation
        is_choice = any(get_origin(one) is Literal for one in (kind, *get_args(kind)))
        return _lowered(value) if is_choice else value
