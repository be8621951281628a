"""The list of skills, and each one's page."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from aiohttp import web

from aidaemon.core.errors import NotFound
from aidaemon.core.people import OWNER
from aidaemon.operations.skills import MODES, SkillRow
from aidaemon.web.console.rendering import link
from aidaemon.web.console.visit import Routes, Visit, done

_PAGE = 50
_FACETS = ("source", "format", "status")


async def _list(visit: Visit) -> web.Response:
    rows = await visit.operations.skills.list(OWNER, visit["q"].strip(), everyones=True)
    last_uses = await visit.operations.activity.last_uses(OWNER)
    listing = await asyncio.to_thread(_listing, visit, rows, last_uses)
    return await visit.page("skills", last_uses=last_uses, **listing)


def _listing(visit: Visit, rows: Sequence[SkillRow], used: Mapping[str, float]) -> dict[str, Any]:
    facets = {facet: Counter(getattr(row, facet) for row in rows) for facet in _FACETS}
    for facet in _FACETS:
        if wanted := visit[facet]:
            rows = [row for row in rows if getattr(row, facet) == wanted]
    match visit["only"]:
        case "used":
            rows = [row for row in rows if row.id in used and row.status != "shadowed"]
        case "unused":
            rows = [row for row in rows if row.id not in used]
        case "problems":
            rows = [row for row in rows if row.problems]
    if not visit["q"].strip():
        rows = sorted(rows, key=lambda row: row.name.casefold())
    start = min(visit.number("start"), max(len(rows) - 1, 0) // _PAGE * _PAGE)
    query = {field: visit[field] for field in ("q", "only", *_FACETS)}
    return {
        "facets": facets,
        "rows": rows[start : start + _PAGE],
        "start": start,
        "total": len(rows),
        "before": start and link("skills", **query, start=max(start - _PAGE, 0)),
        "after": start + _PAGE < len(rows) and link("skills", **query, start=start + _PAGE),
    }


async def _page(visit: Visit) -> web.Response:
    operations, name = visit.operations, visit["name"]
    skill = await operations.skills.show(OWNER, name)
    versions, diff = [], ""
    # A file that has never been readable has no history.
    with suppress(NotFound):
        versions = await operations.versions.history(OWNER, name)
    if revision := visit.number("revision"):
        diff = await operations.versions.diff(OWNER, name, new=revision)
    return await visit.page(
        "skill",
        skill=skill,
        standing=await operations.editing.standing(OWNER, name),
        uses=await operations.activity.uses(OWNER, skill.id),
        stats={row.revision: row for row in await operations.versions.stats(OWNER, name)},
        versions=versions,
        revision=revision,
        diff=diff,
        modes=MODES,
    )


async def _enable(visit: Visit) -> web.Response:
    return done(await visit.operations.skills.set_enabled(OWNER, visit["name"], bool(visit["on"])))


async def _lock(visit: Visit) -> web.Response:
    return done(await visit.operations.skills.set_locked(OWNER, visit["name"], bool(visit["on"])))


async def _mode(visit: Visit) -> web.Response:
    return done(await visit.operations.skills.set_mode(OWNER, visit["name"], visit["mode"]))


async def _share(visit: Visit) -> web.Response:
    return done(await visit.operations.skills.share(OWNER, visit["name"]))


async def _remove(visit: Visit) -> web.Response:
    return done(await visit.operations.skills.remove(OWNER, visit["name"]), "skills")


async def _roll_back(visit: Visit) -> web.Response:
    said = await visit.operations.versions.rollback(OWNER, visit["name"], visit.number("revision"))
    return done(said, link("skill", name=visit["name"]))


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
