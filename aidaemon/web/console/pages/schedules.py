"""The owner's reminders and recurring jobs."""

from typing import Any

from aiohttp import web

from aidaemon.core.people import OWNER
from aidaemon.web.console.visit import Routes, Visit, done


async def _list(visit: Visit) -> web.Response:
    everyones = await visit.operations.schedules.list(OWNER, everyone=True)
    shown = [schedule for schedule in everyones if OWNER.may_read(schedule.scope)]
    return await visit.page(
        "schedules", schedules=shown, others=len(everyones) - len(shown), owner=OWNER.person
    )


async def _save(visit: Visit) -> web.Response:
    schedules = visit.operations.schedules
    given: dict[str, Any] = {key: visit[key] for key in ("name", "when", "timezone", "catch_up")}
    given["text" if visit["kind"] == "text" else "prompt"] = visit["content"]
    if visit["id"]:
        saved = await schedules.update(OWNER, _reference(visit), everyone=True, **given)
    else:
        saved = await schedules.create(OWNER, **given)
    return done(f"Saved {saved.name}.")


async def _pause(visit: Visit) -> web.Response:
    paused = await visit.operations.schedules.pause(OWNER, _reference(visit), everyone=True)
    return done(f"Paused {paused.name}.")


async def _resume(visit: Visit) -> web.Response:
    resumed = await visit.operations.schedules.resume(OWNER, _reference(visit), everyone=True)
    return done(f"Resumed {resumed.name}.")


async def _delete(visit: Visit) -> web.Response:
    deleted = await visit.operations.schedules.delete(OWNER, _reference(visit), everyone=True)
    return done(f"Deleted {deleted.name}.")


def _reference(visit: Visit) -> str:
    return f"#{visit.number('id')}"


ROUTES: Routes = {
    "GET schedules": _list,
    "POST schedule/save": _save,
    "POST schedule/pause": _pause,
    "POST schedule/resume": _resume,
    "POST schedule/delete": _delete,
}
