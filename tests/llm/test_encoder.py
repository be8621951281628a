"""The embedded encoder, with a tiny model from a stand-in for the hub."""

import asyncio
import os
import signal
import sqlite3
import sys
from pathlib import Path

import numpy as np
import platformdirs
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from aidaemon.core.errors import ModelError
from aidaemon.llm.embedded.encoder import (
    LAYERS_FILE,
    MAX_TOKENS,
    NAME,
    TOKENS_FILE,
    layers,
    process,
    weights,
)
from aidaemon.llm.embedded.encoder.tokens import Tokens
from aidaemon.llm.embedded.hub import Repository
from aidaemon.llm.encoders import EmbeddedEncoder
from tests.llm.tiny import PIECES, tiny_encoder_source

CACHE_DIR = platformdirs.user_cache_path("aidaemon") / "models" / "tests"
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="looks at processes in /proc")


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "models" / "encoder").mkdir(parents=True)
    return folder


@pytest.fixture
def converted(folder, tmp_path):
    for name, data in tiny_encoder_source().items():
        (tmp_path / name).write_bytes(data)
    weights.convert(tmp_path, folder)
    return folder


@pytest.fixture
async def encoder(tmp_path):
    yield (encoder := EmbeddedEncoder(tmp_path, threads=2))
    await encoder.close()


def children():
    lists = Path("/proc/self/task").glob("*/children")
    pids = [int(pid) for listed in lists for pid in listed.read_text().split()]
    return [pid for pid in pids if b"encoder.child" in Path(f"/proc/{pid}/cmdline").read_bytes()]


@pytest.mark.parametrize(
    ("text", "pieces"),
    [
        ("ab", "▁ab"),
        ("abc", "▁a bc"),  # Not the longest piece first, but the best in all.
        (" a\n\u200bｂ\x07c ", "▁a ▁ bc"),
        ("e\u0301", "▁é"),
        ("a龘龘b", "▁a ? b"),
        ("</s>", "▁ ? s ?"),
        ('a\x00"\\', "▁a ?"),
        ("", ""),
        ("a " * 200, "▁a " * (MAX_TOKENS - 2)),
    ],
)
def test_text_is_cut_into_its_likeliest_pieces(converted, text, pieces):
    ids = ["?", *PIECES]
    expected = [0, *(3 + ids.index(piece) for piece in pieces.split()), 2]
    assert Tokens(converted / TOKENS_FILE).ids(text) == expected


@pytest.mark.skipif(sys.version_info >= (3, 15), reason="there are no wheels of ONNX Runtime")
def test_numpy_gives_what_the_runtime_does(converted):
    rows = Tokens(converted / TOKENS_FILE).rows("abc a é bs")
    fast, plain = (
        load(converted / LAYERS_FILE)(rows) for load in (layers.with_runtime, layers.with_numpy)
    )
    np.testing.assert_allclose(fast, plain, atol=0.003)


async def test_the_first_use_fetches_it_and_removes_an_older_copy(
    folder, encoder, monkeypatch, capsys
):
    files = tiny_encoder_source()

    async def answer(request):
        headers = {"ETag": '"weights"', "X-Repo-Commit": "0" * 40}
        return web.Response(body=files[Path(request.path).name], headers=headers)

    (folder / f"{NAME}-Q8_0.gguf").write_text("old")
    (app := web.Application()).router.add_get("/{path:.*}", answer)
    async with TestServer(app) as hub:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.port}")
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        vectors = await asyncio.gather(encoder.encode(["a"]), encoder.encode(["a"]))
    assert vectors[0] == vectors[1]
    assert {file.name for file in folder.iterdir()} == {".lock", TOKENS_FILE, LAYERS_FILE}
    assert capsys.readouterr().err.count("Converting") == 1


def test_a_disk_that_fills_in_the_conversion_is_named_and_nothing_is_lost(folder, monkeypatch):
    def download(_, name, scratch, report):
        (scratch / name).write_bytes(tiny_encoder_source()[name])

    def cramped(path, connect=sqlite3.connect):
        (db := connect(path)).execute("PRAGMA max_page_count = 1")
        return db

    monkeypatch.setattr(Repository, "download", download)
    monkeypatch.setattr(weights, "send", print)
    monkeypatch.setattr(sqlite3, "connect", cramped)
    (older := folder / f"{NAME}-Q8_0.gguf").write_text("old")
    with pytest.raises(ModelError, match=r"disk is full.*700 MB free"):
        weights.fetch(folder)
    assert {file.name for file in folder.iterdir()} == {".lock", older.name}


