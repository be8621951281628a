"""Proposing, reviewing and deciding on changes to skills."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import asdict, replace
from typing import Any

from aidaemon.core.clock import Clock
from aidaemon.core.encoding import decode_text
from aidaemon.core.errors import Conflict, Forbidden, InvalidInput, NotFound, TooLarge
from aidaemon.core.people import PRIVATE, Actor
from aidaemon.core.text import one_line, well_formed
from aidaemon.features.learning.store import candidates
from aidaemon.features.learning.store.candidates import Candidate, Proposal
from aidaemon.features.library import Skills
from aidaemon.skills.amend import amended, difference
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.library import Library
from aidaemon.skills.skill import Skill
from aidaemon.store import skills
from aidaemon.store.database import Database

MAX_TEXT_CHARS = 50_000
MAX_PENDING = 500

_SEALED = "Its text holds another person's private details, so it can only be rejected."


class Candidates:
    def __init__(
        self,
        db: Database,
        library: Library,
        skills: Skills,
        clock: Clock,
        on_accept: Callable[[int], Awaitable[None]],
    ) -> None:
        self._db = db
        self._library = library
        self._skills = skills
        self._clock = clock
        self._on_accept = on_accept
        # Two answers at once must not append the text twice.
        self._deciding = asyncio.Lock()

    async def improve(self, actor: Actor, title: str, skill: str, text: str) -> dict[str, Any]:
        target = (await self._library.catalog(actor.project)).seen_by(actor).get(skill)
        proposal = Proposal("skill-improvement", title, target.name, text, actor.person)
        proposal = replace(proposal, project=actor.project)
        return await self._described(await self.propose(actor.scope, proposal))

    async def propose(self, scope: str, proposal: Proposal) -> Candidate:
        title = one_line(well_formed(proposal.title), 200)
        if not title:
            raise InvalidInput("A proposal needs a title.")
        proposal = replace(proposal, title=title, text=_checked(proposal.text))
        if proposal.kind == "skill-improvement":
            skill = _editable((await self._catalog(proposal)).get(proposal.skill))
            proposal = replace(proposal, base_hash=skill.header.hash)
        if len(await self._db.read(candidates.listed, "pending")) >= MAX_PENDING:
            raise Conflict(f"{MAX_PENDING} candidates are waiting already. Decide on some first.")
        return await self._db.write(candidates.add, scope, proposal, self._clock())

    async def list(self, actor: Actor, decided: bool = False) -> tuple[dict[str, Any], ...]:
        found = await self._db.read(candidates.listed, None if decided else "pending")
        return tuple(_row(_as_seen(actor, one)) for one in found if _may_see(actor, one))

    async def show(self, actor: Actor, candidate_id: int) -> dict[str, Any]:
        return await self._described(_as_seen(actor, await self._find(actor, candidate_id)))

    async def edit(self, actor: Actor, candidate_id: int, text: str) -> None:
        actor.require_owner("edit a candidate")
        proposal = (await self._open_to(actor, candidate_id)).proposal
        await self._db.write(
            candidates.revise, candidate_id, replace(proposal, text=_checked(text))
        )

    async def accept(self, actor: Actor, candidate_id: int) -> str:
        actor.require_owner("change skills")
        async with self._deciding:
            candidate = await self._open_to(actor, candidate_id)
            proposal = candidate.proposal
            if proposal.kind == "new-skill":
                row = await self._skills.write(
                    actor, proposal.skill, proposal.text, replace=False, scope=candidate.scope
                )
                said = f"Added {row.name}, for {candidate.scope} alone until it is shared."
            else:
                said = await self._append(proposal, actor)
            await self._db.write(candidates.decide, candidate_id, "accepted", actor.person)
        await self._on_accept(candidate_id)
        return said

    async def reject(self, actor: Actor, candidate_id: int) -> str:
        async with self._deciding:
            candidate = _as_seen(actor, await self._pending(actor, candidate_id))
            if candidate.scope != f"person:{actor.person}":
                actor.require_owner("reject someone else's candidate")
            await self._db.write(candidates.decide, candidate_id, "rejected", actor.person)
        return f"Rejected: {candidate.proposal.title}"

    async def _append(self, proposal: Proposal, actor: Actor) -> str:
        skill = _editable((await self._catalog(proposal)).get(proposal.skill))
        if skill.header.hash != proposal.base_hash:
            raise Conflict(
                f"{skill.name} has changed since this was proposed. Reject it, and propose it "
                "again if it still applies."
            )
        content = amended(await self._library.content(skill), proposal.text, skill.header.version)
        changed = await self._library.change(skill, content, actor.person, proposal.project)
        copied = f" The built-in was copied to {changed.file}, and the copy replaces it."
        copied *= skill.source == "builtin"
        return f"{changed.name} is now at version {changed.version}.{copied}"

    async def _described(self, candidate: Candidate) -> dict[str, Any]:
        proposal, before, after = candidate.proposal, "", candidate.proposal.text
        if proposal.kind == "skill-improvement":
            base, version = await self._db.read(skills.content_by_hash, proposal.base_hash), ""
            current = (await self._catalog(proposal)).find(proposal.skill)
            if current and current.header.hash == proposal.base_hash:
                version = current.header.version
            before, after = decode_text(base), decode_text(amended(base, proposal.text, version))
        diff = await asyncio.to_thread(difference, before, after, "now", "proposed")
        return _row(candidate) | {"diff": diff}

    async def _catalog(self, proposal: Proposal) -> Catalog:
        if proposal.project and proposal.project not in self._library.teams:
            raise Conflict(f"The project {proposal.project} is gone from the config. Reject this.")
        return await self._library.catalog(proposal.project)

    async def _find(self, actor: Actor, candidate_id: int) -> Candidate:
        candidate = await self._db.read(candidates.get, min(candidate_id, 2**62))
        if candidate is None or not _may_see(actor, candidate):
            raise NotFound(f"There is no candidate {candidate_id}. List them to see their ids.")
        return candidate

    async def _pending(self, actor: Actor, candidate_id: int) -> Candidate:
        candidate = await self._find(actor, candidate_id)
        if candidate.status != "pending":
            raise Conflict(f"Candidate {candidate_id} was {candidate.status} already.")
        return candidate

    async def _open_to(self, actor: Actor, candidate_id: int) -> Candidate:
        candidate = await self._pending(actor, candidate_id)
        if _as_seen(actor, candidate).proposal.text != candidate.proposal.text:
            raise Forbidden(_SEALED)
        return candidate


def _as_seen(actor: Actor, candidate: Candidate) -> Candidate:
    """What a person proposes is meant for an owner. What learning quotes of them is not."""
    proposal = candidate.proposal
    if actor.may_read(candidate.scope) or not proposal.origin:
        return candidate
    sealed = bool(proposal.checks.get("privacy"))
    seen = replace(
        proposal,
        title=f"Learnt from the private conversations of {candidate.scope.partition(':')[2]}",
        text=PRIVATE if sealed else proposal.text,
        reason=_SEALED if sealed else "",
        evidence=(),
        checks={name: found and PRIVATE for name, found in proposal.checks.items()},
    )
    return replace(candidate, proposal=seen)


def _may_see(actor: Actor, candidate: Candidate) -> bool:
    """An owner reviews everyone's, but never in front of a group."""
    inside = candidate.proposal.project in ("", actor.project)
    return (candidate.scope == actor.scope and inside) or actor.is_owner_in_private


def _row(candidate: Candidate) -> dict[str, Any]:
    fields = asdict(candidate)
    return {key: fields[key] for key in fields if key != "proposal"} | asdict(candidate.proposal)


def _checked(text: str) -> str:
    if len(text) > MAX_TEXT_CHARS:
        raise TooLarge(f"A proposal takes up to {MAX_TEXT_CHARS:,} characters.")
    if not text.strip():
        raise InvalidInput("The proposal has no text.")
    return well_formed(text)


def _editable(skill: Skill) -> Skill:
    if skill.source == "personal":
        raise Forbidden(f"{skill.name} is a personal skill. Change it where it is: {skill.file}")
    if skill.source == "docs":
        raise Forbidden(f"{skill.name} is a team document. Change it where it is: {skill.file}")
    if not skill.revision:
        raise Conflict(f"{skill.name} is {skill.status}. Mend that first.")
    return skill
