"""The APIs by which a model can be called."""

from collections.abc import AsyncGenerator, Callable
from typing import Protocol

from aidaemon.config.providers import Server
from aidaemon.llm.anthropic import Messages
from aidaemon.llm.chat import ChatCompletions
from aidaemon.llm.embedded.provider import EmbeddedChat
from aidaemon.llm.ollama import Ollama
from aidaemon.llm.or_chat import OrChat
from aidaemon.llm.responses import Responses
from aidaemon.llm.wire import Answer, Piece, Request


class Provider(Protocol):
    """One wire format. Each call names the server, as the embedded one moves when it restarts."""

    async def prepare(self, server: Server) -> None:
        """Do what is slow, such as importing an SDK, off the event loop. Comes before each call."""

    def stream(
        self, server: Server, model: str, request: Request
    ) -> AsyncGenerator[Piece | Answer]:
        """Send one request, and give pieces and then the answer. Every failure is a ModelError."""

    async def close(self) -> None: ...


# By `Server.api`.
PROVIDERS: dict[str, Callable[[], Provider]] = {
    "chat": ChatCompletions,
    "ollama": Ollama,
    "responses": Responses,
    "anthropic": Messages,
}


def provider_for(server: Server) -> Provider:
    if server.is_embedded:
        return EmbeddedChat()
    provider = PROVIDERS[server.api]()
    return OrChat(provider, ChatCompletions()) if server.may_be_chat_only else provider
