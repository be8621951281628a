"""Ollama's own API. Its /v1 can't set the context, and drops the messages that don't fit."""

import json
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

from aidaemon.config.presets import PRESETS
from aidaemon.config.providers import Server
from aidaemon.core.errors import ContextOverflow, ModelError, RequestRejected
from aidaemon.core.intake import read_json
from aidaemon.llm.chat import ChatCompletions
from aidaemon.llm.chat.assembly import Assembly
from aidaemon.llm.chat.body import wire_messages
from aidaemon.llm.chat.dialect import Dialect
from aidaemon.llm.chat.thinking import merged, thoughtless
from aidaemon.llm.failures import Adapted, Garbled, Mistaken, from_body
from aidaemon.llm.openai_client import explained
from aidaemon.llm.wire import Answer, Piece, Request, encoded

_NO_MODEL = re.compile(r"model .{1,300} not found")
_OWN_CONTEXT = re.compile(r"^num_ctx\s+(\d{1,9})$", re.MULTILINE)
_IN_THE_CLOUD = re.compile(r"^https://ollama\.com/|[:-]cloud$")
_LEVELS = {"minimal": "low", "xhigh": "high"}


@dataclass(frozen=True)
class _Model:
    # The same in each call, since another size has Ollama load the model again.
    context: int
    longest_context: int | None
    takes_levels: bool = True


class Ollama(ChatCompletions):
    def __init__(self) -> None:
        super().__init__()
        self._models: dict[str, _Model] = {}
        self._only_v1 = False

    async def stream(
        self, server: Server, model: str, request: Request
    ) -> AsyncGenerator[Piece | Answer]:
        route = super().stream if self._only_v1 else self._native
        async with aclosing(route(server, model, request)) as events:
            async for event in events:
                yield event

    async def _native(
        self, server: Server, model: str, request: Request
    ) -> AsyncGenerator[Piece | Answer]:
        known = self._models[model] = self._models.get(model) or await self._look_up(server, model)
        if model == server.primary and known.context != server.context_tokens:
            raise Mistaken(replace(server, context_tokens=known.context))
        body, assembly = _body(request, server, model, known), Assembly()
        try:
            with explained(server, model):
                async with aclosing(self._lines(server, body)) as lines:
                    async for line in lines:
                        yield assembly.add(_as_chunk(line))
                yield assembly.answer(server.name)
        except ContextOverflow as error:
            fix = f"Raise {server.section}.context_tokens"
            if known.context == known.longest_context:
                fix = "That is all that it can read, so choose another model"
            refusal = ContextOverflow(
                f"The request does not fit {model}'s context of {known.context:,} tokens. {fix}."
            )
            refusal.cost_nothing = True
            raise refusal from error
        except RequestRejected as error:
            if body.get("think") and known.takes_levels and "think" in str(error):
                self._models[model] = replace(known, takes_levels=False)
                raise Adapted(str(error)) from error
            raise

    async def _lines(self, server: Server, body: dict[str, Any]) -> AsyncGenerator[Any]:
        client = await self._sdk(server)
        import openai

        try:
            stream = await client.post(
                _address(server, "chat"),
                content=encoded(body),
                cast_to=object,
                stream=True,
                stream_cls=openai.AsyncStream[object],
            )
        except openai.APIStatusError as error:
            if error.status_code in (404, 405) and "json" not in error.response.headers.get(
                "content-type", ""
            ):
                raise self._no_api() from error
            raise
        async with stream, aclosing(stream.response.aiter_bytes()) as chunks:
            # Not `aiter_lines`, which also splits at characters that JSON leaves unescaped.
            rest = b""
            async for chunk in chunks:
                *lines, rest = (rest + chunk).split(b"\n")
                for line in filter(bytes.strip, lines):
                    yield _read(server, body["model"], line)
            if rest.strip():
                yield _read(server, body["model"], rest)

    async def _look_up(self, server: Server, model: str) -> _Model:
        """Unless the config gives a size, a larger one that Ollama was set up with is kept."""
        shown = await self._ask(server, model, "show")
        if not isinstance(shown, dict):
            raise self._no_api()
        try:
            info = shown.get("model_info") or {}
            longest = int(info.get(f"{info.get('general.architecture')}.context_length", 0))
            sizes = [PRESETS["ollama"].context_tokens]
            sizes += map(int, _OWN_CONTEXT.findall(shown.get("parameters") or ""))
            if _IN_THE_CLOUD.search(f"{server.base_url} {model}") or shown.get("remote_host"):
                # Such a model has its whole context, at no cost in memory.
                sizes.append(longest or server.context_tokens)
            running = await self._ask(server, model, "ps") or {}
            for loaded in running.get("models") or ():
                if loaded.get("name") in (model, f"{model}:latest"):
                    sizes.append(int(loaded.get("context_length") or 0))
            options: Any = server.settings.extra_body.get("options") or {}
            wanted = int(options.get("num_ctx") or server.settings.context_tokens or max(sizes))
        except (AttributeError, OverflowError, TypeError, ValueError) as error:
            raise self._no_api() from error
        return _Model(min(wanted, longest or wanted), longest or None)

    async def _ask(self, server: Server, model: str, route: str) -> Any:
        """None if there is no such route, as behind a proxy that passes on only /v1."""
        client, url = await self._sdk(server), _address(server, route)
        import httpx2
        import openai

        with explained(server, model):
            try:
                if route == "show":
                    response = await client.post(
                        url, body={"model": model}, cast_to=httpx2.Response
                    )
                else:
                    response = await client.get(url, cast_to=httpx2.Response)
                return read_json(response.content)
            except ValueError:
                return None
            except openai.APIStatusError as error:
                if _NO_MODEL.search(str(error.body)):
                    absent = ModelError(
                        f"Ollama does not have {model}. Run `ollama pull {model}`, "
                        f"or name another under {server.section}.models."
                    )
                    absent.cost_nothing = True
                    raise absent from error
                if error.status_code in (408, 429, 500, 502, 503, 504):
                    raise
                return None

    def _no_api(self) -> Adapted:
        self._only_v1 = True
        return Adapted("The server has only /v1.")


