"""A server's tool as the model sees it, and the two tools that stand in for many."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from pydantic import ConfigDict, Field, Json

from aidaemon.core.errors import NotFound
from aidaemon.core.people import Grant
from aidaemon.core.text import clip, counted, did_you_mean, fenced, one_line
from aidaemon.core.tools import Arguments, Question, Tool, ToolContext, ToolResult
from aidaemon.core.words import keywords
from aidaemon.features.mcp.parameters import offered, restored
from aidaemon.features.mcp.results import MARK, Results
from aidaemon.features.mcp.server import Definition, McpServer, digest
from aidaemon.features.mcp.shapes import Shape, shape_of

_MOST_FOUND = 5
_DESCRIPTION_CHARS = 2000


class AnyArguments(Arguments):
    """The server checks them against its own schema."""

    model_config = ConfigDict(extra="allow")


class SearchArguments(Arguments):
    query: str = ""


class CallArguments(Arguments):
    name: str
    # Text is asked for, since some providers reject an object that has no fixed properties.
    arguments: Json[dict[str, Any]] | dict[str, Any] = Field(default_factory=dict)


class McpTool(Tool[AnyArguments]):
    arguments = AnyArguments

    def __init__(
        self, name: str, server: McpServer, definition: Definition, results: Results
    ) -> None:
        self.name = name
        self.description = clip(definition.description, _DESCRIPTION_CHARS)
        self.server = server
        self._definition = definition
        self._results = results

    @cached_property
    def shape(self) -> Shape:
        return shape_of(self._definition.parameters)

    @property
    def parameters(self) -> dict[str, Any]:
        return offered(self.shape)

    @property
    def own_schema(self) -> dict[str, Any]:
        """As the server wrote it. No provider minds what is in a tool's result."""
        parameters = self._definition.parameters
        return {"name": self.name, "description": self.description, "parameters": parameters}

    def meant(self, given: Mapping[str, Any]) -> dict[str, Any]:
        return dict(self.shape.without_stray_nulls(restored(self.shape, dict(given))))

    def is_read_only(self, args: AnyArguments) -> bool:
        # With "ask", the server's word is not taken for it.
        return self._definition.read_only and self.server.settings.approval != "ask"

    async def approval(self, args: AnyArguments, context: ToolContext) -> Question | None:
        settings = self.server.settings
        if settings.approval == "allow" or self.is_read_only(args):
            return None
        bound = digest(settings.command, settings.args, settings.url, vars(self._definition))
        grant = Grant(f"mcp:{self.name}:{bound}", f"the MCP tool {self.name}")
        return Question(
            f"Run {self.name} on the MCP server {self.server.name} with these arguments?\n\n"
            f"{fenced(args.model_dump_json(indent=2))}",
            # After a page or the like, the arguments could carry data out.
            (grant,) if context.untrusted_sources <= {MARK} else (),
        )

    async def run(self, args: AnyArguments, context: ToolContext) -> ToolResult:
        output = await self.server.call(self._definition, args.model_dump())
        return await self._results.of(output, context)


class SearchTools(Tool[SearchArguments]):
    name = "mcp_search"
    arguments = SearchArguments
    read_only = True

    def __init__(self, tools: Sequence[McpTool]) -> None:
        servers = one_line(", ".join(dict.fromkeys(tool.server.name for tool in tools)), 300)
        self.description = f"Find tools for mcp_call by keywords. They work with: {servers}."
        self._tools = tools

    async def run(self, args: SearchArguments, context: ToolContext) -> ToolResult:
        found = self._ranked(args.query)
        lines = [json.dumps(tool.own_schema, ensure_ascii=False) for tool in found[:_MOST_FOUND]]
        if not found:
            lines.append(f"Nothing matches. Search for one of {counted(len(self._tools), 'name')}:")
            lines.append(", ".join(tool.name for tool in self._tools))
        elif rest := found[_MOST_FOUND:]:
            lines.append(one_line(f"Also: {', '.join(tool.name for tool in rest)}", 1000))
        return ToolResult("\n".join(lines), untrusted=MARK)

    def _ranked(self, query: str) -> list[McpTool]:
        """Rare words count for more, and so do those in a name."""
        scores: Counter[McpTool] = Counter(t for t in self._tools if t.name == query.strip())
        texts = [(tool, _words(tool.name), _words(tool.description)) for tool in self._tools]
        for word in sorted(_words(query)):
            hits = {
                tool: weight
                for tool, name, description in texts
                if (weight := 2 * _has(name, word) + _has(description, word))
            }
            scores.update({tool: 1000 * weight // len(hits) for tool, weight in hits.items()})
        return [tool for tool, _ in scores.most_common()]


class CallTool(Tool[CallArguments]):
    name = "mcp_call"
    description = "Run a tool that mcp_search found."
    arguments = CallArguments

    def __init__(self, tools: Sequence[McpTool]) -> None:
        self._tools = {tool.name: tool for tool in tools}

    @property
    def parameters(self) -> dict[str, Any]:
        properties = {
            "name": {"type": "string"},
            "arguments": {"type": "string", "description": "A JSON object"},
        }
        return {"type": "object", "properties": properties, "required": ["name"]}

    def is_read_only(self, args: CallArguments) -> bool:
        return self._tool(args).is_read_only(self._passed(args))

    async def approval(self, args: CallArguments, context: ToolContext) -> Question | None:
        return await self._tool(args).approval(self._passed(args), context)

    async def run(self, args: CallArguments, context: ToolContext) -> ToolResult:
        return await self._tool(args).run(self._passed(args), context)

    def _passed(self, args: CallArguments) -> AnyArguments:
        return AnyArguments.model_validate(
            self._tool(args).shape.without_stray_nulls(args.arguments)
        )

    def _tool(self, args: CallArguments) -> McpTool:
        if args.name not in self._tools:
            hint = did_you_mean(args.name, self._tools) or " Find one with mcp_search."
            raise NotFound(f'There is no MCP tool "{one_line(args.name, 80)}".{hint}')
        return self._tools[args.name]


def _words(text: str) -> set[str]:
    return set(keywords(re.sub(r"[_-]|(?<=[a-z])(?=[A-Z])", " ", text)))


def _has(words: set[str], wanted: str) -> bool:
    return any(word.startswith(wanted.removesuffix("s") or wanted) for word in words)
