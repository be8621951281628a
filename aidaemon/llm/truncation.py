"""Tells from a server's count of tokens that it read only a part of the prompt."""

import re

from aidaemon.llm.wire import Request

# Tokenizers split text at least this finely: words, numbers, and runs of punctuation.
_TOKEN = re.compile(r"[^\w\s]?[^\W\d]+|\d{1,3}|[^\w\s]+")
# Less than this fits in the smallest context that Ollama starts with.
_SURE_TO_FIT_CHARS = 4096
# A template may leave out some of a tool's schema.
_MARGIN = 0.9
OLLAMA_FIX = "start it with OLLAMA_CONTEXT_LENGTH=16384"


def looks_truncated(counted: int, estimate: int) -> bool:
    """Servers that cut silently stop at a context size, or count far less than was sent."""
    at_a_limit = any(size - 8 <= counted <= size + 2 for size in (2048, 4096, 8192, 16384, 32768))
    return counted >= 1000 and estimate > counted * (1.1 if at_a_limit else 2)


def lost_messages(counted: int, request: Request) -> bool:
    """Ollama drops whole messages, so its count may stop anywhere. It is too low to be true."""
    texts = [message.content for message in request.messages]
    texts += [call.arguments for message in request.messages for call in message.tool_calls]
    if len(text := " ".join([*texts, *map(str, request.tools)])) < _SURE_TO_FIT_CHARS:
        return False
    return 0 < counted < _TOKEN.subn("", text)[1] * _MARGIN
