"""Slack's markup, the splitting of replies, and the manifest."""

import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt
from yarl import URL

from aidaemon.channels.slack.files import is_slacks
from aidaemon.channels.slack.markup import readable, without_pings
from aidaemon.channels.slack.platform import manifest
from aidaemon.channels.splitting import split
from tests.fakes.slack import SCOPES

ROOT = Path(__file__).parents[2]
LIMIT = 5000


@pytest.mark.parametrize(
    "markup, typed",
    [
        ("&amp;lt; is &lt;", "&lt; is <"),
        ("ping <http://a.example|a.example>", "ping a.example"),
        ("<mailto:a@b.example|a@b.example> <https://c.example>", "a@b.example https://c.example"),
        ("<@U1> <@U2> <#C1|general> <!here>", "@Ann @U2 #general @here"),
        ("<!subteam^S1|@ops>", "@ops"),
    ],
)
def test_markup_is_read_back(markup, typed):
    assert readable(markup, {"U1": "Ann"}) == typed


@pytest.mark.parametrize(
    "ping",
    ["<!channel>", "<@U1|x>", "<!subteam^S1>", "_@here_", "&lt;!everyone&gt;", "[x](@U1)"],
)
def test_pings_are_broken_invisibly(ping):
    assert ping != without_pings(ping)
    assert ping == without_pings(ping).replace("\u200b", "")


def test_code_that_pings_nobody_is_left_alone():
    code = "<!DOCTYPE html><!-- a --> me@here.example @channels @dataclass a < b"
    assert without_pings(code) == code


def document(rng):
    def line():
        words = rng.choices(["w", "😀😀", "é&<", "長" * 30], k=rng.choice([1, 8, 8, 8, 40]))
        return " ".join(words)

    def block():
        rows = [line() for _ in range(rng.choice([1, 5, 60]))]
        fence = rng.choice(["```", "````", "~~~"])
        return rng.choice(
            [
                "\n".join(rows),
                rng.choice(["w ", "😀", "w"]) * 6000,
                "\n".join([fence + "py", *rows, "w" * rng.choice([1, 7000]), fence]),
                "\n".join(["````", "```", *rows, "```", "````"]),
                "\n".join(["| H |", "|---|", *(f"| {row} |" for row in rows)]),
            ]
        )

    return "\n\n".join(block() for _ in range(rng.randint(1, 6)))


def contents(markdown):
    """The characters of code, of table cells and of prose, as a real parser sees them."""
    found, inside = {"code": "", "td_open": "", "paragraph_open": ""}, None
    for token in MarkdownIt().enable("table").disable("inline").parse(markdown):
        kind = "code" if token.type == "fence" else inside
        if kind in found:
            found[kind] += "".join(token.content.split())
        inside = token.type
    return found


@pytest.mark.parametrize("seed", range(25))
def test_pieces_fit_and_keep_code_as_code_and_rows_in_tables(seed):
    text = document(random.Random(seed))
    pieces = split(text, LIMIT)
    assert all(0 < len(piece.encode("utf-16-le")) // 2 <= LIMIT for piece in pieces)
    assert all(piece.count("|---|") <= 1 for piece in pieces)
    parsed = [contents(piece) for piece in pieces]
    for kind, whole in contents(text).items():
        assert "".join(piece[kind] for piece in parsed) == whole


def test_a_code_block_that_fits_is_not_cut():
    code = "```\n" + "x\n" * 1000 + "```"
    assert split("word " * 900 + "\n" + code, LIMIT)[1] == code


@pytest.mark.parametrize(
    "url, trusted",
    [
        ("https://files.slack.com/a", True),
        ("http://files.slack.com/a", False),
        ("https://notslack.com/a", False),
        ("https://slack.com.example/a", False),
    ],
)
def test_only_slacks_hosts_get_the_token(url, trusted):
    assert is_slacks(URL(url), "https://slack.com/api/") is trusted


def test_the_docs_show_the_manifest():
    assert f"```yaml\n{manifest()}```" in (ROOT / "docs/slack.md").read_text()


def test_the_manifest_asks_for_just_what_the_calls_need():
    source = "".join(path.read_text() for path in (ROOT / "aidaemon/channels/slack").glob("*.py"))
    methods = set(re.findall(r'"([a-z]+(?:\.[a-zA-Z]+)+)"', source)) - {"manifest.yaml"}
    needed = {scope for method in methods for scope in SCOPES[method]}
    needed |= {"app_mentions:read", "reactions:read"}
    assert set(yaml.safe_load(manifest())["oauth_config"]["scopes"]["bot"]) == needed


def test_the_client_library_is_not_imported_until_it_is_used():
    code = "import sys, aidaemon.channels.slack.platform; sys.exit('slack_sdk' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
