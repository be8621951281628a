"""What a skill's text tells its reader to install or set. It may be only an example."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from aidaemon.core.packages import Package, packages_in
from aidaemon.skills.system import NAME, Hint

_MAX_CHARS = 100_000
_SHELLS = ("", "bash", "sh", "shell", "zsh", "console", "text", "terminal", "powershell")
_SYSTEM_INSTALL = re.compile(
    r"(?:^|[;&|$]|\bsudo)[ \t]*+(apt|brew|dnf|yum)(?:-get)?(?: -\w++)*+ install ([^\n;&|#<>]*+)",
    re.M,
)
_ENDING = re.compile(r"_(?:KEY|APIKEY|TOKEN|SECRET|PASSWORD|PAT)\b")
_SECRET = rf"[A-Z][A-Z0-9_]{{0,60}}{_ENDING.pattern}"
_READ = r"""\$\{?|\bexport |\benviron(?:\[|\.get\()["']|\bgetenv\(["']|\bprocess\.env\."""
_VARIABLE = re.compile(rf"(?:{_READ})({_SECRET})|`([A-Z][A-Z0-9_]{{0,60}}_API_KEY)`")
_COMPUTED = re.compile(rf'\b({_SECRET})="?\$\(')


@dataclass(frozen=True)
class Mentions:
    packages: tuple[Package, ...]
    system_packages: tuple[Hint, ...]
    variables: tuple[str, ...]

    @classmethod
    def of(cls, markdown: str) -> "Mentions":
        markdown = markdown[:_MAX_CHARS]
        commands = list(_commands(markdown))
        return cls(
            tuple(dict.fromkeys(package for text in commands for package in packages_in(text))),
            tuple(dict.fromkeys(hint for text in commands for hint in _system_packages(text))),
            secrets_named(markdown),
        )


def secrets_named(text: str) -> tuple[str, ...]:
    """Variables that it reads, and whose names are those of secrets."""
    # This runs for each active skill in each turn, and the full patterns are slow to search with.
    text = "\n".join(filter(_ENDING.search, text[:_MAX_CHARS].split("\n")))
    read = (one or other for one, other in _VARIABLE.findall(text))
    computed = set(_COMPUTED.findall(text))
    names = (n for n in read if n not in computed and not n.startswith(("YOUR_", "MY_")))
    return tuple(dict.fromkeys(names))


def _commands(markdown: str) -> Iterator[str]:
    """Only code is read, where a command ends without the sentence going on."""
    from markdown_it import MarkdownIt

    for token in MarkdownIt().parse(markdown):
        if token.type in ("fence", "code_block") and token.info.strip().lower() in _SHELLS:
            yield token.content
        yield from (part.content for part in token.children or () if part.type == "code_inline")


def _system_packages(command: str) -> Iterator[Hint]:
    for manager, rest in _SYSTEM_INSTALL.findall(command.replace("\\\n", " ")):
        words = (word for word in rest.split() if not word.startswith("-"))
        for name in takewhile(NAME.fullmatch, words):
            yield Hint("dnf" if manager == "yum" else manager, name)
