"""The chat models that are fetched when the user names none."""

from pathlib import Path

from aidaemon.llm.embedded import convert
from aidaemon.llm.embedded.cache import fetched
from aidaemon.llm.embedded.hub import HubRefused, Repository
from aidaemon.llm.embedded.protocol import Report

_DEFAULT = Repository("ggml-org/Qwen3-1.7B-GGUF", "daeb8e2d528a760970442092f6bf1e55c3b659eb")
_DEFAULT_FILE = "Qwen3-1.7B-Q4_K_M.gguf"
_SMALL = Repository("ibm-granite/granite-4.0-350m", "bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2")
SMALL_FILE = "granite-4.0-350m-Q8_0.gguf"


def chat_model_file(cache_dir: Path, report: Report) -> Path:
    def fetch(scratch: Path) -> Path:
        try:
            return _DEFAULT.download(_DEFAULT_FILE, scratch, report)
        except HubRefused:
            report(f"The model hub refused {_DEFAULT.name}. Fetching a smaller model.")
            return build_small(scratch, report)

    best_first = [cache_dir / _DEFAULT_FILE, cache_dir / SMALL_FILE]
    return fetched(best_first, fetch, report, "model", "1.5 GB")


def build_small(scratch: Path, report: Report) -> Path:
    for filename in convert.GRANITE_SOURCE_FILES:
        _SMALL.download(filename, scratch, report)
    report(f"Converting {_SMALL.name} to GGUF. This happens only once.")
    convert.granite(scratch, scratch / SMALL_FILE)
    return scratch / SMALL_FILE
