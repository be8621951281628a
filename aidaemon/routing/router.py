"""Combines names, triggers and the conversation so far into one Selection."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from aidaemon.config.schema import SkillSettings
from aidaemon.core.text import clip, counted
from aidaemon.core.trace import Cause, SkillChoice
from aidaemon.llm.models import Models
from aidaemon.routing.confirm import Confirmation, confirm
from aidaemon.routing.followups import Exchange, subject_of
from aidaemon.routing.names import named_skills
from aidaemon.routing.triggers import TriggerIndex
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.library import Library
from aidaemon.skills.skill import Skill

MAX_CANDIDATES = 100
MAX_CARRIED = 4
MAX_OFFERED = 10
ACTIVE_CHARS = 64_000

_LONG_MESSAGE_CHARS = 2000
_UNCONFIRMED = {
    "none": "confirmation is off",
    "timeout": "confirmation timed out",
    "failed": "confirmation failed",
    "unreadable": "the confirmation could not be read",
}


@dataclass(frozen=True)
class Query:
    text: str
    previous: Exchange | None = None
    # Skill ids: active in the previous turn, and chosen with a command for this one.
    carried: Sequence[str] = ()
    chosen: Sequence[str] = ()


@dataclass
class Selection:
    choices: list[SkillChoice] = field(default_factory=list)
    confirmation: Confirmation = field(default_factory=lambda: Confirmation("none"))
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Candidate:
    skill: Skill
    cause: Cause
    reason: str
    needs_confirmation: bool = False


class Router:
    def __init__(self, library: Library, models: Models, settings: SkillSettings) -> None:
        self._library = library
        self._models = models
        self._settings = settings

    async def select(self, query: Query, catalog: Catalog) -> Selection:
        selection = Selection()
        if catalog.has_derived(TriggerIndex) and len(query.text) < _LONG_MESSAGE_CHARS:
            candidates = _candidates(query, catalog, selection)
        else:
            candidates = await asyncio.to_thread(_candidates, query, catalog, selection)
        unsure = [candidate.skill for candidate in candidates if candidate.needs_confirmation]
        if unsure and self._settings.confirm:
            timeout = self._settings.confirm_timeout_secs
            selection.confirmation = await confirm(
                self._models, query.text, query.previous, unsure, timeout
            )
        selection.choices[:0] = await self._decide(candidates, selection.confirmation)
        return selection

    async def _decide(
        self, candidates: list[_Candidate], confirmation: Confirmation
    ) -> list[SkillChoice]:
        choices: list[SkillChoice] = []
        room = min(ACTIVE_CHARS, self._models.window_chars // 2)
        for candidate in candidates:
            skill, cause, reason = candidate.skill, candidate.cause, candidate.reason
            if candidate.needs_confirmation:
                if confirmation.confirmed is None:
                    reason += f"; {_UNCONFIRMED[confirmation.outcome]}, so it was let in"
                elif skill.id in confirmation.confirmed:
                    reason += ", and the fast model confirmed it"
                else:
                    reason += ", but the fast model found that it doesn't apply"
                    choices.append(skill.choice(cause, "rejected", reason))
                    continue
            size = len(await self._library.body(skill))
            # What the user named always goes in, and so stays the first of those carried on.
            first = all(choice.outcome != "active" for choice in choices)
            if size <= room or cause == "named" or (cause == "follow-up" and first):
                room -= size
                choices.append(skill.choice(cause, "active", reason))
            else:
                reason = f"{candidate.reason}, but there was no room for its text"
                choices.append(skill.choice(cause, "offered", reason))
        return choices


def _candidates(query: Query, catalog: Catalog, selection: Selection) -> list[_Candidate]:
    """In order of their claim on the prompt. Skills that fall out go straight to the selection."""
    found: dict[str, _Candidate] = {}
    for skill in (
        *filter(None, map(catalog.find, query.chosen)),
        *named_skills(query.text, catalog),
    ):
        if skill.status == "enabled":
            found[skill.id] = _Candidate(skill, "named", "you named it")
        else:
            reason = f"you named it, but it is {skill.status}"
            if skill.status == "unavailable":
                reason += f". {skill.problems[-1].rstrip('.')}"
            selection.choices.append(skill.choice("named", "dropped", reason))

    matches = catalog.derived(TriggerIndex).match(query.text)
    for match in matches[:MAX_CANDIDATES]:
        said = ", ".join(f'"{clip(trigger, 80)}"' for trigger in match.triggers[:3])
        reason = f"the message has its trigger {said}"
        found.setdefault(match.skill.id, _Candidate(match.skill, "trigger", reason, True))
    if extra := len(matches[MAX_CANDIDATES:]):
        selection.notes.append(f"Left out {counted(extra, 'skill')} with weaker trigger matches.")

    for skill in filter(None, map(catalog.find_enabled, query.carried[:MAX_CARRIED])):
        if skill.id in found or query.previous is None:
            continue
        subject = subject_of(query.text, skill, query.previous)
        if subject == "moved on":
            reason = "it was active before, but the subject moved on"
            selection.choices.append(skill.choice("follow-up", "dropped", reason))
        else:
            certainty = "is" if subject == "same" else "may be"
            reason = f"it was active before and this {certainty} a follow-up"
            found[skill.id] = _Candidate(skill, "follow-up", reason, subject == "unsure")
    return list(found.values())
