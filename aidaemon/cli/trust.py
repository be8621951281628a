"""aidaemon trust, and the question that stands for it on a terminal."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from aidaemon.ui.output import remark, show

if TYPE_CHECKING:
    from aidaemon.config.load import Config


def trust() -> None:
    """Obey the config.toml in this folder, for as long as it stays as it is."""
    from aidaemon.config.load import trust_local_config

    show(f"Trusted {trust_local_config()}")


def load_or_ask(path: Path | None) -> "Config":
    from aidaemon.config.trust import Untrusted, record
    from aidaemon.settings import load_config

    try:
        return load_config(path)
    except Untrusted as untrusted:
        if not _agrees(f"{untrusted.cause}\nTrust it? [y/N]"):
            raise
        record(untrusted.file, untrusted.text)
    return load_config(path)


def _agrees(question: str) -> bool:
    """Standard input may be a document to ask about, which must not answer for the user."""
    answer = ""
    if sys.stdin.isatty():
        remark(question)
        answer = sys.stdin.readline()
    elif sys.stderr.isatty():
        with suppress(OSError), Path("/dev/tty").open() as terminal:
            remark(question)
            answer = terminal.readline()
    return answer.strip().lower() in ("y", "yes")
