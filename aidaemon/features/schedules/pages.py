"""The owner's reminders and recurring jobs."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from aidaemon.features.schedules.operations import Schedules, ScheduleView
from aidaemon.ui.pages import Done, MenuEntry, Page, Routes, Visit

MENU = MenuEntry("schedules", "Schedules", "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 7v5l3 2")


@dataclass(frozen=True)
class SchedulePages:
    schedules: Schedules

    def routes(self) -> Routes:
        return {
            "GET schedules": self._list,
            "POST schedule/save": self._save,
            "POST schedule/pause": partial(_change, "Paused", self.schedules.pause),
            "POST schedule/resume": partial(_change, "Resumed", self.schedules.resume),
            "POST schedule/delete": partial(_change, "Deleted", self.schedules.delete),
        }

    async def _list(self, visit: Visit) -> Page:
        everyones = await self.schedules.list(visit.actor, everyone=True)
        shown = [schedule for schedule in everyones if visit.actor.may_read(schedule.scope)]
        others = len(everyones) - len(shown)
        return Page("schedules", schedules=shown, others=others, owner=visit.actor.person)

    async def _save(self, visit: Visit) -> Done:
        given: dict[str, Any] = {
            key: visit[key] for key in ("name", "when", "timezone", "catch_up")
        }
        given["text" if visit["kind"] == "text" else "prompt"] = visit["content"]
        if visit["id"]:
            return await _change("Saved", partial(self.schedules.update, **given), visit)
        return Done(f"Saved {(await self.schedules.create(visit.actor, **given)).name}.")


async def _change(done: str, change: Callable[..., Awaitable[ScheduleView]], visit: Visit) -> Done:
    changed = await change(visit.actor, f"#{visit.number('id')}", everyone=True)
    return Done(f"{done} {changed.name}.")
