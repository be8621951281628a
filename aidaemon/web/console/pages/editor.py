"""Writing a new skill, and editing one."""

import codecs

from aiohttp import web

from aidaemon.core.errors import Conflict
from aidaemon.core.people import OWNER
from aidaemon.engine.skills import with_header
from aidaemon.ui.pages import link
from aidaemon.web.console.visit import Routes, Visit, done


async def _new(visit: Visit) -> web.Response:
    return await visit.page("new_skill")


async def _create(visit: Visit) -> web.Response:
    text = with_header(visit["name"], visit["description"], visit["triggers"], visit["body"])
    row = await visit.operations.skills.write(OWNER, visit["name"], text, replace=False)
    return done(f"Added {row.name}.", link("skill", name=row.name))


async def _page(visit: Visit) -> web.Response:
    # The revision first: should the file change in between, saving is refused.
    standing = await visit.operations.editing.standing(OWNER, visit["name"])
    if standing.fixed:
        raise Conflict(standing.fixed)
    skill = await visit.operations.skills.show(OWNER, visit["name"])
    return await visit.page("editor", skill=skill, revision=standing.revision)


async def _lint(visit: Visit) -> web.Response:
    findings = await visit.operations.lint.check_text(OWNER, visit["name"], visit["text"])
    return await visit.page("findings", findings=findings)


async def _changes(visit: Visit) -> web.Response:
    """What has happened to the file since the revision that is being edited."""
    operations, name, base = visit.operations, visit["name"], visit.number("revision")
    revision = (await operations.editing.standing(OWNER, name)).revision
    diff = await operations.versions.diff(OWNER, name, base) if revision > base else ""
    return await visit.page("changes", diff=diff, revision=revision, changed=revision > base)


async def _save(visit: Visit) -> web.Response:
    name, revision = visit["name"], visit.number("revision")
    library, text = visit.operations.library, visit["text"]
    skill = (await library.catalog()).get(name)
    if skill.revision:
        text = _in_style_of(await library.content(skill), text)
    said = await visit.operations.editing.save(OWNER, name, text, revision)
    return done(said, link("skill", name=name))


def _in_style_of(file: bytes, text: str) -> str:
    """The page gets the text with LF line ends and no byte-order mark, whatever the file has."""
    mark = "\ufeff" if file.startswith(codecs.BOM_UTF8) else ""
    newline = "\r\n" if b"\r\n" in file else "\n"
    return mark + text.replace("\r\n", "\n").replace("\n", newline)


ROUTES: Routes = {
    "GET new-skill": _new,
    "POST skill/create": _create,
    "GET edit": _page,
    "POST skill/lint": _lint,
    "GET changes": _changes,
    "POST skill/save": _save,
}