async def test_each_text_gets_its_own_vector_whatever_it_is_sent_with(converted, encoder):
    texts = ["a" + " bc" * count for count in range(20)] + ["\ud800" + "ﷺ" * 999]
    together, *alone = await asyncio.gather(
        encoder.encode(texts, background=True), *(encoder.encode([text]) for text in texts)
    )
    assert together == [vector for (vector,) in alone]
    assert len(set(together)) == len(texts)
    assert np.linalg.norm(np.frombuffer(together[0], np.float32)) == pytest.approx(1)


async def test_a_message_does_not_wait_for_the_background(converted, encoder):
    await encoder.start()
    batch = asyncio.create_task(encoder.encode(["a b c " * 80] * 20_000, background=True))
    await asyncio.sleep(0)
    assert await encoder.encode(["a"])
    assert not batch.done()
    await encoder.close()
    with pytest.raises(ModelError, match="shut down"):
        await batch


@needs_proc
async def test_a_late_answer_goes_to_nobody_else(converted, encoder):
    expected = await encoder.encode(["b"])
    (pid,) = children()
    os.kill(pid, signal.SIGSTOP)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(encoder.encode(["a"]), 0.05)
    os.kill(pid, signal.SIGCONT)
    assert await encoder.encode(["b"]) == expected
    assert children() == [pid]


@needs_proc
@pytest.mark.parametrize(
    ("fate", "told"), [(signal.SIGKILL, "signal 9"), (signal.SIGSTOP, "silent")]
)
async def test_a_child_that_dies_or_hangs_is_replaced(converted, encoder, monkeypatch, fate, told):
    expected = await encoder.encode(["a"])
    with monkeypatch.context() as patch:
        if fate == signal.SIGSTOP:
            patch.setattr(process, "_PATIENCE_SECS", 0.1)
        os.kill(*children(), fate)
        with pytest.raises(ModelError, match=told):
            await encoder.encode(["a"])
    assert await encoder.encode(["a"]) == expected
    await encoder.close()
    assert not children()


@pytest.mark.parametrize("name", [TOKENS_FILE, LAYERS_FILE])
async def test_a_damaged_file_names_the_folder_to_delete(converted, encoder, name):
    (converted / name).write_text("damaged")
    with pytest.raises(ModelError, match=f"delete {converted}"):
        await encoder.start()


@needs_proc
async def test_the_child_loads_little_and_keeps_no_telemetry(
    converted, encoder, monkeypatch, tmp_path
):
    (home := tmp_path / "home").mkdir(exist_ok=True)
    monkeypatch.setenv("HOME", str(home))
    await encoder.encode(["a"])
    (pid,) = children()
    loaded = Path(f"/proc/{pid}/maps").read_text()
    assert not [name for name in ("pydantic", "_asyncio", "llama") if name in loaded]
    # With telemetry, ONNX Runtime would keep a device's id and a queue of events there.
    assert not list(home.rglob("*onnxruntime*"))


@pytest.mark.slow
@pytest.mark.timeout(900)  # Allows for the first download.
async def test_the_real_model_agrees_with_its_own_tokenizer_and_weights():
    encoder = EmbeddedEncoder(CACHE_DIR, threads=1)
    texts = ["Please review PR 12", "выключи свет в спальне", "明天北京的天气怎么样", "hi"]
    try:
        made = await encoder.encode(["What is the weather like in Paris tomorrow morning?", *texts])
    except ModelError as error:
        if "Could not reach the model hub" in str(error):
            pytest.skip(str(error))
        raise
    finally:
        await encoder.close()
    first, *others = (np.frombuffer(vector, np.float32) for vector in made)
    # The cosines of the unrounded weights.
    assert np.array(others) @ first == pytest.approx([0.07, 0.116, 0.616, 0.21], abs=0.02)
    # As the tokenizers library reads the model's tokenizer.json.
    tokens = Tokens(CACHE_DIR / "models" / "encoder" / TOKENS_FILE)
    assert tokens.ids("Va-t-il neiger à Lyon ? 明天会下雨吗？ Будет дождь? 🌧") == [
        *(0, 3453, 9, 18, 9, 379, 108, 21358, 253, 99839, 705, 6, 72938, 1147, 186442, 9131, 32),
        *(36674, 1730, 82305, 1041, 32, 6, 3, 2),
    ]
