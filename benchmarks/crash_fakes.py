"""The tests' fake servers, made unreliable, and noting what reaches each chat."""

import asyncio
import random
import re
from collections import Counter
from typing import Any

from aiohttp import web

from benchmarks.crash_checks import Chunk, Evidence
from tests.fakes import model, slack, telegram

TOOL = "charge"
MODEL_PATIENCE_SECS = 2
_FAULTS = ("429", "500", "stall", "broken")
_FAULT_RATE = 0.12
_PARAGRAPH = " word" * 600


class Weather:
    """Decides the faults, and keeps the evidence."""

    def __init__(self, seed: int) -> None:
        self.evidence = Evidence()
        self.random = random.Random(f"faults {seed}")
        self.stormy = False
        self.life = 0
        self.faults: Counter[str] = Counter()

    def fault(self, server: str) -> str | None:
        if not self.stormy or self.random.random() > _FAULT_RATE:
            return None
        fault = self.random.choice(_FAULTS)
        self.faults[f"{server} {fault}"] += 1
        return fault

    async def delay(self, longest_secs: float) -> None:
        await asyncio.sleep(self.random.uniform(0, longest_secs))

    def arrive(self, chat: str, text: str, *, confirmed: bool = True) -> None:
        self.evidence.arrived[chat].append(Chunk(text, self.life, confirmed))

    async def answer(self, seen: model.Seen) -> object:
        """The model: it calls the tool once if the message is meant to, and names each part."""
        asked = [m["content"] for m in seen.messages if m["role"] == "user"][-1]
        message = self.evidence.sent[int(re.findall(r"^m(\d+)$", asked, re.MULTILINE)[-1])]
        fault = self.fault("model")
        await (asyncio.sleep(2 * MODEL_PATIENCE_SECS) if fault == "stall" else self.delay(0.1))
        if fault in ("429", "500"):
            return model.Failure(int(fault))
        if fault == "broken":
            return model.Reply("Half an ans", broken=True)
        if message.uses_tool and seen.messages[-1]["role"] != "tool":
            return model.Reply(calls=[_tool_call(TOOL, {"order": message.text})])
        filler = _PARAGRAPH if message.parts > 1 else ""
        return "\n\n".join(f"{message.text}p{part}{filler}" for part in range(message.parts))


# The fakes have no annotations.
_tool_call: Any = model.tool_call
_Telegram: Any = telegram.FakeTelegram
_Slack: Any = slack.FakeSlack


class Telegram(_Telegram):  # type: ignore[misc]
    def __init__(self, weather: Weather) -> None:
        super().__init__()
        self._weather = weather

    async def _answer(self, method: str, fields: dict[str, Any]) -> object:
        fault = self._weather.fault("telegram")
        if fault == "429":
            raise telegram.Refusal(429, "Too Many Requests", {"retry_after": 1})
        if fault == "500":
            raise telegram.Refusal(500)
        if fault == "stall":
            await self._weather.delay(3)
        result = await super()._answer(method, fields)
        if method == "sendMessage":
            self._weather.arrive(
                str(fields["chat_id"]), fields["text"], confirmed=fault != "broken"
            )
        # The way back takes time too, which is when a kill makes a repeat.
        await self._weather.delay(0.05)
        if fault == "broken":
            raise telegram.Refusal(502, "Bad Gateway")
        return result


class Slack(_Slack):  # type: ignore[misc]
    def __init__(self, weather: Weather) -> None:
        super().__init__()
        self._weather = weather

    async def _api(self, request: web.Request) -> web.Response:
        fault = self._weather.fault("slack")
        if fault in ("429", "500"):
            error = "ratelimited" if fault == "429" else "internal_error"
            headers = {"Retry-After": "1"} if fault == "429" else None
            body = {"ok": False, "error": error}
            return web.json_response(body, status=int(fault), headers=headers)
        if fault == "stall":
            await self._weather.delay(3)
        # Read first, so that no other request can come between this one and its message.
        await request.read()
        response: web.Response = await super()._api(request)
        if request.match_info["method"] == "chat.postMessage":
            message = self.messages[-1]
            # A draft is no reply, and is taken away again.
            if not message.body.endswith("…"):
                self._weather.arrive(message.channel[1:], message.body, confirmed=fault != "broken")
        await self._weather.delay(0.05)
        if fault == "broken":
            self.drop()
            return web.Response(status=502)
        return response
