import pytest

from aidaemon.core.secrets import Redactor
from aidaemon.core.text import clip, fenced
from aidaemon.core.words import keywords


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("What is the C++ build, the BUILD?", ["c++", "build"]),
        ("Straße İzmir ёлка", ["strasse", "izmir", "елка"]),
        ("用git提交代码 👍", ["用", "git", "提 交", "交 代", "代 码"]),
        ("de\xadploy", ["deploy"]),
    ],
)
def test_keywords(text, expected):
    assert keywords(text) == expected


@pytest.mark.parametrize(
    "template",
    [
        "https://me:{}@example.com",
        "Authorization: Bearer {}",
        "/v1?api_key={}&page=2",
        "/bot123456789:{}/getMe",
        "Incorrect key sk-{}",
    ],
)
def test_what_looks_secret_is_redacted_in_logs_but_not_in_conversation(template):
    text = template.format("abc123" * 6)
    assert "abc123" not in Redactor().anything(text)
    assert Redactor().known(text) == text


def test_known_secrets_go_whole_and_placeholders_stay():
    redactor = Redactor(["none", "", "password", "password-two"])
    assert redactor.known("none password-two") == "none [redacted]"


def test_clip_keeps_both_ends_within_the_limit():
    clipped = clip(f"start{'.' * 10**6}end", 100)
    assert clipped.startswith("start") and clipped.endswith("end") and len(clipped) <= 100


def test_nothing_closes_a_fence():
    assert fenced("a\n````\nb") == "`````\na\n````\nb\n`````"
