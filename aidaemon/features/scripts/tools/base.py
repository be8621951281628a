"""What the tools that run things have in common."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from aidaemon.config.schema import Settings
from aidaemon.core.tools import A, Question, Tool, ToolContext
from aidaemon.features.scripts.call import Call
from aidaemon.features.scripts.consent import Consent
from aidaemon.features.scripts.finder import PlaceFinder
from aidaemon.features.scripts.runner import JobRunner

_FOR_SKILLS = ("skill", "reveal")


def _one_or_more(value: object) -> object:
    return [value] if isinstance(value, str) and value else value or []


NameList = Annotated[list[str], BeforeValidator(_one_or_more), Field(max_length=100)]


@dataclass
class JobTool(Tool[A]):
    settings: Settings
    places: PlaceFinder
    consent: Consent
    runner: JobRunner

    @property
    def parameters(self) -> dict[str, Any]:
        """With skills off, the model hears nothing of them."""
        every, unused = super().parameters, () if self.settings.skills.enabled else _FOR_SKILLS
        kept = {name: one for name, one in every["properties"].items() if name not in unused}
        return every | {"properties": kept}

    async def approval(self, args: A, context: ToolContext) -> Question | None:
        call = await self._call(args, context)
        return await self.consent.question(call) if call else None

    @abstractmethod
    async def _call(self, args: A, context: ToolContext) -> Call | None: ...
