"""The index against the plain definition: a trigger's words, whole and in a row."""

from hypothesis import given, settings
from hypothesis import strategies as st

from aidaemon.routing.triggers import TriggerIndex
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.skill import Header, Skill

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
# Few, and inside one another, so that near misses are common.
WORDS = st.sampled_from(["art", "start", "arts", "c", "c++", "révision", "ревью", "审"])
PHRASES = st.lists(WORDS, min_size=1, max_size=3).map(" ".join)
LIBRARIES = st.lists(st.lists(PHRASES, min_size=1, max_size=3, unique=True), min_size=1, max_size=5)
STYLES = st.sampled_from([str, str.upper, str.title, "({})".format, "{},\n".format])


def matches(library, message, order=1):
    headers = [Header(str(n), str(n), str(n), triggers=tuple(t)) for n, t in enumerate(library)]
    skills = [Skill(header, "", "", "library", "SKILL.md", "enabled") for header in headers]
    found = TriggerIndex(Catalog(skills[::order])).match(message)
    return [(int(match.skill.id), match.triggers) for match in found]


@seeded
@given(LIBRARIES, st.lists(st.tuples(WORDS, STYLES), max_size=12))
def test_a_trigger_matches_exactly_when_its_words_are_said(library, said):
    plain = f" {' '.join(word for word, _ in said)} "
    hits = [tuple(sorted(t for t in triggers if f" {t} " in plain)) for triggers in library]
    typed = " ".join(style(word) for word, style in said)
    found = matches(library, typed)
    assert dict(found) == {number: hit for number, hit in enumerate(hits) if hit}
    assert found == matches(library, typed, order=-1)


@seeded
@given(st.text(), PHRASES, st.sampled_from(["", "/", ".", "--", "@"]), st.text())
def test_no_text_around_it_hides_a_trigger(before, phrase, sigil, after):
    trigger = sigil + phrase
    assert matches([[trigger]], f"{before} {trigger} {after}") == [(0, (trigger,))]
