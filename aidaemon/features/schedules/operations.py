"""Making, listing and changing schedules, within the asker's own scope."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from fnmatch import fnmatchcase
from sqlite3 import Connection

from aidaemon.core.clock import Clock
from aidaemon.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from aidaemon.core.people import OWNER, Actor
from aidaemon.core.tools import Question, ToolContext
from aidaemon.core.turns import Address
from aidaemon.features.schedules import fields, grants, store
from aidaemon.features.schedules.lookup import MAX_SCHEDULES, as_seen, find, visible
from aidaemon.features.schedules.starter import console_chat
from aidaemon.features.schedules.store import CatchUp as CatchUp
from aidaemon.features.schedules.store import Schedule
from aidaemon.features.schedules.timing import (
    Once,
    Timing,
    iso,
    read_when,
    zone_of,
)
from aidaemon.features.schedules.view import ScheduleView, view_of
from aidaemon.features.schedules.watches import store as baselines
from aidaemon.features.schedules.watches.sources import Sources, is_url, or_else_a_url
from aidaemon.features.web import FETCH_TOOL, site_need
from aidaemon.net.addresses import parse_url
from aidaemon.store import conversations
from aidaemon.store import grants as all_grants
from aidaemon.store.database import Database

WATCH_PROMPT = "Tell me briefly what has changed."


@dataclass(frozen=True)
class Schedules:
    """A `reference` is a name or an id. `everyone` lets an owner reach into every scope."""

    db: Database
    clock: Clock
    timezone: tzinfo
    sources: Sources

    def zone(self, schedule: Schedule) -> tzinfo:
        return zone_of(schedule.timezone, self.timezone)

    def timing(self, schedule: Schedule) -> Timing:
        return read_when(schedule.timing, self.zone(schedule), schedule.set_at)

    async def list(self, actor: Actor, everyone: bool = False) -> list[ScheduleView]:
        return await self.db.read(
            lambda db: [self._seen(db, actor, one) for one in visible(db, actor, everyone)]
        )

    async def show(self, actor: Actor, reference: str, everyone: bool = False) -> ScheduleView:
        return await self.db.read(
            lambda db: self._seen(db, actor, find(db, actor, reference, everyone))
        )

    async def question(self, watch: str, context: ToolContext) -> Question | None:
        """What an owner must approve before the model sets a watch on that."""
        url = is_url(watch := fields.label(watch))
        tool = FETCH_TOOL if url else "read_execute_skill_file"
        own = context.agent_tools
        if own is not None and not any(fnmatchcase(tool, pattern) for pattern in own):
            raise Forbidden(f"This agent has no {tool}, so it can't watch that.")
        if url:
            parse_url(watch)
            return None
        with or_else_a_url():
            return await self.sources.scripts().question(watch, context)

    async def create(
        self,
        actor: Actor,
        name: str,
        when: str,
        prompt: str = "",
        text: str = "",
        timezone: str = "",
        catch_up: CatchUp = "once",
        conversation_id: int | None = None,
        watch: str = "",
        in_console: bool = False,
        paused: bool = False,
    ) -> ScheduleView:
        """Without a conversation it gets its own, and answers in its person's private chat.

        With `in_console`, its own is one of the console's, where it can be answered.
        """
        if in_console and actor != OWNER:
            raise Forbidden("Only the console's owner can have a schedule answer there.")
        if not actor.account and actor != OWNER:
            raise Forbidden("Nothing can be sent here later. Make the schedule in a chat.")
        if watch := fields.label(watch):
            await self.sources.require_usable(watch, actor)
            prompt = prompt if (prompt + text).strip() else WATCH_PROMPT
        draft = Schedule(
            name=fields.label(name),
            scope=actor.scope,
            conversation_id=conversation_id or 0,
            person=actor.person,
            account=actor.account,
            text=fields.content(prompt, text),
            verbatim=bool(text.strip()),
            timing=fields.clear_when(when),
            timezone=fields.label(timezone) or fields.zone_name(self.timezone),
            set_at=round(self.clock()),
            catch_up=catch_up,
            paused=paused,
            watch=watch,
            # The baseline is of now, not of the first due time.
            checking=bool(watch),
        )
        own = console_chat() if in_console else Address("schedule", draft.name)
        planned = self._planned(draft)
        return await self.db.write(lambda db: self._seen(db, actor, self._add(db, planned, own)))

    async def vet(self, actor: Actor, when: str, timezone: str, content: str) -> None:
        """Raises what `create` would for these, and makes nothing."""
        actor.require_owner("try out a schedule")
        fields.content(content, "")
        now, zone = self.clock(), zone_of(timezone, self.timezone)
        if read_when(fields.clear_when(when), zone, now).after(now) is None:
            raise InvalidInput(f'"{fields.label(when)}" names no time in the future.')

    async def update(
        self,
        actor: Actor,
        reference: str,
        name: str = "",
        when: str = "",
        prompt: str = "",
        text: str = "",
        timezone: str | None = None,
        catch_up: CatchUp | None = None,
        everyone: bool = False,
        watch: str | None = None,
        stamp: str | None = None,
    ) -> ScheduleView:
        """What is left out stays as it is. An empty `timezone` is the config's."""
        # A form sends back what it showed, which has no password.
        if (
            watch is not None
            and fields.label(watch) == (await self.show(actor, reference, everyone)).watch
        ):
            watch = None
        if watch := watch and fields.label(watch):
            await self.sources.require_usable(watch, actor)

        def edit(old: Schedule) -> Schedule:
            if old.person != actor.person:
                # It runs with its maker's rights, and sees their facts.
                raise Forbidden("Only its maker can edit a schedule. Make one of your own.")
            new = replace(
                old, name=fields.label(name) or old.name, catch_up=catch_up or old.catch_up
            )
            new = self._retimed(new, when, timezone)
            if prompt or text:
                new = replace(new, text=fields.content(prompt, text), verbatim=bool(text.strip()))
            if watch is not None:
                new = replace(new, watch=watch, checking=bool(watch))
                new = replace(new, failed_checks=0, check_problem="")
            return (
                new
                if self.timing(new) == self.timing(old) and watch is None
                else self._planned(new)
            )

        return await self._change(actor, reference, everyone, stamp, edit)

    async def pause(
        self, actor: Actor, reference: str, everyone: bool = False, stamp: str | None = None
    ) -> ScheduleView:
        return await self._change(
            actor, reference, everyone, stamp, lambda s: replace(s, paused=True)
        )

    async def resume(
        self, actor: Actor, reference: str, everyone: bool = False, stamp: str | None = None
    ) -> ScheduleView:
        """Runs that fell within the pause are not made up, except for a one-off's."""

        def go_on(old: Schedule) -> Schedule:
            if not old.paused:
                return old
            new = replace(old, paused=False, failures=0, note="")
            if not isinstance(self.timing(new), Once):
                return self._planned(new)
            return new if new.turn_id else replace(new, next_at=max(new.next_at, self.clock()))

        return await self._change(actor, reference, everyone, stamp, go_on)

    async def delete(
        self, actor: Actor, reference: str, everyone: bool = False, stamp: str | None = None
    ) -> ScheduleView:
        def work(db: Connection) -> Schedule:
            found = find(db, actor, reference, everyone, stamp)
            store.remove(db, found.id)
            grants.remove(db, found.id)
            return found

        return view_of(as_seen(actor, await self.db.write(work)), self.timezone)

    async def grant(
        self, actor: Actor, reference: str, hosts: Sequence[str] = (), scripts: Sequence[str] = ()
    ) -> ScheduleView:
        """Lets it fetch from these hosts and run these scripts, which may reach them too."""
        actor.require_owner("grant a schedule anything")
        if not (hosts or scripts):
            raise InvalidInput("Name a host or a script to grant.")
        urls = [fields.url_of(host) for host in hosts]
        needs, names = (
            [*map(site_need, urls)],
            [str(parse_url(url).host_port_subcomponent) for url in urls],
        )
        for script in scripts:
            needs += await self.sources.scripts().needs(script, actor, names)

        def work(db: Connection) -> ScheduleView:
            found = find(db, actor, reference, everyone=True)
            if found.verbatim:
                raise InvalidInput("That schedule only sends a text, so it needs no grants.")
            for grant in grants.scoped(needs, found.id, found.terms):
                all_grants.add(db, grant, actor.person, self.clock())
            return self._seen(db, actor, found)

        return await self.db.write(work)

    async def revoke(
        self, actor: Actor, reference: str, everyone: bool = False, stamp: str | None = None
    ) -> ScheduleView:
        """Takes back all that it was granted. Gives it as it was before."""

        def work(db: Connection) -> ScheduleView:
            before = self._seen(db, actor, find(db, actor, reference, everyone, stamp))
            if not before.grants:
                raise NotFound(f"{before.name} has been granted nothing.")
            grants.remove(db, before.id)
            return before

        return await self.db.write(work)

    async def _change(
        self,
        actor: Actor,
        reference: str,
        everyone: bool,
        stamp: str | None,
        change: Callable[[Schedule], Schedule],
    ) -> ScheduleView:
        def work(db: Connection) -> ScheduleView:
            old = find(db, actor, reference, everyone, stamp)
            new = fields.save(db, change(old))
            if new.terms != old.terms:
                grants.remove(db, old.id)
            if new.watch != old.watch:
                baselines.remove(db, old.id)
            return self._seen(db, actor, new)

        return await self.db.write(work)

    def _add(self, db: Connection, draft: Schedule, own: Address) -> Schedule:
        if len(store.in_scope(db, draft.scope)) >= MAX_SCHEDULES:
            raise Conflict(f"There are {MAX_SCHEDULES} schedules already, the limit. Delete one.")
        if not draft.conversation_id:
            draft = replace(draft, conversation_id=conversations.ensure(db, own, self.clock()))
        return fields.save(db, draft)

    def _retimed(self, old: Schedule, when: str, timezone: str | None) -> Schedule:
        new, was = old, view_of(old, self.timezone)
        if timezone is not None and fields.label(timezone) != was.timezone:
            new = replace(old, timezone=fields.label(timezone) or fields.zone_name(self.timezone))
        # A form sends back what it showed, which must not restart an interval.
        if when in ("", was.when, was.when_to_edit):
            if was.repeats or new.timezone == old.timezone:
                return new
            # A one-off keeps its time of day in another zone, as a cron line does.
            when = was.when_to_edit
        return replace(new, timing=fields.clear_when(when), set_at=round(self.clock()))

    def _planned(self, schedule: Schedule) -> Schedule:
        now = self.clock()
        if schedule.watch and isinstance(self.timing(schedule), Once):
            raise InvalidInput('A watch has to repeat. Give a time such as "every 1h".')
        # `set_at` is rounded, and may be a moment ahead.
        next_at = self.timing(schedule).after(max(now, schedule.set_at))
        if next_at is None:
            raise InvalidInput(
                f'"{schedule.timing}" names no time in the future. It is now '
                f"{iso(now, self.zone(schedule))}. Give a later one."
            )
        return replace(schedule, next_at=next_at, planned_at=now)

    def _seen(self, db: Connection, actor: Actor, schedule: Schedule) -> ScheduleView:
        view = view_of(as_seen(actor, schedule), self.timezone)
        view = replace(view, grants=tuple(grants.labels(db, schedule)))
        if not actor.may_read(schedule.scope):
            return view
        address = conversations.get(db, schedule.conversation_id).address
        return replace(view, stamp=schedule.stamp, conversation=address, running=schedule.turn_id)