def _address(server: Server, route: str) -> str:
    return f"{server.base_url.removesuffix('/v1')}/api/{route}"


def _read(server: Server, model: str, line: bytes) -> Any:
    value = read_json(line)
    if isinstance(value, dict) and value.get("error"):
        raise from_body(server, model, value["error"])
    return value


def _body(request: Request, server: Server, model: str, known: _Model) -> dict[str, Any]:
    body: dict[str, Any] = {
        "model": model,
        "messages": _messages(request, server),
        "stream": True,
        # With these, what does not fit is refused, and an answer that outgrows it is cut.
        "truncate": False,
        "shift": False,
        "options": {"num_ctx": known.context, "num_predict": server.max_answer_tokens},
    }
    if request.tools:
        body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
    effort = "none" if request.hurried else server.settings.reasoning_effort
    # This family can't stop thinking, and takes no notice of being told to.
    effort = "low" if effort == "none" and "gpt-oss" in model else effort
    if effort == "none":
        body["think"] = False
    elif effort and known.takes_levels:
        body["think"] = _LEVELS.get(effort, effort)
    extra: dict[str, Any] = server.settings.extra_body
    if request.hurried:
        extra = {key: value for key, value in thoughtless(extra).items() if key != "think"}
    return merged(body, extra)


def _messages(request: Request, server: Server) -> list[dict[str, Any]]:
    messages, names = [], {}
    for chat in wire_messages(request.messages, server.name, Dialect()):
        message = {"role": chat["role"], "content": chat["content"]}
        if isinstance(chat["content"], list):
            text, *images = chat["content"]
            message["content"] = text["text"]
            message["images"] = [image["image_url"]["url"].partition(",")[2] for image in images]
        if thought := chat.get("reasoning_content"):
            message["thinking"] = thought
        for call in chat.get("tool_calls", ()):
            names[call["id"]] = name = call["function"]["name"]
            function = {"name": name, "arguments": json.loads(call["function"]["arguments"])}
            message.setdefault("tool_calls", []).append({"id": call["id"], "function": function})
        if call_id := chat.get("tool_call_id"):
            message |= {"tool_call_id": call_id, "tool_name": names[call_id]}
        messages.append(message)
    return messages


def _as_chunk(line: Any) -> dict[str, Any]:
    """As chat completions would have sent it."""
    try:
        message = line.get("message") or {}
        delta = {
            "content": message.get("content"),
            "reasoning_content": message.get("thinking") or None,
            "tool_calls": [
                {"id": call.get("id"), "function": call["function"]}
                for call in message.get("tool_calls") or ()
            ],
        }
        reason = line.get("done") and (line.get("done_reason") or "stop")
        usage = {
            "prompt_tokens": line.get("prompt_eval_count"),
            "completion_tokens": line.get("eval_count"),
        }
    except (AttributeError, LookupError, TypeError) as error:
        raise Garbled("the answer is not in Ollama's format") from error
    return {"choices": [{"delta": delta, "finish_reason": reason}], "usage": usage}
