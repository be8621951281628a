"""The sites from which an owner lets one unattended job fetch any URL."""

import re
from collections.abc import Iterator
from contextlib import suppress

from aidaemon.core.errors import InvalidInput
from aidaemon.core.messages import ToolCall
from aidaemon.core.people import Grant
from aidaemon.core.turns import Turn
from aidaemon.net.addresses import parse_url

FETCH_TOOL = "web_fetch"


def site_need(url: str) -> Grant:
    host = _host(url)
    return Grant(f"site:{host}", f"fetch from {host}")


def sites_chosen(turn: Turn) -> Iterator[Grant]:
    """Those fetched that no stranger had a say in: in the first call, or named in the prompt."""
    named = {word.rstrip(".:") for word in re.findall(r"[\w-][\w.:-]*", turn.message.text.lower())}
    began_clean = not turn.message.quote
    for position, use in enumerate(turn.trace.tool_calls):
        if use.name == FETCH_TOOL and use.outcome == "ok":
            url = str((ToolCall("", "", use.arguments).parsed_arguments() or {}).get("url"))
            with suppress(InvalidInput):
                if (began_clean and position == 0) or _host(url) in named:
                    yield site_need(url)


def _host(url: str) -> str:
    return parse_url(url).host_port_subcomponent or ""
