"""The contract between the model's loop and a tool."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict

from aidaemon.core.people import Actor
from aidaemon.core.trace import SkillChoice, ToolOutcome


class Arguments(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


A = TypeVar("A", bound=BaseModel)


@dataclass(frozen=True)
class ToolContext:
    actor: Actor
    conversation_id: int
    active_skills: frozenset[str] = frozenset()


@dataclass(frozen=True)
class ToolResult:
    text: str
    outcome: ToolOutcome = "ok"
    loaded_skill: SkillChoice | None = None


class Tool(ABC, Generic[A]):
    """Raise an AidaemonError from any method to tell the model what went wrong."""

    name: str
    description: str
    arguments: type[A]
    for_members = False
    max_result_chars = 32_000

    def is_read_only(self, args: A) -> bool:
        """Whether the call may run again after a crash left its outcome unknown."""
        return False

    async def approval(self, args: A, context: ToolContext) -> str | None:
        """What an owner must agree to before this call runs, if anything."""
        return None

    @abstractmethod
    async def run(self, args: A, context: ToolContext) -> ToolResult: ...

    @cached_property
    def schema(self) -> dict[str, Any]:
        return {
            "type": "function",
            "function": {
                "name": self.name,
                "description": self.description,
                "parameters": _lean(self.arguments.model_json_schema()),
            },
        }


def _lean(schema: dict[str, Any]) -> dict[str, Any]:
    """Drop what costs tokens in every request, and the nullable unions that Gemini rejects."""
    lean = {key: value for key, value in schema.items() if key not in ("title", "default")}
    options = [option for option in lean.get("anyOf", ()) if option.get("type") != "null"]
    if len(options) == 1:
        del lean["anyOf"]
        lean |= options[0]
    if "properties" in lean:
        lean["properties"] = {name: _lean(field) for name, field in lean["properties"].items()}
    return lean
