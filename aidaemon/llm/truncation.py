"""Tells from a server's count of tokens that it read only a part of the prompt."""

import re

from aidaemon.llm.budget import Attempt, estimated_tokens
from aidaemon.llm.wire import Answer, Request

# Tokenizers split text at least this finely: words, numbers, and runs of punctuation.
_TOKEN = re.compile(r"[^\w\s]?[^\W\d]+|\d{1,3}|[^\w\s]+")
# Less than this fits in the smallest context that Ollama starts with.
_SURE_TO_FIT_CHARS = 4096
_USUAL_CONTEXT = 4096
_FEWEST_OF_ESTIMATE = 0.8
_MARGIN = 0.9
_KEYWORDS = re.compile(r"'\w+':")
_WORD = re.compile(r"[^\W\d]+")
OLLAMA_FIX = "start it with OLLAMA_CONTEXT_LENGTH=16384"


def missed(answer: Answer, request: Request, attempt: Attempt) -> str:
    """A warning, if there is cause for one."""
    counted, estimate = attempt.call.prompt_tokens, estimated_tokens(attempt.sent)
    doubtful = answer.unguarded and attempt.usage
    if _looks_truncated(counted, estimate) or (doubtful and lost_messages(counted, request)):
        what = "missed"
    elif doubtful and estimate > _USUAL_CONTEXT and counted < estimate * _FEWEST_OF_ESTIMATE:
        what = "may have missed"
    else:
        return ""
    return (
        f"{attempt.provider} read only {counted:,} of about {estimate:,} tokens, so it {what} "
        f"part of the prompt. Raise the server's context size; for Ollama, {OLLAMA_FIX}."
    )


def _looks_truncated(counted: int, estimate: int) -> bool:
    """Servers that cut silently stop at a context size, or count far less than was sent."""
    at_a_limit = any(size - 8 <= counted <= size + 2 for size in (2048, 4096, 8192, 16384, 32768))
    return counted >= 1000 and estimate > counted * (1.1 if at_a_limit else 2)


def lost_messages(counted: int, request: Request) -> bool:
    """Ollama drops whole messages, so its count may stop anywhere. It is too low to be true."""
    texts = [message.content for message in request.messages]
    texts += [call.arguments for message in request.messages for call in message.tool_calls]
    # Templates write a schema in their own ways, and some show tools only with a user's message.
    if request.messages[-1].role == "user":
        texts += _WORD.findall(_KEYWORDS.sub("", str(request.tools)))
    if len(text := " ".join(texts)) < _SURE_TO_FIT_CHARS:
        return False
    return 0 < counted < _TOKEN.subn("", text)[1] * _MARGIN
