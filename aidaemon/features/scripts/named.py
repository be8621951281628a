"""A skill's script that a person names, as "SKILL/PATH ARGUMENTS", to run with no model."""

import asyncio
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from aidaemon.core.clock import Clock
from aidaemon.core.errors import (
    AidaemonError,
    Conflict,
    Forbidden,
    InstallFailed,
    InvalidInput,
    NotFound,
)
from aidaemon.core.marks import FileMarks
from aidaemon.core.people import Actor, Grant
from aidaemon.core.text import one_line
from aidaemon.core.tools import Question, ToolContext
from aidaemon.core.turns import Address
from aidaemon.engine.skills import UsableSkills
from aidaemon.features.scripts import paths
from aidaemon.features.scripts.call import Call
from aidaemon.features.scripts.files import SkillFiles
from aidaemon.features.scripts.finder import PlaceFinder
from aidaemon.features.scripts.runner import JobRunner
from aidaemon.features.scripts.standing import needs_of
from aidaemon.store import grants
from aidaemon.store.conversations import Conversation
from aidaemon.store.workspaces import workspace_of


@dataclass(frozen=True)
class Terms:
    """What an owner approves a skill's code on."""

    text: str
    key: str


@dataclass(frozen=True)
class Scripts:
    state_dir: Path
    clock: Clock
    skills: UsableSkills
    files: SkillFiles
    places: PlaceFinder
    runner: JobRunner
    marks: FileMarks

    async def terms(self, actor: Actor, script: str) -> Terms | None:
        """None if it needs no approval."""
        actor.require_owner("approve a skill's scripts")
        call = await self._call(script, actor)
        question = await self.runner.consent.question(call)
        return Terms(question.text, call.place.grant.key) if question else None

    async def approve(self, actor: Actor, script: str, key: str) -> None:
        """On the terms that have that key."""
        actor.require_owner("approve a skill's scripts")
        grant = (await self._call(script, actor)).place.grant
        if grant.key != key:
            raise Conflict("The skill has changed since you were asked. Start again.")
        await self.runner.consent.db.write(grants.add, grant, actor.person, self.clock())

    async def question(self, script: str, context: ToolContext) -> Question | None:
        """For a script that the model named."""
        await self.skills.for_model(context, _parts(script)[0])
        return await self.runner.consent.question(await self._call(script, context.actor))

    async def needs(self, script: str, actor: Actor, hosts: Sequence[str]) -> tuple[Grant, ...]:
        """For a job to run it. Only an approval that names a host sends a secret there."""
        call = await self.require_approved(script, actor)
        needs = needs_of(replace(call, hosts=() if call.placeholders else tuple(hosts)))
        return tuple(need for need in needs if not need.implied)

    async def require_approved(
        self, script: str, actor: Actor, conversation: Conversation | None = None
    ) -> Call:
        call = await self._call(script, actor, conversation)
        if await self.runner.consent.question(call):
            raise Forbidden(
                f"The scripts of {call.place.title} are not approved as they are now. An owner "
                "approves them when asked: have the script run once in a chat."
            )
        return call

    async def output(self, script: str, actor: Actor, conversation: Conversation) -> str:
        """It may be a stranger's text. No error quotes it."""
        call = await self.require_approved(script, actor, conversation)
        assert call.script
        root, interpreter = call.context.workspace.root, call.script.interpreter
        given = (paths.in_argument(word, call.place, root) for word in _parts(script)[2])
        argv = [interpreter, str(call.script.file), *await asyncio.to_thread(list, given)]
        try:
            outcome = (await self.runner.run(call, argv, [interpreter])).outcome
        except InstallFailed:
            raise AidaemonError(f"The packages of {call.place.title} did not install.") from None
        if not outcome.worked:
            raise AidaemonError(outcome.stopped or f"The script ended with {outcome.exit_code}.")
        return outcome.stdout

    async def _call(
        self, script: str, actor: Actor, conversation: Conversation | None = None
    ) -> Call:
        """Outside any project, and with no conversation's text to have prompted it."""
        name, path, arguments = _parts(script)
        actor = replace(actor, project="")
        skill = await self.skills.usable(actor, name)
        if not (found := await asyncio.to_thread(self.files.script, skill, path)):
            raise InvalidInput(f"{one_line(path, 80)} is not a Python, shell or Node script.")
        address = conversation.address if conversation else Address("", "")
        context = ToolContext(
            actor,
            conversation.id if conversation else 0,
            workspace_of(self.state_dir, address),
            unattended=True,
            granted=await self.runner.consent.db.read(grants.keys),
            files=self.marks,
        )
        place = await self.places.of(actor, skill)
        return Call(place, context, shlex.join([found.path, *arguments]), found)


def _parts(script: str) -> tuple[str, str, list[str]]:
    """The skill, the path within it, and the arguments."""
    try:
        first, *arguments = shlex.split(script)
        skill, path = first.split("/", 1)
    except ValueError:
        raise NotFound(
            f'"{one_line(script, 80)}" names no script. Write it like weather/scripts/now.py.'
        ) from None
    return skill, path, arguments
