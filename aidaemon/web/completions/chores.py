"""What a front end asks for by itself, such as a title. It is one plain call, and no turn."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from aidaemon.config.schema import TurnSettings
from aidaemon.core.errors import InvalidInput, ModelError
from aidaemon.core.events import ModelReplied
from aidaemon.core.messages import Message
from aidaemon.core.secrets import Redactor
from aidaemon.core.shares import Places
from aidaemon.core.text import clip
from aidaemon.engine.agent.history import MAX_CHARS, fit, repaired, split_turns
from aidaemon.llm.models import Models
from aidaemon.llm.wire import Request
from aidaemon.web.completions.request import ClientMessage, Completion
from aidaemon.web.completions.response import FAST_MODEL

# How each default prompt starts, and something that comes later in it. A person writes neither.
# "### Task:" alone won't do: Open WebUI also puts it before a question about a document.
_PROMPTS = (
    # Open WebUI
    ("### Task:\nGenerate a concise", "<chat_history>"),
    ("### Task:\nGenerate 1-3 broad tags", "<chat_history>"),
    ("### Task:\nSuggest 3-5 relevant follow-up", "<chat_history>"),
    ("### Task:\nAnalyze the chat history to determine", "<chat_history>"),
    ("### Task:\nGenerate a detailed prompt for", "<chat_history>"),
    ("### Task:\nYou are an autocompletion system", "<text>"),
    ("Create a concise, 3-5 word title with an emoji", "Suitable Emojis for the summary"),
    ("Your task is to reflect the speaker's likely facial expression", "Interpret emotions"),
    # LibreChat
    ("Provide a concise, 5-word-or-less title for the conversation", "\nConversation:\n"),
    ("Analyze this conversation and provide:\n1. The detected language", "A concise title"),
    ("Please generate a concise", "||>Title:"),
    # Chatbox
    ("Based on the chat history, give this conversation a name", "Here's the conversation"),
    # NextChat
    ("Please generate a four to five word title summarizing", "without any lead-in"),
)
# LobeChat's come as the system message, before the chat as one message.
_SYSTEM_PROMPTS = (
    "You are a professional conversation summarizer. Generate a concise title",
    "你是一名擅长会话的助理，你需要将用户的会话总结为",
)


def is_chore(body: Completion) -> bool:
    first, last = body.messages[0], body.messages[-1].text.lstrip()
    return (
        body.model == FAST_MODEL
        or any(last.startswith(start) and later in last for start, later in _PROMPTS)
        or (first.is_system and first.text.startswith(_SYSTEM_PROMPTS))
    )


class Chores:
    def __init__(self, models: Models, redactor: Redactor, settings: TurnSettings) -> None:
        self._models = models
        self._redactor = redactor
        self._timeout_secs = settings.timeout_secs
        self._running = Places(settings.max_running, owners_wait=False)

    async def do(self, given: Sequence[ClientMessage]) -> ModelReplied:
        async with self._running.taken():
            await self._models.prepare()
            messages = await asyncio.to_thread(self._messages, given)
            try:
                async with asyncio.timeout(self._timeout_secs):
                    request = Request("chore", messages, tier="fast", hurried=True)
                    reply = await self._models.complete(request)
            except TimeoutError:
                raise ModelError(
                    f"The model did not answer in {self._timeout_secs:g} s (turns.timeout_secs)."
                ) from None
        text = self._redactor.known(reply.message.content)
        return replace(reply, message=Message("assistant", text))

    def _messages(self, given: Sequence[ClientMessage]) -> list[Message]:
        room, redact = min(self._models.window_chars, MAX_CHARS), self._redactor.known
        *earlier, last = given
        if not last.text.strip():
            raise InvalidInput("The message is empty. Write something.")
        system = clip(redact("\n\n".join(m.text for m in earlier if m.is_system)), room // 4)
        past = split_turns(
            Message(m.role, redact(m.text))
            for m in earlier
            if m.role == "user" or m.role == "assistant"
        )
        # Some send their request as a system message, with no other.
        talk = repaired(fit(past, [Message("user", redact(last.text))], room - len(system)))
        return [Message("system", system), *talk] if system else talk
