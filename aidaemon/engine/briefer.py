"""Gathers what the model is told for a turn: skills, documents, facts and history."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from aidaemon.config.load import Config
from aidaemon.core.clock import DAY, Clock
from aidaemon.core.folder import Folder
from aidaemon.core.marks import OUTSIDE
from aidaemon.core.text import counted
from aidaemon.core.tools import ToolContext
from aidaemon.core.trace import Trace
from aidaemon.core.turns import Turn
from aidaemon.engine.agent import documents
from aidaemon.engine.agent.history import MAX_TURNS
from aidaemon.engine.agent.images import MAX_IMAGES, data_url, pictures
from aidaemon.engine.agent.listing import Listing
from aidaemon.engine.agent.loop import Brief
from aidaemon.engine.agent.prompt import Prompt
from aidaemon.engine.hooks import Hooks
from aidaemon.engine.recall import Stored
from aidaemon.engine.selector import Selector, has_new_files, standards_of, usable
from aidaemon.engine.workplace import Workplace
from aidaemon.llm.models import Models
from aidaemon.projects.budget import context_chars
from aidaemon.projects.project import Project
from aidaemon.projects.reading import Packed, Reading, required_standards
from aidaemon.routing.router import MAX_OFFERED
from aidaemon.skills.arguments import given_to
from aidaemon.skills.skill import Skill
from aidaemon.store import activations, history
from aidaemon.store.file_marks import StoredFileMarks
from aidaemon.store.workspaces import workspace_of

_RECENT_USE_DAYS = 30


class Briefer:
    def __init__(
        self, config: Config, clock: Clock, models: Models, selector: Selector, hooks: Hooks
    ) -> None:
        self._config = config
        self._clock = clock
        self._models = models
        self._selector = selector
        self._hooks = hooks
        self._db, self._library, self._origins = selector.db, selector.library, selector.origins
        self._files = StoredFileMarks(self._db, config.state_dir)
        self._uses: tuple[float, Mapping[str, int]] = (-1, {})

    async def brief(self, turn: Turn) -> Brief:
        """Also fills in the turn's trace."""
        message, trace = turn.message, turn.trace
        stored, here = await self._selector.place(turn)
        trace.mark = stored.own_mark
        workspace = workspace_of(self._config.state_dir, message.address)
        if message.quote and message.quote.by_stranger:
            await self._files.put({workspace.root / file.name: OUTSIDE for file in message.files})
        reading = await self._reading(turn, here.project) if here.project else None
        # A turn that goes on keeps its skills, unless the files that it touched call for others.
        if trace.routing_ms is None:
            await self._selector.first(turn, stored, here, workspace, reading)
        elif reading and has_new_files(turn):
            await self._selector.again(turn, stored, here, reading)

        ids = [s.id for s in trace.active_skills if s.cause != "loaded"]
        active = usable(here.nameable, [one for one in ids if one not in trace.displaced])
        ids = [s.id for s in trace.skills if s.outcome == "offered"]
        offered = usable(here.catalog, [*trace.displaced, *ids])
        texts = [(skill.name, await self._instructions(skill, turn, stored)) for skill in active]
        about_project = documents.about(here.project) if here.project else ""
        prompt = Prompt(
            role="\n".join(filter(None, [here.agent.prompt, about_project])),
            listing=here.catalog.derived(Listing),
            uses=await self._recent_uses(),
            active=texts,
            offered=offered[:MAX_OFFERED],
            documents=_packed(reading, active, texts, trace) if reading else Packed(),
            sections=[await section(turn) for section in self._hooks.sections],
            client_instructions=stored.instructions,
        )
        request, window = self._origins.framed(message), self._models.window_chars
        if prompt.cuts_a_skill(window):
            trace.warn("A skill was too long for this model, which saw only part of it.")
        if request.size + len(prompt.render(window)) > window:
            trace.warn("Your message was too long for this model, which saw only part of it.")
        notes = [
            await note(here.actor, skill, text, stored.granted)
            for skill, (_, text) in zip(active, texts, strict=True)
            for note in self._hooks.skill_notes
        ]
        sent = datetime.fromtimestamp(turn.received_at, self._config.timezone)
        return Brief(
            prompt=prompt,
            request=replace(
                request,
                # These change often, so they stay out of the system prompt.
                content=f"{request.content}\n\n"
                + "".join(f"[{line}]\n" for line in notes if line)
                + f"[Sent {sent:%a %Y-%m-%d %H:%M %Z}]",
                images=await self._images(turn, stored, workspace),
            ),
            context=await self._context(turn, stored, here, workspace, active),
            summary=stored.summary,
            past=stored.past,
            steps=stored.steps,
            progress=stored.progress,
            model=stored.conversation.model or here.agent.model,
            revised=partial(self._revised, turn),
        )

    async def _instructions(self, skill: Skill, turn: Turn, stored: Stored) -> str:
        message, chosen = turn.message, skill.id in stored.conversation.next_skills
        # Nobody's words but an owner's own become part of the system prompt.
        given = given_to(skill, message.text, chosen) if message.actor.is_owner else None
        return await self._library.instructions(skill, given)

    async def _revised(self, turn: Turn, brief: Brief) -> Brief:
        has_read = (
            turn.message.origin.unattended and turn.trace.mark != brief.context.inherited_mark
        )
        if not (has_read or has_new_files(turn)):
            return brief
        fresh = await self.brief(turn)
        if has_read:
            brief = replace(brief, past=fresh.past, summary=fresh.summary)
        return replace(brief, prompt=fresh.prompt, context=fresh.context)

    async def _reading(self, turn: Turn, project: Project) -> Reading:
        for problem in project.problems[:10]:
            turn.trace.note(str(problem))
        relevant = await asyncio.to_thread(project.knowledge.relevant, turn.message.text)
        # Tools can write these, and a stranger's text must not get the system's authority.
        root = self._library.teams[project.name].root
        paths = [passage.path for passage in relevant]
        real = await asyncio.to_thread(lambda: {path: (root / path).resolve() for path in paths})
        marked = await self._files.under(*real.values())
        for path, file in real.items():
            if file in marked:
                turn.trace.note(f"{path} is left out: it was written after text from outside.")
                relevant = [passage for passage in relevant if passage.path != path]
        return Reading(
            context_chars(self._models.window_chars),
            project.settings.split,
            project.documents.standards,
            relevant,
            project.guidance.passages,
        )

    async def _context(
        self, turn: Turn, stored: Stored, here: Workplace, workspace: Folder, active: list[Skill]
    ) -> ToolContext:
        message, project, ids = turn.message, here.project, frozenset(s.id for s in active)
        teams, origin = self._library.teams, self._origins.of(message)
        used: Sequence[str] = message.assignment.used
        if here.agent.tools is not None and not origin.apart:
            used = await self._db.read(history.skills_used, stored.conversation, MAX_TURNS)
        return ToolContext(
            here.actor,
            turn.conversation_id,
            workspace,
            message.origin.unattended,
            ids,
            in_use=lambda: [skill.id for skill in turn.trace.active_skills],
            granted=stored.granted,
            said="" if origin.apart else message.text,
            inherited_mark=stored.mark,
            files=self._files,
            blocked_skills=stored.conversation.blocked,
            agent_tools=here.agent.tools,
            used_skills=ids.union(used, turn.trace.displaced),
            repository=partial(teams[project.name].repository, project) if project else None,
        )

    async def _images(self, turn: Turn, stored: Stored, workspace: Folder) -> tuple[str, ...]:
        """The message's own, or else those just before, which it is likely to be about."""
        own = pictures(turn.message.files)
        urls = []
        for file in (own or stored.last_pictures)[:MAX_IMAGES]:
            if url := await asyncio.to_thread(data_url, workspace, file.name):
                urls.append(url)
        if len(urls) < len(own):
            turn.trace.warn(
                f"The model saw {len(urls)} of your {counted(len(own), 'image')}. It takes up to "
                f"{MAX_IMAGES}, as JPEG, PNG, WebP or GIF."
            )
        return tuple(urls)

    async def _recent_uses(self) -> Mapping[str, int]:
        """Counted up to the start of the day, so that the listing changes once a day at most."""
        today = self._clock() // DAY * DAY
        if self._uses[0] != today:
            since = today - _RECENT_USE_DAYS * DAY
            self._uses = (today, await self._db.read(activations.use_counts, since, today))
        return self._uses[1]


def _packed(
    reading: Reading, active: list[Skill], texts: list[tuple[str, str]], trace: Trace
) -> Packed:
    packed = reading.pack(sum(len(text) for _, text in texts), standards_of(active))
    for pattern in standards_of(active):
        if not required_standards(reading.standards, [pattern]):
            trace.note(f"A skill requires {pattern}, but no standard has such an id.")
    parts = (packed.standards, packed.knowledge, packed.left_out)
    standards, knowledge, left_out = (tuple(dict.fromkeys(p.title for p in part)) for part in parts)
    if trace.work:
        trace.work = replace(
            trace.work, standards=standards, knowledge=knowledge, left_out=left_out
        )
    return packed
