"""Search by meaning, through a provider's embeddings and with the real encoder."""

import asyncio
import socket

import platformdirs
import pytest

from aidaemon.routing.search.embedder import SAMPLE_TEXT
from tests.fakes.model import Failure, Gate, Raw
from tests.harness import eventually
from tests.routing.searching import names, searching

CACHE_DIR = platformdirs.user_cache_path("aidaemon") / "models" / "tests"


@pytest.fixture(autouse=True)
def library(site, model):
    model.embedding_model = "vectors"
    model.synonyms = {"abeilles": "bees", "ruche": "hive", "macareux": "puffins"}
    site.write_skill("apiary", description="bees hive")


def sent(model):
    return [text for texts in model.embedded for text in texts if text != SAMPLE_TEXT]


async def test_a_request_with_no_word_in_common_is_found_and_metered(site):
    async with searching(site, "provider") as search:
        await search.engine.complete()
        spent = search.app.spending.spent_today(None)
        results = await search.find("abeilles ruche")
        assert names(results.candidates)[0] == "apiary"
        assert results.candidates[0].reason == "it is near in meaning"
        assert search.app.spending.spent_today(None) == spent + 2 * 7
        assert search.engine.describe().startswith("by words and by meaning, with vectors")
        greeting = await search.find("hello")
        assert greeting.small_talk and not greeting.candidates


async def test_auto_waits_for_a_library_that_needs_it(site, model):
    async with searching(site, "auto") as search:
        await search.engine.complete()
        await search.find("abeilles ruche")
        assert not model.embedded
        assert search.engine.describe().startswith("by words; above 20 skills")
        for number in range(20):
            site.write_skill(f"filler-{number}")
        await search.engine.complete()
        assert names((await search.find("abeilles ruche")).candidates)[0] == "apiary"


async def test_status_says_why_there_is_no_encoder(site, model):
    model.embedding_model = ""
    async with searching(site, "provider") as search:
        assert search.engine.describe() == "by words, because provider.models.embedding is not set"


async def test_words_serve_while_the_vectors_are_made(site, model):
    model.embedding_script.append(gate := Gate(None))
    async with searching(site, "provider") as search:
        await search.engine.prepare()
        await gate.reached.wait()
        assert names((await search.find("bees")).candidates) == ["apiary"]
        assert search.engine.describe().endswith("0% are done")
        gate.open()
        await eventually(lambda: "by meaning" in search.engine.describe())


async def test_vectors_are_kept_and_an_edit_is_encoded_alone(site, model):
    async with searching(site, "provider") as search:
        await search.engine.complete()
    model.embedded.clear()
    async with searching(site, "provider") as search:
        await search.engine.complete()
        site.write_skill("apiary", description="puffins")
        assert names((await search.find("macareux")).candidates)[0] == "apiary"
    assert sent(model) == ["puffins apiary", "apiary", "macareux"]
    model.embedding_model = "other-vectors"
    async with searching(site, "provider") as search:
        await search.engine.complete()
    assert sent(model).count("puffins apiary") == 2


@pytest.mark.parametrize("swapped", [lambda v: v[::-1], lambda v: v[:100]])
async def test_another_model_under_the_same_name_gets_vectors_of_its_own(site, model, swapped):
    async def finds():
        ranking = names((await search.find("abeilles ruche")).ranking)
        assert ranking[:1] in ([], ["apiary"])
        return ranking

    first = model.vector
    async with searching(site, "provider") as search:
        await search.engine.complete()
        model.vector = lambda text: swapped(first(text))
        await eventually(finds)
    model.vector = first
    async with searching(site, "provider", background=False) as search:
        await search.engine.complete()
        assert await finds()


async def test_a_single_command_uses_vectors_but_makes_none_unasked(site, model):
    async with searching(site, "provider", background=False) as search:
        assert not (await search.find("abeilles ruche")).ranking
        assert not model.embedded
        await search.engine.complete()
    async with searching(site, "provider", background=False) as search:
        assert names((await search.find("abeilles ruche")).candidates)[0] == "apiary"


async def test_examples_and_wrong_marks_reach_other_wordings(site):
    site.write_skill("hobby")
    async with searching(site, "provider") as search:
        await search.engine.complete()
        await search.teach("hobby", "puffins")
        assert names((await search.find("macareux")).candidates)[0] == "hobby"
        await search.teach("apiary", "bees hive", cause="wrong")
        assert "apiary" not in names((await search.find("abeilles ruche")).candidates)


@pytest.mark.parametrize(
    "step",
    [
        Failure(500),
        Raw(b"<html>", "text/html"),
        Raw(b'{"data": []}', "application/json"),
        Raw(b'{"data": [{"embedding": [NaN]}]}', "application/json"),
        Raw(b'{"data": [{"embedding": [1, 2]}]}', "application/json"),
        "no answer",
    ],
)
async def test_words_serve_when_the_encoder_fails(site, model, caplog, step):
    async with searching(site, "provider") as search:
        await search.engine.complete()
        model.embedding_script.append(Gate() if step == "no answer" else step)
        for text in ("bees", "my hive"):
            assert names((await search.find(text)).candidates) == ["apiary"]
        assert "my hive" not in sent(model)
        assert "fails" in search.engine.describe()
        await search.engine.complete()
        assert names((await search.find("abeilles ruche")).candidates)[0] == "apiary"
        assert "fails" not in search.engine.describe()
    assert caplog.text.count("by words alone") == 1


