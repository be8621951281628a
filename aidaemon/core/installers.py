"""Reads the install lines that skills publish, such as `pip install X` and `npm i -g X`.

The stand-ins for those programs load this file inside the sandbox, where aidaemon is not
installed, so it imports only the standard library.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

_WORD = r"""(?:[^\s;&|()<>'"\\]|\\.|'[^']*+'|"(?:[^"\\]|\\.)*+")++"""
_TOKEN = re.compile(rf"#.*|\d?[<>]{{1,3}}&?[ \t]*+{_WORD}|(?P<word>{_WORD})|(?P<end>[;&|()\n])")
_HERE_DOCUMENT = re.compile(
    r"""<<-?[ \t]*['"]?(\w++)['"]?(.*+)\n(?s:.*?)(?:^[ \t]*+\1$|\Z)""", re.M
)
_PREAMBLE = re.compile(r"sudo|then|do|else|if|[{$!]|\w+=.*")
_PIP = re.compile(r"(?:!?pip[\d.]*|python[\d.]* -m pip|uv pip|pipx|uv tool) install|uv add")
_NPM = re.compile(r"(?:npm|pnpm|bun|yarn(?: global)?) (?:install|i|add|ci)")
_OWN_INDEX = (
    *("-i", "--index", "--index-url", "--extra-index-url", "--default-index"),
    *("-f", "--find-links", "--registry"),
)
_WITH_VALUE = (
    *_OWN_INDEX,
    *("--trusted-host", "--default-timeout", "--retries", "--root-user-action", "--proxy"),
    *("--cert", "--log", "--omit", "--include", "--tag", "--torch-backend", "--prerelease"),
    *("-c", "--constraint", "--only-binary", "--no-binary", "--upgrade-strategy", "--timeout"),
    *("--python", "-p", "--loglevel", "--group", "--cache-dir", "--progress-bar"),
)
_PACKAGE_OPTIONS = ("--with", "--from", "--spec", "--package")
_BETWEEN_COMMAS = re.compile(r"(?:\[[^\[\]]*\]|[^,\[]|,(?=[<>=!~]))+")
_ELSEWHERE = ("-t", "--target", "--prefix", "--root", "-e", "--editable")


class Install(NamedTuple):
    manager: Literal["pip", "npm"]
    names: list[str]
    # Those given with -r.
    files: list[str]
    # It is for the Node project in the working folder, if there is one.
    local: bool = False
    # For a line that also runs what it installs: the program, and its arguments.
    then: Sequence[str] = ()
    # It names an index of its own. The owner's might hold a stranger's package of that name.
    own_index: bool = False


def install_in(words: Sequence[str]) -> Install | None:
    """None if it installs nothing, or names a place of its own to install to."""
    for count in (2, 3, 4):
        start = " ".join(words[:count])
        if _PIP.fullmatch(start) or _NPM.fullmatch(start):
            return _install("pip" if _PIP.fullmatch(start) else "npm", start, words[count:])
    for runner in (["uv", "run"], ["uvx"], ["pipx", "run"], ["npx", "-y"], ["npx", "--yes"]):
        if list(words[: len(runner)]) == runner:
            return _run(runner[0], list(words[len(runner) :]))
    return None


def installs_in(command: str) -> Iterator[Install]:
    words: list[str] = []
    text = _HERE_DOCUMENT.sub(r"\2", command.replace("\\\n", " "))
    for token in _TOKEN.finditer(f"{text}\n"):
        if word := token["word"]:
            if words or not _PREAMBLE.fullmatch(word):
                words += shlex.split(word) if len(word) < 1000 else [word]
        elif token["end"]:
            if install := install_in(words):
                yield install
            words = []


def entries_in(requirements: str) -> Iterator[str]:
    """The lines of a requirements file, each whole, without comments and hashes."""
    lines = (re.sub(r"(^|\s)#.*", "", line) for line in requirements.splitlines())
    whole = "\n".join(lines).replace("\\\n", "").splitlines()
    return filter(None, (" ".join(line.split()).split(" --hash")[0] for line in whole))


def listed_in(requirements: str) -> list[str]:
    """Only the names, without options."""
    return [entry.split(" -")[0] for entry in entries_in(requirements) if entry[0] != "-"]


def _install(manager: Literal["pip", "npm"], start: str, words: Sequence[str]) -> Install | None:
    shared = manager == "pip" or "global" in start or not {"-g", "--global"}.isdisjoint(words)
    install, rest = Install(manager, [], [], not shared), iter(words)
    for word in rest:
        option, _, value = word.partition("=")
        if option in _ELSEWHERE:
            return None
        is_force = manager == "npm" and word == "-f"
        if option in _OWN_INDEX and not is_force:
            install = install._replace(own_index=True)
        if option in ("-r", "--requirement"):
            install.files.append(value or next(rest, ""))
        elif word in _WITH_VALUE and not is_force:
            next(rest, "")
        elif not word.startswith("-"):
            install.names.append(word)
    return install


def _run(program: str, words: list[str]) -> Install | None:
    names, named = [], program == "uv"
    while words and words[0].startswith("-") and words[0] != "-m":
        option, _, value = words.pop(0).partition("=")
        if option in (*_PACKAGE_OPTIONS, *_WITH_VALUE) and words:
            value = value or words.pop(0)
        if option in _PACKAGE_OPTIONS or (program, option) == ("npx", "-p"):
            names += _BETWEEN_COMMAS.findall(value)
            named = named or option != "--with"
    if not words:
        return None
    if not named:
        spec = words[0] if program == "npx" else words[0].removesuffix("@latest").replace("@", "==")
        names.append(spec)
        words[0] = re.split(r"(?<=.)[@\[=<>]", spec)[0]
    return Install("npm" if program == "npx" else "pip", names, [], then=words)
