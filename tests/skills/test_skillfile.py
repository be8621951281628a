import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aidaemon.skills.header import BrokenSkill
from aidaemon.skills.skillfile import MAX_SKILL_BYTES, SkillFile, parse_skill

PLAIN = "---\nname: bills\ndescription: Files invoices\ntriggers: pay, tax form\n---\n\nDo it.\n"
BUILT_INS = sorted((Path(__file__).parents[2] / "skills").rglob("*.md"))


def parse(text: str) -> SkillFile:
    return parse_skill(text.encode(), "fallback")


def with_header(header: str) -> SkillFile:
    return parse(f"---\n{header}\n---\nDo it.\n")


def warned_lines(skill: SkillFile) -> list[int]:
    return [int(re.match(r"line (\d+): ", warning)[1]) for warning in skill.warnings]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (PLAIN, []),
        ("\ufeff" + PLAIN.replace("\n", "\r\n"), []),
        (PLAIN.replace("\n", " \t\n"), []),
        ("\n \n" + PLAIN, []),
        ("<!-- A licence\nnotice -->\n# Bills\n" + PLAIN, []),
        (f"```markdown\n{PLAIN}```\n", []),
        (PLAIN.replace("description", "\x1b[1;32mdescription\x1b[0m"), []),
        (PLAIN.replace("---", "—"), []),
        (PLAIN.replace("---", "-----"), []),
        (PLAIN.replace("\n---", "\n..."), []),
        ("  " + PLAIN.replace("\n", "\n  ").replace("  Do", "Do"), []),
        (PLAIN.replace("name", "Name").replace("triggers", "TRIGGERS"), []),
        (PLAIN.replace(": ", " :\t"), []),
        (PLAIN.replace("name: ", "name:"), [2]),
        (PLAIN.replace(": ", ":"), [2, 3, 4]),
        (PLAIN.replace(": ", "："), [2, 3, 4]),
        (PLAIN.replace(": ", ":\xa0"), [2, 3, 4]),
        (PLAIN.replace("description", " description"), [3]),
        (PLAIN.replace("name: bills", "name: old\nname: bills"), [3]),
        (PLAIN.replace("bills", "“bills”"), [2]),
        (PLAIN.removeprefix("---\n"), [1]),
    ],
)
def test_the_same_skill_however_it_was_typed(text, lines):
    skill = parse(text)
    assert (skill.name, skill.description, skill.body) == ("bills", "Files invoices", "Do it.")
    assert skill.triggers == ("pay", "tax form")
    assert warned_lines(skill) == lines


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("no", "no"),
        ("1.10", "1.10"),
        ("2024-01-02", "2024-01-02"),
        ("Helps with C# code", "Helps with C# code"),
        ("Files bills  # keep short", "Files bills"),
        ('"Fix #12: now" #note', "Fix #12: now"),
        ("'It''s here'", "It's here"),
        ("|\n  One: a\n  ---\n  # Two", "One: a\n---\n# Two"),
        (">-\n  One\n  two\n\n  Three", "One two\nThree"),
        ("\n  One\n  two", "One two"),
        ('"One\n\ntwo\nname: three"', "One\ntwo name: three"),
    ],
)
def test_valid_yaml_is_read_as_yaml(written, meant):
    skill = with_header(f"description: {written}\nlicense: MIT\nName: x")
    assert (skill.name, skill.description, skill.warnings) == ("x", meant, ())


@pytest.mark.parametrize(
    "written",
    [
        "Use for: invoices",
        "Use when:",
        "fix issue #12",
        "#general digest",
        "[Draft] Files bills",
        "[TODO: describe]",
        "{{summary}}",
        "*Bold* claims",
        "@mentions only",
        "`git` helper",
        "!important things",
        "% of sales",
        "- a dash",
        '"Stand-up" notes',
        '"this" or "that"',
        "'tis the season",
    ],
)
def test_a_description_that_yaml_would_misread_is_kept_as_written(written):
    skill = with_header(f"name: x\ndescription: {written}\nversion: 1.10 #first")
    assert (skill.description, skill.version, warned_lines(skill)) == (written, "1.10", [3])


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (" Files bills\n\n  Keywords: tax", "Files bills\nKeywords: tax"),
        (" Files bills\nand receipts", "Files bills and receipts"),
        ("\n  Use for: invoices", "Use for: invoices"),
        ("Use for: invoices", "Use for: invoices"),
        (" |\n\tOne\n\tTwo", "One\nTwo"),
        (" >\nOne\ntwo", "One two"),
        (' "Say "hi" to all"', 'Say "hi" to all'),
        (" 'It's here'", "It's here"),
        (r' "In C:\Users"', r"In C:\Users"),
        (" “Use for: tax”", "Use for: tax"),
        (" Fix #12  # a note", "Fix #12"),
        (" Counts the # of bills", "Counts the"),
    ],
)
def test_a_doubtful_description_loads_with_a_warning(written, meant):
    skill = with_header(f"name: x\ndescription:{written}\nlicense: MIT")
    assert (skill.description, skill.header["license"], warned_lines(skill)) == (meant, "MIT", [3])


