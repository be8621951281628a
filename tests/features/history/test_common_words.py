import pytest

from aidaemon.core.clock import DAY
from aidaemon.core.people import OWNER
from aidaemon.features.history import Imports, Recall
from aidaemon.features.history.imports.store import Said
from aidaemon.features.history.recall import ranking


@pytest.fixture
async def recall(site, monkeypatch):
    monkeypatch.setattr(ranking, "COMMON", 10)
    operations = (await site.start()).app.operations
    imports, recall = operations.offered(Imports), operations.offered(Recall)
    old = ["The garden has a quince.", "A quince is sour."]
    for texts in (old, [f"The garden got {number} litres." for number in range(50)]):
        said = [Said(text, DAY, "user", text, "") for text in texts]
        await imports.stage(OWNER, "file", said)
        await imports.finish(OWNER, "file", len(said))
        await recall.index_words(OWNER)
    return recall


async def test_a_common_word_still_counts_beside_a_rare_one_however_old(recall):
    best, second, *rest = await recall._hits(OWNER, "the quince in my garden", 0, asked=True)
    assert (best.passage.text, second.passage.text) == (
        "The garden has a quince.",
        "A quince is sour.",
    )
    assert best.share == pytest.approx(1)
    assert second.share < 1
    assert len(rest) == 10


async def test_a_common_word_alone_finds_only_so_many(recall):
    found = await recall.search(OWNER, "garden")
    assert found.text.count("litres") == 10
    assert "quince" not in found.text
