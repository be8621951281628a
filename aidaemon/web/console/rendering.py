"""The templates, and the filters by which they word times, sizes and links."""

import asyncio
import re
from collections.abc import Mapping
from datetime import datetime, tzinfo
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup, escape

from aidaemon.core.clock import DAY, Clock
from aidaemon.core.text import counted, duration, one_line, well_formed
from aidaemon.core.turns import SILENT, Address
from aidaemon.ui.pages import Pages, link
from aidaemon.web.console import markdown

_UNITS = (("day", DAY), ("hour", 3600), ("minute", 60))


def chat_link(address: Address, page: str = "chat", **more: object) -> str:
    return link(page, channel=address.channel, chat=address.chat, thread=address.thread, **more)


def span(secs: float) -> str:
    spans = (counted(int(secs // size), unit) for unit, size in _UNITS if secs >= size)
    return next(spans, "under a minute")


@pass_context
def moment(context: Context, at: float | str) -> str:
    """In the daemon's zone, or for ISO 8601 in its own."""
    when = (
        datetime.fromisoformat(at)
        if isinstance(at, str)
        else datetime.fromtimestamp(at, context["zone"])
    )
    year = "" if abs(when.timestamp() - context["now"]) < 180 * DAY else f" {when.year}"
    return f"{when.day} {when:%b}{year}, {when:%H:%M}"


@pass_context
def ago(context: Context, at: float) -> str:
    secs = context["now"] - at
    return (
        "just now" if abs(secs) < 60 else f"{span(secs)} ago" if secs > 0 else f"in {span(-secs)}"
    )


def size(count: int) -> str:
    if count >= 1e9:
        return f"{count / 1e9:.1f} GB"
    return f"{count / 1e6:.1f} MB" if count >= 1e6 else f"{max(count / 1e3, 0.1):.1f} kB"


def money(amount: float) -> str:
    return f"{amount:,.2f}" if amount >= 0.1 or not amount else f"{amount:.4f}"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def with_code(text: str) -> Markup:
    """The daemon's messages put commands between backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def diff_lines(diff: str) -> list[tuple[str, str]]:
    """Each line after its kind: "header", or else its first character."""
    lines = diff.split("\n") if diff else []
    kinds = ["header" if line.startswith("@@") else line[:1] for line in lines]
    for at in range(len(lines)):
        # A changed line may start like a file's name, but no hunk follows directly on one.
        if [line[:3] for line in lines[at : at + 3]] == ["---", "+++", "@@ "]:
            kinds[at] = kinds[at + 1] = "header"
    return list(zip(kinds, lines, strict=True))


_FILTERS = {
    **{f.__name__: f for f in (span, moment, ago, duration, size, money, sentence, with_code)},
    "counted": counted,
    "diff_lines": diff_lines,
    "one_line": one_line,
    "markdown": markdown.markdown,
    "uncached_markdown": markdown.render,
    "number": "{:,.0f}".format,
}


class Renderer:
    def __init__(self, pages: Pages, clock: Clock, zone: tzinfo) -> None:
        self._clock = clock
        self._zone = zone
        self.templates = templates = Environment(
            loader=FileSystemLoader(
                [Path(__file__).with_name("templates"), *pages.template_folders]
            ),
            autoescape=True,
            undefined=StrictUndefined,
            auto_reload=False,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters |= _FILTERS
        templates.globals |= {"link": link, "chat_link": chat_link, "zip": zip, "SILENT": SILENT}
        templates.globals |= {"menu": pages.menu, "routes": pages.routes}
        templates.globals["icons"] = {entry.page: entry.icon for entry in pages.menu}
        templates.globals["ui"] = templates.get_template("ui.html").module

    async def render(self, name: str, values: Mapping[str, object]) -> str:
        values = {"now": self._clock(), "zone": self._zone, **values}
        return await asyncio.to_thread(
            lambda: well_formed(self.templates.get_template(f"{name}.html").render(values))
        )
