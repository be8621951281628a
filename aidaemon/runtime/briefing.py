"""Gathers what the model is told for a turn: skills, facts and history."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from sqlite3 import Connection

from aidaemon.agent.facts import MOST_FACTS, KnownFacts
from aidaemon.agent.history import MAX_TURNS, split_turns
from aidaemon.agent.images import MAX_IMAGES, data_url, pictures
from aidaemon.agent.listing import Listing
from aidaemon.agent.loop import Brief
from aidaemon.agent.prompt import Prompt
from aidaemon.agent.toolbox import Progress
from aidaemon.config.load import Config
from aidaemon.core.clock import DAY, Clock, Stopwatch
from aidaemon.core.folder import Folder
from aidaemon.core.messages import Message
from aidaemon.core.text import counted
from aidaemon.core.tools import ToolContext
from aidaemon.core.turns import Attachment, Turn
from aidaemon.routing.candidates import Query
from aidaemon.routing.followups import Exchange
from aidaemon.routing.router import MAX_OFFERED, Router
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.library import Library
from aidaemon.skills.skill import Skill
from aidaemon.store import approvals, conversations, facts, grants, history, skills, turns
from aidaemon.store.conversations import Conversation
from aidaemon.store.database import Database
from aidaemon.store.workspaces import workspace_of

_CORE_CATEGORY = "user"
_RECENT_USE_DAYS = 30
_TURNS_WITH_PICTURES = 3


@dataclass(frozen=True)
class _Stored:
    conversation: Conversation
    past: list[list[Message]]
    facts: KnownFacts
    steps: list[Message]
    progress: Progress
    granted: frozenset[str]
    last_pictures: list[Attachment]


class Briefing:
    def __init__(
        self, db: Database, clock: Clock, config: Config, library: Library, router: Router
    ) -> None:
        self._db = db
        self._clock = clock
        self._config = config
        self._library = library
        self._router = router
        self._uses: tuple[float, Mapping[str, int]] = (-1, {})

    async def brief(self, turn: Turn) -> Brief:
        """Also fills in the turn's trace."""
        message, trace = turn.message, turn.trace
        stored = await self._db.read(_read, turn)
        catalog = (await self._library.catalog()).seen_by(message.actor)
        # A resumed turn keeps the skills that it started with.
        if trace.routing_ms is None:
            await self._route(turn, stored, catalog)
        trace.facts = len(stored.facts.facts)

        active = _usable(catalog, [s.id for s in trace.active_skills if s.cause != "loaded"])
        offered = _usable(catalog, [s.id for s in trace.skills if s.outcome == "offered"])
        instructions = [m.content for m in message.history or () if m.role == "system"]
        prompt = Prompt(
            listing=catalog.derived(Listing),
            uses=await self._recent_uses(),
            active=[(skill.name, await self._text_of(skill)) for skill in active],
            offered=offered[:MAX_OFFERED],
            facts=stored.facts,
            client_instructions="\n\n".join(instructions),
        )
        request = message.as_message()
        workspace = workspace_of(self._config.state_dir, message.address)
        sent = datetime.fromtimestamp(turn.received_at, self._config.timezone)
        return Brief(
            prompt=prompt,
            request=replace(
                request,
                content=f"{request.content}\n\n[Sent {sent:%a %Y-%m-%d %H:%M %Z}]",
                images=await self._images(turn, stored, workspace),
            ),
            context=ToolContext(
                message.actor,
                turn.conversation_id,
                workspace,
                message.firing is not None,
                frozenset(skill.id for skill in active),
                stored.granted,
                blocked_skills=stored.conversation.blocked,
            ),
            summary=stored.conversation.summary if message.history is None else "",
            past=stored.past,
            steps=stored.steps,
            progress=stored.progress,
            model=stored.conversation.model,
        )

    async def _route(self, turn: Turn, stored: _Stored, catalog: Catalog) -> None:
        stopwatch, conversation, trace = Stopwatch(), stored.conversation, turn.trace
        last = stored.past[-1] if stored.past else None
        previous = Exchange(last[0].content, last[-1].content) if last else None
        query = Query(
            text=turn.message.own_words,
            scope=turn.message.actor.scope,
            previous=previous,
            carried=conversation.active_skills,
            chosen=conversation.next_skills,
            pinned=conversation.pinned,
            blocked=conversation.blocked,
        )
        selection = await self._router.select(query, catalog)
        trace.skills = selection.choices
        trace.notes += selection.notes
        trace.confirmation = selection.confirmation.outcome
        if selection.confirmation.call:
            trace.model_calls.append(selection.confirmation.call)
        trace.routing_ms = stopwatch.ms

    async def _images(self, turn: Turn, stored: _Stored, workspace: Folder) -> tuple[str, ...]:
        """The message's own, or else those just before, which it is likely to be about."""
        own = pictures(turn.message.files)
        urls = []
        for file in (own or stored.last_pictures)[:MAX_IMAGES]:
            if url := await asyncio.to_thread(data_url, workspace, file):
                urls.append(url)
        if len(urls) < len(own):
            turn.trace.warn(
                f"The model saw {len(urls)} of your {counted(len(own), 'image')}. It takes up to "
                f"{MAX_IMAGES}, as JPEG, PNG, WebP or GIF."
            )
        return tuple(urls)

    async def _text_of(self, skill: Skill) -> str:
        body, files = await self._library.body(skill), await self._library.files(skill)
        if not files:
            return body
        return f"{body.rstrip()}\n\nIts files, for read_execute_skill_file: {', '.join(files)}"

    async def _recent_uses(self) -> Mapping[str, int]:
        """Counted up to the start of the day, so that the listing changes once a day at most."""
        today = self._clock() // DAY * DAY
        if self._uses[0] != today:
            since = today - _RECENT_USE_DAYS * DAY
            self._uses = (today, await self._db.read(skills.use_counts, since, today))
        return self._uses[1]


def _usable(catalog: Catalog, ids: Sequence[str]) -> list[Skill]:
    return list(filter(None, map(catalog.find_enabled, ids)))


def _read(db: Connection, turn: Turn) -> _Stored:
    conversation = conversations.get(db, turn.conversation_id)
    recent = []
    if turn.message.history is None:
        recent = history.recent(db, conversation, turn.seq, MAX_TURNS)
        past = [earlier.messages for earlier in recent]
    else:
        past = split_turns(m for m in turn.message.history if m.role != "system")
    return _Stored(
        conversation,
        past,
        _facts(db, turn.message.actor.scope, turn.message.text),
        turns.steps(db, turn.seq),
        Progress(turn.started_call, approvals.decisions(db, turn.seq)),
        grants.keys(db),
        next(filter(None, map(_pictures_in, reversed(recent[-_TURNS_WITH_PICTURES:]))), []),
    )


def _pictures_in(earlier: history.PastTurn) -> list[Attachment]:
    return pictures(earlier.incoming.files) if earlier.incoming else []


def _facts(db: Connection, scope: str, text: str) -> KnownFacts:
    newest = facts.newest(db, scope, MOST_FACTS + 1)
    return KnownFacts.whole(newest) or KnownFacts.chosen(
        facts.oldest_in(db, scope, _CORE_CATEGORY, 20), facts.search(db, scope, text, 40), newest
    )
