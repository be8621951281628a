"""Which chat model runs when the user names none, and with what sampling."""

from dataclasses import dataclass
from pathlib import Path

from aidaemon.core.errors import ModelError
from aidaemon.llm.embedded.cache import publish, workspace
from aidaemon.llm.embedded.convert_llama import LLAMA_SOURCE_FILES, convert_llama
from aidaemon.llm.embedded.hub import HubRefused, Repository
from aidaemon.llm.embedded.protocol import Notice, Report

_DEFAULT = Repository("ggml-org/Qwen3-1.7B-GGUF", "daeb8e2d528a760970442092f6bf1e55c3b659eb")
_DEFAULT_FILE = "Qwen3-1.7B-Q4_K_M.gguf"
_DEMONSTRATION = Repository("HuggingFaceTB/SmolLM2-135M-Instruct", "main")
DEMONSTRATION_FILE = "SmolLM2-135M-Instruct-Q8_0.gguf"


@dataclass(frozen=True)
class Sampling:
    """Defaults, which a request may override."""

    temperature: float = 0.7
    top_p: float = 0.8
    top_k: int = 20
    repeat_penalty: float = 1.0
    max_reply_tokens: int = 4096


@dataclass(frozen=True)
class ChatModel:
    path: Path
    demonstration: bool = False

    @property
    def sampling(self) -> Sampling:
        if self.demonstration:
            # A model this small rambles when sampled freely, and loops unless repeats cost it.
            return Sampling(temperature=0.2, top_p=0.9, repeat_penalty=1.15, max_reply_tokens=256)
        return Sampling()


def default_chat_model(cache_dir: Path, report: Report) -> ChatModel:
    try:
        if model := _cached(cache_dir):
            return model
        with workspace(cache_dir, report) as scratch:
            # Another process may have fetched it while this one waited for the lock.
            return _cached(cache_dir) or _fetch(cache_dir, scratch, report)
    except OSError as error:
        raise ModelError(
            f"Could not store the embedded model in {cache_dir}: {error}. "
            "Make sure that the folder is writable and has 1.5 GB free."
        ) from error


def _cached(cache_dir: Path) -> ChatModel | None:
    best_first = (
        ChatModel(cache_dir / _DEFAULT_FILE),
        ChatModel(cache_dir / DEMONSTRATION_FILE, demonstration=True),
    )
    return next((model for model in best_first if model.path.is_file()), None)


def _fetch(cache_dir: Path, scratch: Path, report: Report) -> ChatModel:
    try:
        downloaded = _DEFAULT.download(_DEFAULT_FILE, scratch, report)
    except HubRefused:
        report(Notice(f"The model hub refused {_DEFAULT.name}. Fetching a demonstration model."))
        converted = build_demonstration(scratch, report)
        return ChatModel(publish(converted, cache_dir), demonstration=True)
    return ChatModel(publish(downloaded, cache_dir))


def build_demonstration(scratch: Path, report: Report) -> Path:
    for filename in LLAMA_SOURCE_FILES:
        _DEMONSTRATION.download(filename, scratch, report)
    report(Notice(f"Converting {_DEMONSTRATION.name} to GGUF. This happens only once."))
    converted = scratch / DEMONSTRATION_FILE
    convert_llama(scratch, converted, pre_tokenizer="smollm")
    return converted
