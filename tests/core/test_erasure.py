import json
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aidaemon.core.erasure import FORGOTTEN, Erasure, Phrase, is_telling
from aidaemon.core.messages import Message, ToolCall


def erasure(text):
    return Erasure((Phrase(text),))


@pytest.mark.parametrize(
    ("text", "before", "after"),
    [
        ("Ann", "ANN's plan to announce", "#'s plan to announce"),
        ("Elm Street", "on **Elm**\n  street.", "on **#."),
        ("555 0134", "555-0134, 5550134, 15550134", "#, #, 15550134"),
        ("4417", "PIN4417", "PIN#"),
        ("José", "Jose, JOSÉ, " + unicodedata.normalize("NFD", "José!"), "#, #, #!"),
        ("Jose", "José", "#"),
        ("Straße", "STRASSE straße", "# #"),
        ("Фёдор", "федор и Фёдоров", "# и Фёдоров"),
        ("仓库", "在仓库里", "在#里"),
        ("Biscuit", r'{"out": "a\nBiscuit"}', r'{"out": "a\n#"}'),
        ("Zoë 王", json.dumps("Zoë 王"), '"#"'),
        ("Quillon may need a ticket", "So. Quillon may ne… or Quil…", "So. #… or Quil…"),
        ("Zoë lives at Elm Street", "Zoe lives at E\n[… 90 cut …]", "#\n[… 90 cut …]"),
        ("Quillon may need a ticket", "Quillon may need a bath…", "Quillon may need a bath…"),
        ("a.*b", "a to b", "a to b"),
    ],
)
def test_a_text_is_found_however_it_was_written(text, before, after):
    assert erasure(text).applied_to_text(before) == after.replace("#", FORGOTTEN)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.text(min_size=1, max_size=40).filter(is_telling))
def test_any_text_is_found_in_itself_and_in_its_stored_form(text):
    text = unicodedata.normalize("NFC", text)
    assert FORGOTTEN in erasure(text).applied_to_text(f"Before: {text} after")
    assert erasure(text).may_be_in(json.dumps(text, ensure_ascii=False))


def test_a_record_keeps_its_shape_and_its_marks():
    said = Message("tool", "A tool, outside", (ToolCall("tool", "tool", '{"pin": [4417]}'),))
    said = Message(**vars(said) | {"untrusted": "outside"})
    erased = Erasure(tuple(map(Phrase, ("tool", "outside", "4417")))).applied_to(said)
    assert (erased.role, erased.untrusted) == ("tool", "outside")
    assert erased.content == f"A {FORGOTTEN}, {FORGOTTEN}"
    assert erased.tool_calls[0].name == "tool"
    assert erased.tool_calls[0].parsed_arguments() == {"pin": [FORGOTTEN]}


def test_only_a_telling_text_is_erased_everywhere():
    assert all(map(is_telling, ["Rex", "4417", "仓库", "O'Hara"]))
    assert not any(map(is_telling, ["yes", "42", "the", "it is", "C++", "", "?"]))
