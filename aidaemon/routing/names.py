"""Finds the skills that the user asks for by name."""

import re
from collections.abc import Iterator

from aidaemon.skills.catalog import Catalog
from aidaemon.skills.skill import Skill

_CODE = re.compile(r"```.*?(?:```|\Z)|~~~.*?(?:~~~|\Z)|`([\w-]+)`|`[^`\n]*`", re.DOTALL)
_MARKED = re.compile(r"(?:(?<![A-Za-z0-9$\\])\$|(?<![^\s(])/|\A!)(\w[\w+#.-]{0,99}+)(?![\w/])")

_VERB = r"use|using|apply|run|load|activate|follow|try|with|utilise[rz]?|avec|используй(?:те)?"
_ARTICLE = r"(?:(?:the|my|your|our|la|le|ta|ma) )?"
_SKILL = r"skill|compétence|скилл|навык"
_NAME = r"[\w+#.*'\"“”«»-]{1,80}"
_REQUEST = re.compile(
    rf"\b(?:{_VERB}) {_ARTICLE}"
    rf"(?:(?:{_SKILL}) (?P<after>{_NAME}(?: {_NAME}){{0,5}})"
    rf"|(?P<before>{_NAME}(?: {_NAME}){{0,5}}?) skill\b)"
    r"|用 ?(?P<chinese>[^，。,\n]{1,40}?) ?技能"
)
_REFUSAL = re.compile(r"(?:n['’]t|\bdont|\b(?:not|never|stop|without|не)|\bn['’]|不要?|别)\s*\Z")


def named_skills(message: str, catalog: Catalog) -> list[Skill]:
    """`$name`, `/name` or "use the name skill", outside code. Disabled ones are returned too."""
    # A lone word in backticks is only quoted, as in: use the `pdf` skill.
    prose = _CODE.sub(lambda code: f'"{code[1]}"' if code[1] else " ", message)
    found = (
        next(filter(None, map(catalog.find, readings)), None)
        for readings in (*_marked(prose), *_requested(" ".join(prose.lower().split())))
    )
    return list({skill.id: skill for skill in found if skill}.values())


def _marked(prose: str) -> Iterator[list[str]]:
    for match in _MARKED.finditer(prose):
        # Chinese runs on without a space after the name.
        ascii_part = re.match(r"[\w+#.-]+(?=[\u3000-\u9fff])", match[1], re.ASCII)
        yield [match[1], *([ascii_part[0]] if ascii_part else [])]


def _requested(prose: str) -> Iterator[list[str]]:
    """For each request, the ways to read its name, longest first."""
    for match in _REQUEST.finditer(prose):
        if _REFUSAL.search(prose, max(match.start() - 12, 0), match.start()):
            continue
        if match["after"]:
            parts = match["after"].split()
            yield [" ".join(parts[:end]) for end in range(len(parts), 0, -1)]
        else:
            parts = (match["before"] or match["chinese"]).split()
            yield [" ".join(parts[start:]) for start in range(len(parts))]
