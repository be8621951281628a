"""What tells skills with the same words apart."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aidaemon.routing.search.phrases import Phrases, in_order
from aidaemon.routing.search.postings import hashes_of
from tests.routing.searching import names, searching

WORDS = st.lists(st.sampled_from(["bee", "hive", "wax", "smoke"]), max_size=8)


async def first(search, text, **options):
    return names((await search.find(text, **options)).ranking)[0]


async def test_the_order_of_words_in_a_body_counts(site):
    site.write_skill("alpha", body="Mend the garden wall. Paint the kitchen door.")
    site.write_skill("omega", body="Mend the kitchen wall. Paint the garden door.")
    async with searching(site) as search:
        assert await first(search, "garden walls", limit=1) == "alpha"
        assert await first(search, "a garden door", limit=1) == "omega"


async def test_small_words_count_in_a_phrase_of_the_description(site):
    site.write_skill("alpha", description="Turn on the lamps")
    site.write_skill("omega", description="Turn off the lamps")
    async with searching(site) as search:
        assert await first(search, "turn on the lamp") == "alpha"
        assert await first(search, "turn off the lamp") == "omega"


async def test_the_opening_counts_for_more_and_a_question_for_most(site):
    site.write_skill("alpha", description="Puffins")
    site.write_skill("omega", description="Otters")
    async with searching(site) as search:
        assert await first(search, "Puffins were here. So were otters.") == "alpha"
        assert await first(search, "Otters were here. So were puffins.") == "omega"
        assert await first(search, "Puffins were here. Where are the otters? Thanks.") == "omega"


async def test_a_word_that_bodies_repeat_outweighs_one_as_rare_that_they_do_not(site):
    site.write_skill("alpha", description="Hurriedly")
    site.write_skill("omega", description="Sourdough")
    for number in range(4):
        site.write_skill(f"other-{number}", body="Hurriedly mix sourdough, and bake sourdough.")
    async with searching(site) as search:
        ranking = names((await search.find("hurriedly, sourdough")).ranking)
    assert ranking.index("omega") < ranking.index("alpha")


@given(st.lists(WORDS, min_size=1, max_size=5), WORDS, st.sampled_from([2, 3]))
def test_each_shared_run_counts_once_by_its_rarity(texts, message, length):
    def runs(words):
        return set(zip(*(words[start:] for start in range(length)), strict=False))

    def rarity(run):
        return math.log((len(texts) + 1) / (sum(run in runs(text) for text in texts) + 0.5))

    phrases = Phrases([in_order(hashes_of(text)) for text in texts], np.arange(len(texts)))
    expected = [sum(map(rarity, runs(text) & runs(message))) for text in texts]
    assert phrases.scores(message, length, range(len(texts))).tolist() == pytest.approx(expected)
