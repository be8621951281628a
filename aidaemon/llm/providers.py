"""The APIs by which a model can be called."""

from collections.abc import AsyncGenerator
from pkgutil import resolve_name
from typing import Protocol

from aidaemon.config.providers import Server
from aidaemon.llm.or_chat import OrChat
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


# By `Server.api`. Only those in use are imported.
PROVIDERS = {
    "chat": "chat:ChatCompletions",
    "ollama": "ollama:Ollama",
    "responses": "responses:Responses",
    "anthropic": "anthropic:Messages",
}


def provider_for(server: Server) -> Provider:
    if server.is_embedded:
        return new_provider("embedded.provider:EmbeddedChat")
    provider = new_provider(PROVIDERS[server.api])
    if server.may_be_chat_only:
        return OrChat(provider, new_provider(PROVIDERS["chat"]))
    return provider


def new_provider(name: str) -> Provider:
    provider: Provider = resolve_name(f"aidaemon.llm.{name}")()
    return provider