async def test_a_rate_limit_is_waited_out(site, model):
    model.embedding_script.append(Failure(429, headers={"retry-after": "0"}))
    async with searching(site, "provider") as search:
        await search.engine.complete()
        assert search.engine.describe().startswith("by words and by meaning")


def refuse(model, is_refused):
    async def step(texts):
        model.embedding_script.append(step)
        return Failure(400, "Refused") if is_refused(texts) else None

    model.embedding_script.append(step)


async def test_a_refused_example_or_line_of_small_talk_leaves_search_by_meaning_on(site, model):
    site.write_skill("hobby")
    refuse(model, lambda texts: "rude words" in texts or "so-so" in texts)
    async with searching(site, "provider") as search:
        await search.engine.complete()
        await search.teach("hobby", "rude words", scope="bob")
        await search.teach("hobby", "puffins", scope="bob")
        await search.engine.complete()
        assert names((await search.find("abeilles ruche")).candidates)[:1] == ["apiary"]
        assert names((await search.find("macareux", scope="bob")).candidates)[0] == "hobby"
        assert search.engine.describe().startswith("by words and by meaning")


async def test_a_provider_that_takes_few_texts_at_once_is_sent_fewer(site, model):
    refuse(model, lambda texts: len(texts) > 10)
    async with searching(site, "provider") as search:
        await search.engine.complete()
        assert names((await search.find("abeilles ruche")).candidates)[:1] == ["apiary"]


async def test_a_provider_that_refuses_everything_is_not_sent_every_text(site, model):
    refuse(model, lambda texts: True)
    async with searching(site, "provider") as search:
        await search.engine.complete()
        assert "Refused" in search.engine.describe()
        assert len(model.embedded) < 10
        model.embedding_script.clear()
        await search.engine.complete()
        assert names((await search.find("abeilles ruche")).candidates)[0] == "apiary"


async def test_each_of_many_messages_at_once_is_encoded_once(site, model):
    texts = [f"bees {number} " + "and so on " * 20 * number for number in range(20)]
    async with searching(site, "provider") as search:
        await search.engine.complete()
        model.embedded.clear()
        # As routing and recall ask: together, and one after the other.
        await asyncio.gather(*map(search.find, texts), *map(search.engine.embedder.encode, texts))
        assert all([await search.engine.embedder.encode(text) is not None for text in texts])
        assert len(sent(model)) == len(texts)


async def test_a_provider_is_sent_no_message_in_advance(site, model):
    async with searching(site, "provider") as search:
        await search.engine.complete()
        model.embedded.clear()
        search.engine.expect("/status")
        await search.find("bees")
        assert sent(model) == ["bees"]


async def test_the_daily_limit_stops_the_vectors(site, model):
    async with searching(site, "provider", provider="daily_token_limit = 10") as search:
        await search.engine.complete()
        assert len(model.embedded) == 1
        assert "daily limit" in search.engine.describe()


async def test_an_unreachable_hub_is_logged_once_and_harms_nothing(site, monkeypatch, caplog):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        async with searching(site, "local") as search:
            await search.engine.complete()
            for results in await asyncio.gather(search.find("bees"), search.find("hive")):
                assert names(results.candidates) == ["apiary"]
            assert "Could not reach the model hub" in search.engine.describe()
    assert caplog.text.count("model hub") == 1


@pytest.mark.slow
@pytest.mark.timeout(900)  # Allows for the first download.
async def test_the_real_encoder_crosses_languages(site, monkeypatch):
    monkeypatch.setenv("CACHE_DIRECTORY", str(CACHE_DIR))
    site.write_skill("weather", description="Gives the weather forecast for a place")
    async with searching(site, "local") as search:
        await search.engine.complete()
        if "Could not reach the model hub" in search.engine.describe():
            pytest.skip(search.engine.describe())
        for text in (
            "明天北京会下雨吗？",
            "Завтра в Казани будет дождь?",
            "Va-t-il neiger à Lyon ?",
        ):
            assert names((await search.find(text)).candidates)[0] == "weather"
        for text in ("Hoe gaat het met je?", "cześć, jak się masz?", "hiya, how's life?"):
            assert (await search.find(text)).small_talk
        # Of a flood, only one is encoded in advance, and its search then waits for that.
        for text in ("Wird es morgen regnen?", "Llueve hoy?"):
            search.engine.expect(text)
        (early,) = (task for task in asyncio.all_tasks() if task.get_name() == "vector")
        assert await search.engine.embedder.encode("Wird es morgen regnen?") is early.result()
        await search.find("ﷺ" * 400 + "龘" * 400)
        assert "fails" not in search.engine.describe()
