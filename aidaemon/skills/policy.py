"""The file beside a skill in which Codex is told how the skill may be started."""

from pathlib import Path

from aidaemon.core.encoding import decode_text
from aidaemon.core.errors import InvalidInput
from aidaemon.skills.safeyaml import load_yaml
from aidaemon.skills.values import table

POLICY = "agents/openai.yaml"

_MAX_BYTES = 64_000


def only_by_name(file: str) -> bool:
    """A file that makes no sense sets no policy."""
    with Path(file).open("rb") as stream:
        data = stream.read(_MAX_BYTES)
    try:
        policy = table(table(load_yaml(decode_text(data), 1), POLICY).get("policy"), "`policy`")
    except InvalidInput:
        return False
    return str(policy.get("allowimplicitinvocation")).lower() in ("false", "no", "off")
