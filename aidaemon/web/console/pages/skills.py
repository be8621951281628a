"""The list of skills, and each one's page."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any, get_args

from aiohttp import web

from aidaemon.core.errors import NotFound
from aidaemon.core.people import OWNER
from aidaemon.engine.skills import MODES, SkillRow
from aidaemon.skills.skill import Format, Source, Status
from aidaemon.ui.pages import link
from aidaemon.web.console.visit import Routes, Visit, done

_PAGE = 50
_FACETS = {"source": get_args(Source), "format": get_args(Format), "status": get_args(Status)}


async def _list(visit: Visit) -> web.Response:
    rows = await visit.operations.skills.list(visit.actor, visit["q"].strip(), everyones=True)
    listing = await asyncio.to_thread(_listing, visit, rows)
    return await visit.page("skills", projects=visit.operations.projects.names(OWNER), **listing)


def _listing(visit: Visit, rows: Sequence[SkillRow]) -> dict[str, Any]:
    for facet in _FACETS:
        if wanted := visit[facet]:
            rows = [row for row in rows if getattr(row, facet) == wanted]
    match visit["only"]:
        case "used":
            rows = [row for row in rows if row.last_used]
        case "unused":
            rows = [row for row in rows if not row.last_used]
        case "problems":
            rows = [row for row in rows if row.problems]
    if not visit["q"].strip():
        rows = sorted(rows, key=lambda row: row.name.casefold())
    start = min(visit.number("start"), max(len(rows) - 1, 0) // _PAGE * _PAGE)
    query = {field: visit[field] for field in ("q", "only", "project", *_FACETS)}
    return {
        "facets": _FACETS,
        "rows": rows[start : start + _PAGE],
        "start": start,
        "total": len(rows),
        "before": start and link("skills", **query, start=max(start - _PAGE, 0)),
        "after": start + _PAGE < len(rows) and link("skills", **query, start=start + _PAGE),
    }


async def _page(visit: Visit) -> web.Response:
    operations, name = visit.operations, visit["name"]
    skill = await operations.skills.show(visit.actor, name)
    versions, diff = [], ""
    # A file that has never been readable has no history.
    with suppress(NotFound):
        versions = await operations.versions.history(visit.actor, name)
    if revision := visit.number("revision"):
        diff = await operations.versions.diff(visit.actor, name, new=revision)
    standing = await operations.editing.standing(visit.actor, name)
    checked = await operations.setup.check(visit.actor, name) if standing.revision else None
    return await visit.page(
        "skill",
        checked=checked,
        stored=await operations.secrets.names(visit.actor, name),
        skill=skill,
        applies_to=skill.applies_to and asdict(skill.applies_to),
        standing=standing,
        uses=await operations.activity.uses(visit.actor, standing.key),
        stats={row.revision: row for row in await operations.versions.stats(visit.actor, name)},
        versions=versions,
        revision=revision,
        diff=diff,
        modes=MODES,
    )


async def _enable(visit: Visit) -> web.Response:
    return done(
        await visit.operations.skills.set_enabled(visit.actor, visit["name"], bool(visit["on"]))
    )


async def _lock(visit: Visit) -> web.Response:
    return done(
        await visit.operations.skills.set_locked(visit.actor, visit["name"], bool(visit["on"]))
    )


async def _mode(visit: Visit) -> web.Response:
    return done(await visit.operations.skills.set_mode(visit.actor, visit["name"], visit["mode"]))


async def _share(visit: Visit) -> web.Response:
    return done(await visit.operations.skills.share(visit.actor, visit["name"]))


async def _remove(visit: Visit) -> web.Response:
    return done(await visit.operations.skills.remove(visit.actor, visit["name"]), "skills")


async def _roll_back(visit: Visit) -> web.Response:
    said = await visit.operations.versions.rollback(
        visit.actor, visit["name"], visit.number("revision")
    )
    return done(said, link("skill", name=visit["name"], project=visit["project"]))


ROUTES: Routes = {
    "GET skills": _list,
    "GET skill": _page,
    "POST skill/enable": _enable,
    "POST skill/lock": _lock,
    "POST skill/mode": _mode,
    "POST skill/share": _share,
    "POST skill/remove": _remove,
    "POST skill/rollback": _roll_back,
}
