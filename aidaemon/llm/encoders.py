"""Models that turn text into vectors: the provider's, or the embedded one."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from aidaemon.config.load import Config
from aidaemon.config.providers import Server
from aidaemon.core.text import normalized, well_formed
from aidaemon.llm.budget import Attempt, Budget
from aidaemon.llm.embedded.encoder import NAME
from aidaemon.llm.embedded.encoder.process import EncoderProcess, installed
from aidaemon.llm.models import Models
from aidaemon.llm.openai_client import OpenAIClient
from aidaemon.llm.wire import Usage

# Up to this many skills, `auto` does without: the model sees them all listed.
FEW_SKILLS = 20

# A token is at least a character, so this fits the smallest window that encoders have.
_TEXT_CHARS = 500
# For the daemon, and the conversion at the first use.
_MEMORY_NEEDED = 500 * 10**6
# Of the background's threads, by default. Each takes a few megabytes.
_MOST_THREADS = 4


class ProviderEncoder:
    # How many texts to send at once, when nobody is waiting for them.
    batch_size = 32
    # Whether another model could come to be served under its name.
    may_change = True

    def __init__(self, server: Server, budget: Budget) -> None:
        self._model = server.settings.models.embedding
        # For people, and for telling its vectors from any other model's.
        self.name = f"{self._model} ({server.name})"
        self.identity = f"{self._model} {server.base_url}"
        self._server = server
        self._budget = budget
        self._client = OpenAIClient()

    async def start(self) -> None:
        await self._client.prepare(self._server)

    async def encode(self, texts: Sequence[str], background: bool = False) -> list[bytes]:
        """One attempt and no fallback, since two models' vectors can't be compared."""
        self._budget.check(self._server)
        texts = [_fitted(text) for text in texts]
        attempt = Attempt("embed", self._server.name, self._model, sum(map(len, texts)))
        with self._budget.counting(attempt):
            vectors, tokens = await self._client.embed(self._server, self._model, texts)
            attempt.usage = Usage(tokens) if tokens else None
        return vectors

    async def close(self) -> None:
        await self._client.close()


class EmbeddedEncoder:
    name = f"{NAME} (embedded)"
    identity = NAME
    may_change = False

    def __init__(self, cache_dir: Path, threads: int | None) -> None:
        threads = threads or min(os.cpu_count() or 1, _MOST_THREADS)
        # A message that arrives shares the cores with what is left of a batch.
        self.batch_size = 8 * threads
        # A folder and so a lock of its own: its download must not hold up the chat model's.
        self._process = EncoderProcess(cache_dir.absolute() / "models" / "encoder", threads)

    async def start(self) -> None:
        await self._process.start()

    async def encode(self, texts: Sequence[str], background: bool = False) -> list[bytes]:
        return await self._process.encode([_fitted(text) for text in texts], background)

    async def close(self) -> None:
        await self._process.close()


Encoder = ProviderEncoder | EmbeddedEncoder


def choose_encoder(config: Config, models: Models) -> Encoder | str:
    """The one that the settings ask for, or why there is none. Nothing is started yet."""
    wanted = config.settings.skills.embeddings
    if wanted == "off":
        return 'skills.embeddings is "off"'
    for server in () if wanted == "local" else config.servers:
        if server.settings.models.embedding and not server.is_embedded:
            return ProviderEncoder(server, models.budget)
    if wanted == "provider":
        return "provider.models.embedding is not set"
    if not installed():
        missing = "the `local` extra is not installed"
        return missing if wanted == "local" else f"{missing} and no embedding model is set"
    if wanted == "auto" and _free_memory() < _MEMORY_NEEDED:
        return 'under 500 MB of memory is free (skills.embeddings = "local" would try anyway)'
    return EmbeddedEncoder(config.cache_dir, config.settings.embedded.threads)


def _fitted(text: str) -> str:
    # Normalised first, as the tokenizer would: one character can stand for many.
    return normalized("NFKC", well_formed(text)).strip()[:_TEXT_CHARS] or "."


def _free_memory() -> int:
    """The least of what the machine has free, and what a container or a service may use."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with suppress(OSError, ValueError, IndexError):
        available = Path("/proc/meminfo").read_text().partition("MemAvailable:")[2]
        limits.append(int(available.split()[0]) * 1024)
        group = Path(Path("/proc/self/cgroup").read_text().rpartition("::/")[2].strip())
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):
                limits.append(int(("/sys/fs/cgroup" / folder / "memory.max").read_text()))
    return min(limits)
