"""The kinds of task, and how a task's words tell which it is."""

import re
from dataclasses import dataclass

from aidaemon.core.errors import InvalidInput
from aidaemon.core.text import one_line
from aidaemon.core.words import fold

KINDS = ("feature", "change", "fix", "refactor", "test", "docs")

_OTHER_NAMES = {
    **{"bug": "fix", "bugfix": "fix", "refactoring": "refactor", "tests": "test"},
    **{"testing": "test", "doc": "docs", "documentation": "docs"},
}
# A few words may stand between a verb and its object.
_GAP = r"(?: [\w'-]+){0,3}?[ '-]"
_WORDS = {
    "fix": r"bugs?|bugfix|hotfix|fix(?:es|ing)?|broken|crash(?:es|ed|ing)?|regression|fails|failing"
    r"|(?:does|do|is|did|wo)(?: ?not|n'?t) work(?:ing)?|not working|(?:stopped|no longer) work\w*"
    r"|bogues?|corrig\w+|r[ée]par\w+|ne (?:marche|fonctionne)(?:nt)? (?:pas|plus)|cassée?s?"
    r"|баг(?:а|и|у|ом|е|ов)?|исправ\w+|почин\w+|(?:по)?фикс(?:и|ить)?|не ?работа\w+|сломал\w+"
    r"|падает|перестал\w* работать",
    "refactor": r"refactor\w*|restructur\w+|r[ée]usin\w+|remani\w+|(?:от|за)?рефактор\w*",
    "test": rf"(?:add|write|create)(?:ing)?{_GAP}tests?|cover{_GAP}with tests|test coverage"
    rf"|(?:ajout|[ée]cri)\w+{_GAP}tests?"
    rf"|(?:добав|напи[сш]|допи[сш]|покр)\w+{_GAP}(?:авто)?тест(?:ы|ов|ами)?",
    "docs": rf"(?:add|write|update|improve){_GAP}(?:docs|documentation|readme|docstrings?)"
    r"|^(?:please )?document|documente[rz]?"
    rf"|(?:ajout\w+|[ée]cri\w+|r[ée]dig\w+|[àa] jour){_GAP}(?:doc|documentation|readme)"
    rf"|задокументир\w+|(?:добав|напи[сш]|допи[сш]|обнов)\w+{_GAP}(?:документаци\w+|readme)",
    "feature": r"(?:new|add (?:a|the)) feature|^feature|fonctionnalit[ée]s?|фич[аиу]"
    r"|нов\w+ функци\w+",
}
_PATTERN = "|".join(rf"(?P<{kind}>\b(?:{words})\b)" for kind, words in _WORDS.items())
# Code and the names of files say nothing of what is asked.
_NOT_PROSE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`|(?<!\S)\S*\w/\w\S*", re.DOTALL)
_READ_CHARS = 2000


@dataclass(frozen=True)
class Kind:
    name: str
    reason: str


def known_kind(name: str) -> str:
    kind = _OTHER_NAMES.get(name.lower(), name.lower())
    if kind not in KINDS:
        raise InvalidInput(f'"{one_line(name, 40)}" is no kind. Use one of {", ".join(KINDS)}.')
    return kind


def kind_of(text: str, chosen: str = "") -> Kind:
    """Of several kinds in the words the first counts, as in "fix the bug and add tests"."""
    if chosen:
        return Kind(known_kind(chosen), "you chose it")
    prose = one_line(_NOT_PROSE.sub(" ", fold(text[:_READ_CHARS]))).replace("’", "'")
    if found := re.search(_PATTERN, prose):
        return Kind(str(found.lastgroup), f'the task says "{found[0]}"')
    return Kind("change", "nothing points to another")
