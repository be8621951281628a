"""Where `${NAME}` and the presets' variables get their values."""

import os
from pathlib import Path

import platformdirs

from aidaemon.core.errors import ConfigError

_MAX_BYTES = 100_000


def own_credentials() -> Path:
    """The service and the command line both read this one, so they load the same config."""
    return platformdirs.user_config_path("aidaemon") / "credentials"


def environment_file() -> Path:
    """systemd reads it for the service."""
    return own_credentials().with_name("env")


def credential_folders() -> list[Path]:
    from_systemd = os.environ.get("CREDENTIALS_DIRECTORY")
    return [Path(from_systemd), own_credentials()] if from_systemd else [own_credentials()]


def variable(name: str) -> str | None:
    """From the environment, else from the file of that name in a credentials folder."""
    if name in os.environ or not name:
        return os.environ.get(name)
    for file in (folder / name for folder in credential_folders()):
        # A home folder that is out of reach, as it is for a system service, holds none.
        if not os.path.isfile(file):  # noqa: PTH113
            continue
        try:
            if file.stat().st_size <= _MAX_BYTES:
                return file.read_text("utf-8-sig").rstrip("\r\n")
            cause = "it is too large"
        except OSError as error:
            cause = f"{error.strerror}"
        except UnicodeDecodeError:
            cause = "it is not UTF-8 text"
        raise ConfigError(
            f"The credential {file} can't be read: {cause}. It should hold only the value, and "
            "be readable by this user."
        )
    return None