@pytest.mark.parametrize("description", ["Valid", "Not: valid"])
@pytest.mark.parametrize(
    ("header", "triggers"),
    [
        ("triggers: a, b c,, A,", ("a", "b c")),
        ("triggers: 审查，代码、合并", ("审查", "代码", "合并")),
        ('triggers: "a", "b"', ("a", "b")),
        ("triggers: [no, 1.10, C++, .env, 'a, b']", ("no", "1.10", "C++", ".env", "a, b")),
        ("triggers: [“a”, ‘b’]", ("a", "b")),
        ("triggers: [@bot, #ops, *.py]", ("@bot", "#ops", "*.py")),
        ("triggers: #ops, #dev", ("#ops", "#dev")),
        ("triggers: # note\n- a # note\n\n# - b\n- /c:d", ("a", "/c:d")),
        ("triggers:\n\t- a\n\t- b", ("a", "b")),
        ("triggers:\n  * a\n  * b", ("a", "b")),
        ("triggers:\n  - fix #12\n  - todo: x\n  - @bot", ("fix #12", "todo: x", "@bot")),
        ("triggers: |\n  a\n  b", ("a", "b")),
        ("triggers: null", ()),
        ("triggers:", ()),
        ("metadata:\n  triggers: a, b #1", ("a", "b #1")),
        ("metadata:\n  note: x: y\n  triggers:\n    - a", ("a",)),
        ("metadata:\n\xa0\xa0triggers: a, b", ("a", "b")),
        ("metadata:\n  aidaemon/triggers: a", ("a",)),
        ('metadata: {"triggers":["a"],"emoji":"\\ud83d\\ude00"}', ("a",)),
        ('metadata: \'{"triggers": "a, b"}\'', ("a", "b")),
        ("triggers: a\nmetadata:\n  triggers: a, b", ("a", "b")),
    ],
)
def test_trigger_shapes(header, triggers, description):
    assert with_header(f"name: x\ndescription: {description}\n{header}").triggers == triggers


@pytest.mark.parametrize(
    ("header", "field", "value"),
    [
        ("name: |\n  two\n  lines", "name", "two lines"),
        ("name: two\xa0words", "name", "two words"),
        ("name: null", "name", "null"),
        ("{name: {a: b}, description: [d]}", "name", "fallback"),
        ("name: a\nName: b", "name", "a"),
        ("description: d", "name", "fallback"),
        ("name: x", "description", "Do it."),
        ("name: x", "version", ""),
        ("metadata:\n  version: 1.10", "version", "1.10"),
        ("metadata:\n  jarvis/version: 2.0", "version", "2.0"),
        ("name: x", "manual", False),
        ("disable-model-invocation: Yes # by hand", "manual", True),
        ("disable_model_invocation: false #for now", "manual", False),
        ("disable-model-invocation: ture", "manual", True),
        ("when_to_use: At month end", "when_to_use", "At month end"),
        ("when-to-use: [a, b]", "when_to_use", "a; b"),
        ("examples:\n- Pay it, please\n- Note: x", "examples", ("Pay it, please", "Note: x")),
        ("examples: Pay it, please", "examples", ("Pay it, please",)),
    ],
)
def test_fields(header, field, value):
    assert getattr(with_header(header), field) == value


def test_unknown_keys_are_kept_as_written():
    skill = with_header("Base: &base {on: no}\nown:\n  <<: *base\n  day: 2024-01-02")
    assert skill.header == {"Base": {"on": "no"}, "own": {"on": "no", "day": "2024-01-02"}}


def test_only_the_first_closing_dashes_end_the_header():
    assert parse(PLAIN + "\n---\nname: other\n").body == "Do it.\n\n---\nname: other"


