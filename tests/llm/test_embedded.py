"""The embedded model, run for real: Granite where its answers or its speed matter, else a tiny one.

The first run downloads and converts Granite.
"""

import asyncio
import os
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

import openai
import platformdirs
import pytest
from aiohttp import ClientSession, web
from aiohttp.test_utils import TestServer

from aidaemon.core.errors import ModelError
from aidaemon.llm.embedded.chat import EmbeddedModel, installed
from aidaemon.llm.embedded.protocol import Launch, Served
from tests.harness import eventually
from tests.llm.tiny import write_tiny_model

with pytest.MonkeyPatch.context() as patch:
    patch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")  # The hub client reads it on import.
    from aidaemon.llm.embedded.cache import publish, workspace
    from aidaemon.llm.embedded.catalog import SMALL_FILE, build_small
    from aidaemon.llm.embedded.hub import HubUnreachable

pytestmark = pytest.mark.timeout(900)  # Allows for the first download.
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="looks at processes in /proc")

# A folder of its own, or a later start of the daemon would settle for the small model.
CACHE_DIR = platformdirs.user_cache_path("aidaemon") / "models" / "tests"
PATIENCE_SECONDS = 60
# Half of it is over the 10 MB that the hub client reads at a time.
DOWNLOAD_BYTES = 24_000_000

Build = Callable[..., EmbeddedModel]


class FakeHub:
    """Answers every request for a file with the same status and body."""

    def __init__(self) -> None:
        self.status = 200
        self.body = b""
        self.requests = 0
        self.downloads = 0
        self.half_sent = asyncio.Event()
        self.may_finish = asyncio.Event()
        self.may_finish.set()

    async def answer(self, request: web.Request) -> web.StreamResponse:
        self.requests += 1
        if self.status != 200:
            return web.Response(status=self.status)
        response = web.StreamResponse(headers={"ETag": '"weights"', "X-Repo-Commit": "0" * 40})
        response.content_length = len(self.body)
        await response.prepare(request)
        if request.method == "GET":
            self.downloads += 1
            half = len(self.body) // 2
            await response.write(self.body[:half])
            self.half_sent.set()
            await self.may_finish.wait()
            await response.write(self.body[half:])
        return response


@pytest.fixture(scope="session")
def weights() -> Path:
    """Granite by name, since the hub would otherwise send the far larger default model."""
    with workspace(CACHE_DIR, print) as scratch:
        if not (CACHE_DIR / SMALL_FILE).exists():
            try:
                publish(build_small(scratch, print), CACHE_DIR)
            except HubUnreachable as error:
                pytest.skip(str(error))
    return CACHE_DIR / SMALL_FILE


@pytest.fixture
def tiny(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Under the small model's name, so that its folder serves as a cache."""
    return write_tiny_model(tmp_path_factory.mktemp("models") / SMALL_FILE)


@pytest.fixture
async def build(tmp_path: Path) -> AsyncIterator[Build]:
    built: list[EmbeddedModel] = []

    def build(cache_dir: Path = tmp_path, model_path: Path | None = None) -> EmbeddedModel:
        built.append(EmbeddedModel(Launch(cache_dir, model_path, threads=1, context_tokens=16384)))
        return built[-1]

    yield build
    for model in built:
        await model.close()


@pytest.fixture
async def hub(monkeypatch: pytest.MonkeyPatch) -> AsyncIterator[FakeHub]:
    hub = FakeHub()
    app = web.Application()
    app.router.add_get("/{path:.*}", hub.answer)
    async with TestServer(app) as server:
        use_hub(monkeypatch, server.port)
        yield hub


def use_hub(monkeypatch: pytest.MonkeyPatch, port: int | None) -> None:
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)


def connect(served: Served) -> openai.AsyncOpenAI:
    return openai.AsyncOpenAI(
        base_url=served.base_url, api_key=served.api_key, max_retries=0, timeout=PATIENCE_SECONDS
    )


async def ask(served: Served, text: str, **options: Any) -> Any:
    async with connect(served) as client:
        return await client.chat.completions.create(
            model=served.primary, messages=[{"role": "user", "content": text}], **options
        )


def proc_file(pid: int | str, name: str) -> bytes:
    try:
        return Path("/proc", str(pid), name).read_bytes()
    except (FileNotFoundError, ProcessLookupError):
        return b""


def model_processes(parent: int) -> list[int]:
    return [
        int(entry.name)
        for entry in Path("/proc").glob("[0-9]*")
        if f"\nPPid:\t{parent}\n".encode() in proc_file(entry.name, "status")
        and b"aidaemon.llm.embedded.child" in proc_file(entry.name, "cmdline")
    ]


def large_files(folder: Path) -> list[str]:
    return [path.name for path in folder.rglob("*") if path.stat().st_size > 1_000_000]


