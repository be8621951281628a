"""Tasks in projects: starting one, and following its steps."""

import secrets
from dataclasses import dataclass
from typing import Any

from aidaemon.core.errors import AidaemonError
from aidaemon.engine.projects import Projects
from aidaemon.features.projects import ProjectOverview
from aidaemon.features.tasks.operations import Tasks
from aidaemon.skills.kinds import KINDS
from aidaemon.ui.pages import Done, MenuEntry, Page, Visit, link, route

MENU = MenuEntry("tasks", "Tasks", "M3 6l2 2 3-4M3 16l2 2 3-4M12 7h9M12 17h9")


@dataclass(frozen=True)
class TaskPages:
    tasks: Tasks
    projects: Projects
    overview: ProjectOverview

    @route("GET tasks")
    async def _list(self, visit: Visit) -> Page:
        actor = visit.actor
        return Page(
            "tasks", tasks=await self.tasks.list(actor), projects=self.projects.names(actor)
        )

    @route("GET new-task")
    async def _form(self, visit: Visit) -> Page:
        projects = await self.overview.list(visit.actor)
        return Page(
            "new_task",
            projects=[project.name for project in projects],
            workflows=sorted({flow.name for project in projects for flow in project.workflows}),
            kinds=KINDS,
            origin=f"console:{secrets.token_hex(8)}",
        )

    @route("POST task/plan")
    async def _plan(self, visit: Visit) -> Page:
        try:
            plan = visit["text"].strip() and await self.tasks.plan(visit.actor, **_given(visit))
        except AidaemonError as error:
            return Page("plan", plan=None, problem=str(error))
        return Page("plan", plan=plan, problem="")

    @route("POST task/start")
    async def _start(self, visit: Visit) -> Done:
        task = await self.tasks.start(visit.actor, **_given(visit), origin=visit["origin"])
        return Done(then=link("task", id=task.id))

    @route("GET task")
    async def _show(self, visit: Visit) -> Page:
        return Page("task", task=await self.tasks.show(visit.actor, visit.number("id")))

    @route("POST task/stop")
    async def _stop(self, visit: Visit) -> Done:
        await self.tasks.stop(visit.actor, visit.number("id"))
        return Done("Stopped.")

    @route("POST task/resume")
    async def _resume(self, visit: Visit) -> Done:
        await self.tasks.resume(visit.actor, visit.number("id"))
        return Done("It goes on from the step that did not finish.")


def _given(visit: Visit) -> dict[str, Any]:
    paths = [path.strip() for path in visit["paths"].split(",") if path.strip()]
    return {field: visit[field] for field in ("text", "workflow", "kind")} | {"paths": paths}
