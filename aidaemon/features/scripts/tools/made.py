"""Which of the files that a script made are for the user."""

import re
from collections.abc import Mapping

from aidaemon.core.text import well_formed
from aidaemon.engine.artifacts import MAX_BYTES

MAX_NAMED = 100

_MAX_SENT = 20
_SCRATCH = re.compile(
    r"(^|/)(_?te?mp|scratch|cache|unpacked)([/_.-]|\d|$)"
    r"|[_.-]te?mp\.\w+$|~$|\.(te?mp|log|lock|pid|bak|part|swp|pyc|aux|toc|cache)$",
    re.IGNORECASE,
)


def to_send(made: Mapping[str, int], wanted: bool) -> tuple[list[str], str]:
    """Those that go with the reply, and what to tell the model of the others."""
    results = [
        path for path, size in made.items() if size <= MAX_BYTES and not _SCRATCH.search(path)
    ]
    # So many are an unpacked document or a build, of which any twenty would be no use.
    sent = results if wanted and len(results) <= _MAX_SENT else []
    others = well_formed(", ".join([path for path in made if path not in sent][:MAX_NAMED]))
    return sent, others and (
        f"Not sent to the user: {others}. Use send_file for any that they should have, of up to "
        f"{MAX_BYTES // 10**6} MB."
    )