def test_the_daemon_imports_nothing_heavy() -> None:
    script = "import sys, aidaemon.llm.embedded.chat as e; e.installed(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert installed()
    assert not {"numpy", "gguf", "huggingface_hub", "xllamacpp"} & set(modules)


@pytest.mark.slow
async def test_a_cached_model_answers_quietly_without_the_hub(
    weights: Path, build: Build, hub: FakeHub, capfd: pytest.CaptureFixture[str]
) -> None:
    served = await build(CACHE_DIR).serve()
    reply = await ask(served, "What is the capital of France?", temperature=0, max_tokens=12)
    assert "Paris" in reply.choices[0].message.content
    assert (served.small, served.calls_tools, served.context_tokens) == (True, True, 16384)
    assert hub.requests == 0
    assert capfd.readouterr() == ("", "")


async def test_a_reply_that_never_ends_is_cut_off(tiny: Path, build: Build) -> None:
    reply = await ask(await build(tiny.parent).serve(), "Hello", extra_body={"ignore_eos": True})
    assert reply.choices[0].finish_reason == "length"
    assert reply.usage.completion_tokens == 1024


@pytest.mark.slow
async def test_a_short_request_leaves_the_long_prompt_cached(tiny: Path, build: Build) -> None:
    served = await build(tiny.parent).serve()
    prompt = "You have many skills. " * 30
    await ask(served, prompt + "Hello", max_tokens=1)
    await ask(served, "Does this apply?", max_tokens=1)
    reply = await ask(served, prompt + "Goodbye", max_tokens=1)
    assert reply.usage.prompt_tokens_details.cached_tokens >= len(prompt)


@pytest.mark.slow
async def test_generation_stops_when_the_client_leaves(weights: Path, build: Build) -> None:
    served = await build(model_path=weights).serve()
    async with connect(served) as client:
        stream = await client.chat.completions.create(
            model=served.primary,
            messages=[{"role": "user", "content": "Count."}],
            stream=True,
            max_tokens=8000,
            extra_body={"ignore_eos": True},
        )
        await anext(stream)
        await stream.close()
    # There is one slot, so this would otherwise queue behind minutes of counting.
    assert (await ask(served, "Hello", max_tokens=1)).choices


@needs_proc
async def test_the_child_is_kept_apart(
    tiny: Path, build: Build, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("OPENAI_API_KEY", "provider-secret")
    served = await build(tiny.parent).serve()
    [child] = model_processes(os.getpid())
    visible = proc_file(child, "environ") + proc_file(child, "cmdline")
    assert b"provider-secret" not in visible
    assert served.api_key.encode() not in visible
    assert os.getsid(child) != os.getsid(0)
    assert served.base_url.startswith("http://127.0.0.1:")
    async with ClientSession() as http:
        assert (await http.post(f"{served.base_url}/chat/completions", json={})).status == 401
        assert (await http.get(served.base_url.removesuffix("v1"))).status in (401, 404)


@needs_proc
@pytest.mark.slow
async def test_a_killed_child_is_restarted(tiny: Path, build: Build) -> None:
    model = build(tiny.parent)
    first = await model.serve()
    assert await model.serve() is first
    [child] = model_processes(os.getpid())
    os.kill(child, signal.SIGKILL)
    async with asyncio.timeout(PATIENCE_SECONDS):
        while (second := await model.serve()) is first:
            await asyncio.sleep(0.02)
    assert (await ask(second, "Hello", max_tokens=1)).choices
    await model.close()
    assert model_processes(os.getpid()) == []


@needs_proc
@pytest.mark.slow
async def test_the_child_dies_with_its_parent(tiny: Path) -> None:
    script = """
import asyncio, pathlib, sys
from aidaemon.llm.embedded.chat import EmbeddedModel
from aidaemon.llm.embedded.protocol import Launch

async def main():
    folder = pathlib.Path(sys.argv[1])
    model = EmbeddedModel(Launch(folder, model_path=None, threads=1, context_tokens=512))
    print((await model.serve()).context_tokens, flush=True)
    await asyncio.Event().wait()

asyncio.run(main())
"""
    command = [sys.executable, "-c", script, str(tiny.parent)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as parent:
        try:
            assert parent.stdout and parent.stdout.readline() == b"512\n"
            [child] = model_processes(parent.pid)
        finally:
            parent.kill()
    await eventually(lambda: not proc_file(child, "cmdline"))


@pytest.mark.slow
async def test_a_template_with_tools_is_noticed_and_told_not_to_think(
    build: Build, tmp_path: Path
) -> None:
    template = (
        "{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}"
        "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
        "{% for call in m.tool_calls or [] %}<tool_call>{{ call.function | tojson }}</tool_call>"
        "{% endfor %}<|im_end|>\n{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n"
        "{% if enable_thinking is false %}<think></think>{% endif %}{% endif %}"
    )
    path = write_tiny_model(tmp_path / "mine.gguf", template)
    served = await build(model_path=path).serve()
    assert (served.primary, served.calls_tools, served.small) == ("mine", True, False)
    async with ClientSession(headers={"Authorization": f"Bearer {served.api_key}"}) as http:
        response = await http.post(
            served.base_url.removesuffix("v1") + "apply-template",
            json={"messages": [{"role": "user", "content": "Hello"}]},
        )
        assert (await response.json())["prompt"].endswith("<think></think>")


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (None, "does not exist"),
        (b"<html>Sign in</html>", "is not a GGUF file"),
        (b"GGUF\x03\x00", "is truncated"),
        (b"GGUF" + struct.pack("<IQQ", 3, 0, 0), r"(?s)could not start.*architecture"),
    ],
    ids=["missing", "not-gguf", "cut-header", "no-model-inside"],
)
@pytest.mark.slow
async def test_a_bad_file_is_explained(
    build: Build, tmp_path: Path, content: bytes | None, complaint: str
) -> None:
    path = tmp_path / "model.gguf"
    if content:
        path.write_bytes(content)
    with pytest.raises(ModelError, match=complaint):
        await build(model_path=path).serve()