@pytest.mark.parametrize(
    ("text", "description"),
    [
        ("# Notes\n\nFirst\nparagraph.\n\nSecond.", "First paragraph."),
        ("# Notes\n---\n**Author**: me\n```\ncode\n```\n![badge](b.svg)\n\nProse.", "Prose."),
        ("**Description:** Files bills.\n**Author:** me", "Files bills."),
        ("# Only a title", "Only a title"),
        ("word " * 100, "word " * 59 + "word…"),
    ],
)
def test_no_header(text, description):
    skill = parse(text)
    assert (skill.name, skill.description, skill.body) == ("fallback", description, text.strip())
    assert warned_lines(skill) == [1]


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 15)
)
BROKEN = {
    "empty": (b" \n", "line 1: the file is empty"),
    "only dashes": (b"---\n---\n", "line 1: .* no instructions"),
    "binary": (b"\x89PNG\0\0\x01\x02", "line 1: .* binary"),
    "rich text": (rb"{\rtf1\ansi hello}", "line 1: .*RTF"),
    "too large": (b"a" * (MAX_SKILL_BYTES + 1), "line 1: .* over 1,000,000 bytes"),
    "unclosed": (b"\n---\nname: x\n\nDo it.\n", "line 2: .* never closed"),
    "unclosed before a rule": (b"---\nname: x\n\n# T\nDo it.\n---\nMore", "line 5: .* inside"),
    "unclosed before a list": (b"---\nname: x\n\n# T\n\n- Do it\n---\nMore", "line 6: .* inside"),
    "huge header": (b"---\n" + b"a: b\n" * 50_000 + b"---\nx", "line 2: .* over 64,000"),
    "alias bomb": (f"---\n{ALIAS_BOMB}---\nx".encode(), "line 2: .* aliases"),
    "deep flow": (b"---\na: " + b"[" * 60_000 + b"\n---\nx", "line 2: .* nests"),
    "deep block": (b"---\na:\n" + b"- " * 30_000 + b"\n---\nx", "line 2: .* nests"),
}


@pytest.mark.parametrize(("data", "message"), BROKEN.values(), ids=BROKEN)
def test_broken_files_name_line_and_cause(data, message):
    with pytest.raises(BrokenSkill, match=f"^{message}"):
        parse_skill(data, "fallback")


# At these sizes, a parser that is worse than linear runs into pytest's timeout.
RUNS = [" ", "#", "-", "*", "<!--", "“", "a ", " #a", "é"]
RUNS_OF_LINES = ["\n", "#\n"]


@pytest.mark.parametrize("piece", RUNS)
def test_a_long_run_in_a_header_is_read_as_written(piece):
    value = f"a: {piece * (60_000 // len(piece))}x"
    assert with_header(f"description: {value}").description == value


@pytest.mark.parametrize("piece", RUNS_OF_LINES)
def test_stray_text_after_many_lines_of_header_is_placed(piece):
    with pytest.raises(BrokenSkill, match=r"line 30002: this text is inside the header"):
        with_header(f"description: a: {piece * 30_000}x")


@pytest.mark.parametrize("piece", RUNS + RUNS_OF_LINES)
def test_a_long_run_without_a_header_gives_a_short_description(piece):
    run = piece * (900_000 // len(piece.encode()))
    description = parse(f"{run}x").description
    if piece in (" ", *RUNS_OF_LINES):
        assert description == "x"
    else:
        assert description == run.lstrip()[:300].rstrip() + "…"


PIECES = st.sampled_from(
    [
        *("name", "description", "triggers", "metadata", "examples", "version", "<<", "a"),
        *(": ", "- ", "\n", "\n  ", "\n\t", "\n- ", "---", "&a ", "*a", " #", "\\ud83d"),
        *":[]{},\"'“”|>!?%\\ \xa0\x85\u2028\ufeff",
    ]
)
HEADERS = st.lists(PIECES, max_size=30).map(lambda p: f"---\n{''.join(p)}\n---\nx".encode())


@settings(derandomize=True, database=None, deadline=None, max_examples=1000)
@given(st.binary() | st.text().map(str.encode) | HEADERS)
def test_any_bytes_give_a_skill_or_a_reason(data):
    try:
        skill = parse_skill(data, "fallback")
    except BrokenSkill as error:
        assert re.match(r"line \d+: ", str(error))
    else:
        assert len(skill.name.splitlines()) == 1
        assert json.loads(json.dumps(skill.header, ensure_ascii=False).encode()) == skill.header


@pytest.mark.parametrize("path", BUILT_INS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_built_in_skills_are_clean(path):
    skill = parse_skill(path.read_bytes(), "fallback")
    assert skill.triggers or "jarvis/agents" in skill.header["metadata"]
    assert not skill.warnings
    assert len(skill.description) < 130
    if path.name == "SKILL.md":
        assert skill.name == path.parent.name
        assert set(skill.header) == {"name", "description", "metadata"}
        assert isinstance(skill.header["metadata"].get("triggers", ""), str)
