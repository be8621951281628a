"""Saving turns as test cases."""

from dataclasses import dataclass

from aidaemon.core.errors import Conflict, NotFound
from aidaemon.core.people import Actor
from aidaemon.core.trace import stored_key
from aidaemon.features.evals import store as evals
from aidaemon.store import turns
from aidaemon.store.database import Database


@dataclass(frozen=True)
class SavedCase:
    message: str
    # In the form that a skill's evals/evals.json takes.
    case: dict[str, str]


@dataclass(frozen=True)
class Evals:
    db: Database

    async def save(self, actor: Actor, turn_id: str) -> SavedCase:
        actor.require_owner("save a test case")
        turn = await self.db.read(turns.get, turn_id)
        if turn is None or turn.kind != "chat" or not actor.may_read(turn.message.actor.scope):
            raise NotFound("There is no answer with that id.")
        if turn.status != "done":
            raise Conflict("That turn has no finished answer to expect.")
        if turn.message.files:
            raise Conflict(
                "That turn had attached files, and a saved case would be run without them. "
                "Put them in the skill's folder, and write the case in its evals/evals.json."
            )
        used = turn.trace.active_skills
        # Whatever its skills' source, it holds the project's text and means nothing elsewhere.
        project = turn.trace.work.project if turn.trace.work else ""
        keys = [stored_key(one, project) for one in [skill.id for skill in used] or [""]]
        await self.db.write(evals.add, turn, keys)
        names = ", ".join(skill.name for skill in used) or "a request that needs no skill"
        said = [f"Saved {turn.id} as a test case for {names}."]
        if project:
            said.append(f"Run it with `aidaemon skills test --project {project}`.")
        said += [
            f"Warning: {skill.name} is a personal skill, so other machines won't have it."
            for skill in used
            if skill.source == "personal"
        ]
        return SavedCase(
            " ".join(said), {"prompt": turn.message.text, "expected_output": turn.reply}
        )

    async def drop(self, actor: Actor, turn_id: str) -> str:
        actor.require_owner("drop a test case")
        if not await self.db.write(evals.remove, turn_id):
            raise NotFound("No test case was saved from that turn.")
        return "Dropped it."