@pytest.mark.slow
async def test_a_truncated_file_works_once_it_is_whole(
    tiny: Path, build: Build, tmp_path: Path
) -> None:
    path = tmp_path / "model.gguf"
    path.write_bytes(tiny.read_bytes()[:-100])
    model = build(model_path=path)
    with pytest.raises(ModelError, match="is truncated"):
        await model.serve()
    path.unlink()
    path.symlink_to(tiny)
    assert (await model.serve()).primary == "model"


async def test_no_network_and_no_cache_names_the_fixes(
    build: Build, monkeypatch: pytest.MonkeyPatch
) -> None:
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        use_hub(monkeypatch, not_listening.getsockname()[1])
        with pytest.raises(ModelError, match=r"Could not reach.*model_path.*provider"):
            await build().serve()


@pytest.mark.parametrize(
    ("status", "complaint"), [(403, "refused ibm-granite/granite"), (503, "reach.*Qwen3.*503")]
)
@pytest.mark.slow
async def test_only_a_refusal_leads_to_the_small_model(
    build: Build, hub: FakeHub, tmp_path: Path, status: int, complaint: str
) -> None:
    hub.status = status
    (tmp_path / "SmolLM2-135M-Instruct-Q8_0.gguf").touch()  # An earlier release's can't call tools.
    with pytest.raises(ModelError, match=complaint):
        await build().serve()


@pytest.mark.slow
async def test_an_unusable_cache_folder_is_explained(
    build: Build, hub: FakeHub, tmp_path: Path
) -> None:
    (tmp_path / "file").touch()
    with pytest.raises(ModelError, match="Could not store"):
        await build(tmp_path / "file" / "models").serve()


@pytest.mark.slow
async def test_everyone_shares_one_download_even_if_the_first_caller_leaves(
    tiny: Path, build: Build, hub: FakeHub, tmp_path: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    hub.body = tiny.read_bytes().ljust(DOWNLOAD_BYTES, b"\0")
    hub.may_finish.clear()
    model = build()
    impatient = asyncio.create_task(model.serve())
    await hub.half_sent.wait()
    others = asyncio.gather(model.serve(), model.serve(), build().serve())
    impatient.cancel()
    await eventually(lambda: "Waiting for another process" in capsys.readouterr().err)
    hub.may_finish.set()
    first, second, other_process = await others
    assert first is second
    assert first.primary == other_process.primary == "Qwen3-1.7B-Q4_K_M"
    assert not first.small
    assert hub.downloads == 1
    assert large_files(tmp_path) == ["Qwen3-1.7B-Q4_K_M.gguf"]
    assert "100% of 24 MB" in capsys.readouterr().err


@pytest.mark.slow
async def test_closing_in_mid_download_does_not_spoil_the_next_start(
    tiny: Path, build: Build, hub: FakeHub, tmp_path: Path
) -> None:
    hub.body = tiny.read_bytes().ljust(DOWNLOAD_BYTES, b"\0")
    hub.may_finish.clear()
    model = build()
    waiting = asyncio.create_task(model.serve())
    await eventually(lambda: large_files(tmp_path))
    await model.close()
    with pytest.raises(ModelError, match="shut down"):
        await waiting
    hub.may_finish.set()
    await build().serve()
    assert large_files(tmp_path) == ["Qwen3-1.7B-Q4_K_M.gguf"]
