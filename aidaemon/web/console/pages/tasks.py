"""Tasks in projects: starting one, and following its steps."""

import secrets
from typing import Any

from aiohttp import web

from aidaemon.core.errors import AidaemonError
from aidaemon.core.people import OWNER
from aidaemon.skills.kinds import KINDS
from aidaemon.ui.pages import link
from aidaemon.web.console.visit import Routes, Visit, done


async def _list(visit: Visit) -> web.Response:
    operations = visit.operations
    tasks = await operations.tasks.list(OWNER)
    return await visit.page("tasks", tasks=tasks, projects=operations.projects.names(OWNER))


async def _form(visit: Visit) -> web.Response:
    projects = await visit.operations.projectoverview.list(OWNER)
    return await visit.page(
        "new_task",
        projects=[project.name for project in projects],
        workflows=sorted({flow.name for project in projects for flow in project.workflows}),
        kinds=KINDS,
        origin=f"console:{secrets.token_hex(8)}",
    )


async def _plan(visit: Visit) -> web.Response:
    plan, problem = None, ""
    try:
        if visit["text"].strip():
            plan = await visit.operations.tasks.plan(visit.actor, **_given(visit))
    except AidaemonError as error:
        problem = str(error)
    return await visit.page("plan", plan=plan, problem=problem)


async def _start(visit: Visit) -> web.Response:
    task = await visit.operations.tasks.start(visit.actor, **_given(visit), origin=visit["origin"])
    return done(then=link("task", id=task.id))


async def _page(visit: Visit) -> web.Response:
    return await visit.page("task", task=await _task(visit))


async def _stop(visit: Visit) -> web.Response:
    await visit.operations.taskcontrol.stop(OWNER, (await _task(visit)).id)
    return done("Stopped.")


async def _resume(visit: Visit) -> web.Response:
    await visit.operations.tasks.resume(OWNER, (await _task(visit)).id)
    return done("It goes on from the step that did not finish.")


async def _task(visit: Visit) -> Any:
    return await visit.operations.tasks.show(OWNER, visit.number("id"))


def _given(visit: Visit) -> dict[str, Any]:
    paths = [path.strip() for path in visit["paths"].split(",") if path.strip()]
    return {field: visit[field] for field in ("text", "workflow", "kind")} | {"paths": paths}


ROUTES: Routes = {
    "GET tasks": _list,
    "GET new-task": _form,
    "POST task/plan": _plan,
    "POST task/start": _start,
    "GET task": _page,
    "POST task/stop": _stop,
    "POST task/resume": _resume,
}
