"""The status report, as JSON and as Prometheus metrics."""

import asyncio
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING

from aiohttp import web

from aidaemon.core.events import LiveEvent, Settled
from aidaemon.core.turns import Turn
from aidaemon.engine.spending import Spending
from aidaemon.engine.status import FAILURE_DAYS, Monitor, Status
from aidaemon.web.failures import ACTOR

if TYPE_CHECKING:
    from prometheus_client import Metric

_BUCKETS = (0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, math.inf)
_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

# A suffix for the name, the labels and the value.
_Sample = tuple[str, dict[str, str], float]
# The name, the type, the help and the samples.
_Family = tuple[str, str, str, list[_Sample]]


class Monitoring:
    """Counts by itself, so that a daemon that is never scraped never loads the client library."""

    def __init__(self, monitor: Monitor, spending: Spending) -> None:
        self._monitor = monitor
        self._spending = spending
        self._turns: Counter[tuple[str, ...]] = Counter()
        self._within: Counter[float] = Counter()
        self._seconds = 0.0

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/health", self._health),
            web.get("/api/status", self._status),
            web.get("/metrics", self._metrics),
        ]

    def count(self, turn: Turn, event: LiveEvent) -> None:
        if isinstance(event, Settled) and turn.kind == "chat" and turn.status != "waiting":
            self._turns[turn.message.address.channel, turn.trace.ending or turn.status] += 1
            seconds = turn.trace.total_ms / 1000
            self._seconds += seconds
            self._within.update(bound for bound in _BUCKETS if seconds <= bound)

    async def _health(self, request: web.Request) -> web.Response:
        stalled = self._monitor.stalled()
        body = {"status": "stalled" if stalled else "ok"}
        return web.json_response(body, status=503 if stalled else 200)

    async def _status(self, request: web.Request) -> web.Response:
        return web.json_response(asdict(await self._monitor.status(request[ACTOR])))

    async def _metrics(self, request: web.Request) -> web.Response:
        families = [*_gauges(await self._monitor.status(request[ACTOR])), *self._counters()]
        body = await asyncio.to_thread(_Scrape(families).text)
        return web.Response(body=body, headers={"Content-Type": _CONTENT_TYPE})

    def _counters(self) -> Iterator[_Family]:
        turns = _totals(("channel", "outcome"), self._turns)
        yield "turns", "counter", "Finished turns", turns
        tokens = _totals(("provider", "model", "kind"), self._spending.tokens)
        yield "tokens", "counter", "Tokens spent", tokens
        times: list[_Sample] = [
            *(("_bucket", {"le": _bound(b)}, self._within[b]) for b in _BUCKETS),
            ("_count", {}, self._within[math.inf]),
            ("_sum", {}, self._seconds),
        ]
        yield "turn_seconds", "histogram", "Time spent working on a turn", times


def _gauges(status: Status) -> Iterator[_Family]:
    yield "info", "gauge", "The version", [("", {"version": status.version}, 1)]
    for name, about, value in (
        ("uptime_seconds", "Time since the start or the last reload", status.uptime_secs or 0),
        ("open_turns", "Messages that wait or are being answered", status.open_turns),
        ("waiting_deliveries", "Chunks that wait to be sent", status.waiting_deliveries),
        ("failed_deliveries", f"Given up on in {FAILURE_DAYS} days", status.failed_deliveries),
        ("problems", "Problems that `aidaemon status` explains", len(status.problems)),
    ):
        yield name, "gauge", about, [("", {}, value)]
    skills: list[_Sample] = [("", {"status": key}, n) for key, n in status.skills.items()]
    yield "skills", "gauge", "Skills", skills
    channels = [({"channel": channel.name}, channel) for channel in status.channels]
    up: list[_Sample] = [("", at, channel.state == "up") for at, channel in channels]
    yield "channel_up", "gauge", "Whether messages can come in", up
    quiet: list[_Sample] = [("", at, channel.quiet_secs or 0) for at, channel in channels]
    yield "channel_quiet_seconds", "gauge", "Time since that was last proved", quiet
    restarts: list[_Sample] = [("_total", at, channel.restarts) for at, channel in channels]
    yield "channel_restarts", "counter", "Times that it was started afresh", restarts


def _totals(names: Iterable[str], counts: Mapping[tuple[str, ...], int]) -> list[_Sample]:
    return [("_total", dict(zip(names, key, strict=True)), n) for key, n in counts.items()]


def _bound(bound: float) -> str:
    return "+Inf" if bound == math.inf else str(bound)


class _Scrape:
    def __init__(self, families: list[_Family]) -> None:
        self._families = families

    def text(self) -> bytes:
        from prometheus_client import generate_latest

        return generate_latest(self)

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client import Metric, ProcessCollector

        for name, kind, about, samples in self._families:
            metric = Metric(f"aidaemon_{name}", about, kind)
            for suffix, labels, value in samples:
                metric.add_sample(metric.name + suffix, labels, value)
            yield metric
        yield from ProcessCollector(registry=None).collect()
