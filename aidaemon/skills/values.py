"""Reads the YAML that people write for a project, and says how to mend what is wrong."""

import re
from typing import Any

import yaml

from aidaemon.core.errors import InvalidInput
from aidaemon.core.text import one_line, well_formed

_MAX_YAML_CHARS = 100_000
_COMMAS_OUTSIDE_BRACES = re.compile(r"[,\n](?![^{}]{0,300}+\})")
_NOTHING = ("", "~", "null")


def parse_yaml(text: str) -> Any:
    """Every scalar stays text, so `no` and `1.10` mean what they say."""
    if len(text) > _MAX_YAML_CHARS:
        raise InvalidInput(f"It is over {_MAX_YAML_CHARS:,} characters. Shorten it.")
    try:
        # The C loader would overflow its stack on deep nesting.
        documents = [d for d in yaml.load_all(tidied(text), yaml.BaseLoader) if d]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InvalidInput(
            f"line {line}: {error.problem}. Indent with spaces, and put a value in quotes if it "
            "holds a colon or starts with * or {."
        ) from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InvalidInput(f"It is not YAML: {one_line(str(error), 200)}. Mend it.") from None
    if len(documents) > 1:
        raise InvalidInput("It holds several YAML documents. Remove the `---` between them.")
    return documents[0] if documents else {}


def table(value: Any, what: str) -> dict[str, Any]:
    """With its keys folded, so that maxSkills, max_skills and max-skills are one."""
    if value is None or value in _NOTHING:
        return {}
    if not isinstance(value, dict):
        raise InvalidInput(f"{what} must hold keys, as in `key: value`.")
    if slip := next((key for key in value if ":" in key), None):
        raise InvalidInput(f"{what} has the key `{one_line(slip, 60)}`. Put a space after `:`.")
    return {re.sub(r"[-_\s]", "", key).lower(): item for key, item in value.items()}


def scalar(value: Any, what: str) -> str:
    if value is None or value in _NOTHING:
        return ""
    if not isinstance(value, str):
        raise InvalidInput(f"{what} must be one value. Put it in quotes.")
    return well_formed(value).strip()


def names(value: Any, what: str) -> tuple[str, ...]:
    """A list, or one text with commas between."""
    items = _COMMAS_OUTSIDE_BRACES.split(value) if isinstance(value, str) else value or []
    if not isinstance(items, list):
        raise InvalidInput(f"{what} must be a list, as in [one, two].")
    texts = (scalar(item, f"Each of {what}").strip("\"'“”‘’«»") for item in items)
    return tuple(dict.fromkeys(filter(None, texts)))


def tidied(text: str) -> str:
    """Without what copying from a page or a chat leaves in YAML. Line numbers stay true."""
    text = text.replace("\N{NO-BREAK SPACE}", " ").replace("\N{ZERO WIDTH SPACE}", "")
    return re.sub(r"(?m)^```\w*[ \t]*$", "", text)
