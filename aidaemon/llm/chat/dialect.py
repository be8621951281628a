"""How one model's chat completions differ from the plainest kind."""

import re
from dataclasses import dataclass, replace
from typing import Literal
from urllib.parse import urlsplit

from aidaemon.config.presets import PRESETS
from aidaemon.config.providers import Server
from aidaemon.llm.wire import Request

_LEAST_FIRST = ("none", "minimal", "low")
_TAKE_EFFORT = ("openai", "openrouter", "gemini", "groq", "deepseek")
_ABOUT_EFFORT = re.compile("reasoning(?!_content|_details| details)|thinking(?![`' ]+block)")
_WANTS_REASONING = re.compile("reasoning_content.*(passed back|missing)|missing.*reasoning_content")


@dataclass(frozen=True)
class Dialect:
    """What one model turned out to accept."""

    vendor: str = ""
    token_limit: Literal["max_tokens", "max_completion_tokens"] | None = "max_tokens"
    stream_options: bool = True
    short_ids: bool = False
    nullable: bool = False
    cache_marks: bool = False
    # Each of the assistant's messages must have `reasoning_content`, whoever wrote it.
    wants_reasoning: bool = False
    # It may, so it is worth asking it not to. Others are spared a field that they might refuse.
    reasons: bool = False
    # Servers of open models switch thinking off in the chat template.
    template_switch: bool = False
    refused_efforts: frozenset[str] = frozenset()
    # Left out of hurried calls, because one was refused with no word of why.
    suspected_efforts: frozenset[str] = frozenset()
    tools_bar_reasoning: bool = False

    @classmethod
    def of(cls, server: Server, model: str) -> "Dialect":
        """What to try first."""
        if server.is_embedded:
            # Its own cap on an answer's length suits the model, and ours would override it.
            return cls(token_limit=None, template_switch=True)
        vendor = _vendor(server)
        always_thinks = vendor == "groq" and "gpt-oss" in model
        return cls(
            vendor,
            "max_completion_tokens" if vendor == "openai" else "max_tokens",
            stream_options=vendor != "mistral",
            short_ids=vendor == "mistral",
            nullable=vendor == "groq",
            cache_marks=vendor == "openrouter" and "anthropic/" in model,
            wants_reasoning=vendor == "deepseek",
            reasons=vendor in _TAKE_EFFORT or bool(server.settings.reasoning_effort),
            template_switch=not vendor,
            refused_efforts=frozenset(("none", "minimal") if always_thinks else ()),
        )

    def effort(self, server: Server, request: Request) -> str:
        """Empty to leave it to the server."""
        wanted: tuple[str, ...] = (server.settings.reasoning_effort,)
        if request.tools and self.tools_bar_reasoning:
            wanted = ("none",)
        elif request.hurried:
            unsuspected = tuple(e for e in _LEAST_FIRST if e not in self.suspected_efforts)
            wanted = unsuspected if self.reasons else ()
        return next((effort for effort in wanted if effort not in self.refused_efforts), "")

    def after(self, complaint: str, server: Server, request: Request) -> "Dialect":
        """The dialect that leaves out what a 400 complained of; unchanged if it names nothing."""
        text, effort = complaint.lower(), self.effort(server, request)
        if _WANTS_REASONING.search(text):
            return replace(self, wants_reasoning=True)
        if self.token_limit and self.token_limit in text:
            renamed = self.token_limit == "max_tokens" and re.search(
                "max_completion_tokens|unsupported|not supported", text
            )
            return replace(self, token_limit="max_completion_tokens" if renamed else None)
        if "stream_options" in text:
            return replace(self, stream_options=False)
        if re.search(r"call.id.*\b(9|nine)\b", text):
            return replace(self, short_ids=True)
        if "cache_control" in text:
            return replace(self, cache_marks=False)
        if "chat_template_kwargs" in text and self.template_switch:
            return replace(self, template_switch=False)
        if "tools with reasoning" in text and not self.tools_bar_reasoning:
            return replace(self, tools_bar_reasoning=True)
        if effort and _ABOUT_EFFORT.search(text):
            return replace(self, refused_efforts=self.refused_efforts | {effort})
        if request.hurried and self.reasons and (effort or not self.vendor):
            # Gemini doesn't say that it is the level, nor some servers that it is the field.
            suspects = [effort] if self.vendor else _LEAST_FIRST
            return replace(self, suspected_efforts=self.suspected_efforts.union(suspects))
        return self


def _vendor(server: Server) -> str:
    """Its preset's name, also if the config gives only the address."""
    if server.name in PRESETS:
        return server.name
    host = urlsplit(server.base_url).netloc
    return next((name for name, p in PRESETS.items() if urlsplit(p.base_url).netloc == host), "")
