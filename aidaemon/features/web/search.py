"""The tool that asks the configured search server: SearXNG or Brave."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import Field
from yarl import URL

from aidaemon.config.schema import SearchSettings
from aidaemon.core.intake import read_json
from aidaemon.core.marks import PAGE
from aidaemon.core.messages import Message, ToolCall
from aidaemon.core.people import Grant
from aidaemon.core.text import fenced, one_line
from aidaemon.core.tools import Arguments, Question, Tool, ToolContext, ToolResult
from aidaemon.net.guard import Fetcher, FetchError, Response

MAX_HITS = 8
_MAX_BYTES = 2_000_000
_BRAVE = "https://api.search.brave.com"


class SearchArguments(Arguments):
    query: str = Field(min_length=1)


@dataclass
class WebSearch(Tool[SearchArguments]):
    name = "web_search"
    description = "Search the web."
    arguments = SearchArguments
    for_members = True
    read_only = True

    settings: SearchSettings
    fetcher: Fetcher

    async def approval(self, args: SearchArguments, context: ToolContext) -> Question | None:
        if not context.untrusted_sources or _tells_nothing_new(args.query, context.messages):
            return None
        return Question(
            "This conversation holds text from outside, and the model composed this query, which "
            f"could carry private data to the search engines. Search?\n\n{fenced(args.query)}",
            needs=(Grant("search", "search the web"),),
        )

    async def run(self, args: SearchArguments, context: ToolContext) -> ToolResult:
        if hits := await _search(self.settings, self.fetcher, args.query):
            return ToolResult("\n\n".join(hits), untrusted=PAGE)
        return ToolResult("Nothing found.")


def _tells_nothing_new(query: str, messages: Sequence[Message]) -> bool:
    """The user has just written it, or it was searched for before. Asides don't count."""
    request = next(message for message in reversed(messages) if message.role == "user")
    whole = rf"(?<![a-z\d]){re.escape(query.lower())}(?![a-z\d])"
    if not request.untrusted and re.search(whole, request.own_content.lower()):
        return True
    # Some servers use a call's id again in a later turn.
    calls: dict[str, ToolCall] = {}
    for message in messages:
        calls |= {call.id: call for call in message.tool_calls}
        call = calls.get(message.tool_call_id) if message.untrusted == PAGE else None
        if call and call.name == WebSearch.name and call.parsed_arguments() == {"query": query}:
            return True
    return False


async def _search(settings: SearchSettings, fetcher: Fetcher, query: str) -> list[str]:
    """Each hit as its title, URL and snippet, one to a line."""
    brave = settings.backend == "brave"
    headers = {"Accept": "application/json"}
    if brave:
        url = _endpoint(settings.url or _BRAVE, "/res/v1/web/search")
        url = url.update_query(q=query, count=MAX_HITS, text_decorations="false")
        headers["X-Subscription-Token"] = settings.api_key.get_secret_value()
    else:
        url = _endpoint(settings.url or "", "/search").update_query(q=query, format="json")
    # The owner chose this server, so it may be a private one.
    trusted = [f"{url.host_subcomponent}:{url.port}"] if settings.url else []
    response = await fetcher.get(
        str(url), max_bytes=_MAX_BYTES, headers=headers, trusted_hosts=trusted
    )
    if not response.ok:
        raise FetchError(
            f"The search server answered {response.status_text}. {_fix(response, brave)}"
        )
    try:
        return _hits(read_json(response.body), brave)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise FetchError(
            "The search server's answer is not a list of results. Check search.url and "
            "search.backend in the config."
        ) from None


def _endpoint(base: str, path: str) -> URL:
    """The config may give the server or the endpoint itself."""
    url = URL(base)
    return url.with_path(url.path.rstrip("/").removesuffix(path) + path, keep_query=True)


def _hits(answer: Any, brave: bool) -> list[str]:
    # Brave leaves the section out when it finds nothing.
    results = (answer.get("web") or {}).get("results", []) if brave else answer["results"]
    if not results and answer.get("unresponsive_engines"):
        raise FetchError("SearXNG found nothing, and some of its engines failed. Try again later.")
    snippet = "description" if brave else "content"
    return [
        f"{_plain(hit.get('title'), 200)}\n{hit['url']}\n{_plain(hit.get(snippet), 500)}".strip()
        for hit in results
        if hit.get("url")
    ][:MAX_HITS]


def _plain(text: str | None, limit: int) -> str:
    return one_line(html.unescape(text or ""), limit)


def _fix(response: Response, brave: bool) -> str:
    if response.is_worth_retrying:
        return "Try again later."
    if brave:
        return "Check search.api_key in the config, and keep the query to 50 words."
    if response.status == 403:
        return "Add json to search.formats in SearXNG's settings.yml."
    return "Check search.url in the config."
