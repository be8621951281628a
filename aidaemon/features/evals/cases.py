"""Reads the test cases that come with a skill."""

import json
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from aidaemon.core.codec import explain
from aidaemon.core.encoding import decode_text
from aidaemon.core.errors import InvalidInput, NotFound
from aidaemon.core.intake import read_json
from aidaemon.core.text import well_formed
from aidaemon.skills.bundle import folder_of
from aidaemon.skills.skill import Skill

_MAX_BYTES = 2_000_000


class _Case(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class TriggerCase(_Case):
    query: str = Field(min_length=1)
    should_trigger: bool


class AnswerCase(_Case):
    prompt: str = Field(min_length=1)
    expected_output: str = ""
    files: tuple[str, ...] = ()
    assertions: tuple[str, ...] = ()

    @field_validator("assertions", mode="before")
    @classmethod
    def _as_sentences(cls, value: object) -> object:
        """Some tools write each as an object."""
        if not isinstance(value, list):
            return value
        return [v.get("text") or json.dumps(v) if isinstance(v, dict) else v for v in value]


C = TypeVar("C", bound=_Case)


def cases_of(skill: Skill) -> tuple[list[TriggerCase], list[AnswerCase]]:
    triggers = _read(skill, "evals/eval_queries.json", TriggerCase)
    return triggers, _read(skill, "evals/evals.json", AnswerCase)


def _read(skill: Skill, path: str, shape: type[C]) -> list[C]:
    try:
        value = read_json(well_formed(decode_text(folder_of(skill).read(path, _MAX_BYTES))))
    except NotFound:
        return []
    except (ValueError, InvalidInput) as error:
        raise InvalidInput(f"{path} is not JSON: {error}") from None
    cases = value.get("evals", value.get("queries")) if isinstance(value, dict) else value
    if not isinstance(cases, list):
        raise InvalidInput(f'{path} must hold a list of cases, or {{"evals": [...]}}.')
    read = []
    for number, case in enumerate(cases, 1):
        try:
            read.append(shape.model_validate(case))
        except ValidationError as error:
            raise InvalidInput(f"{path}, case {number}: {explain(error)}") from None
    return read
