"""aidaemon skills check, aidaemon skills setup"""

from typing import Annotated

import typer

from aidaemon.cli.projects import call_in, or_here
from aidaemon.cli.session import session
from aidaemon.core.errors import AidaemonError
from aidaemon.core.text import counted
from aidaemon.ui.output import AsJson, Yes, confirm, remark, show, show_json
from aidaemon.ui.progress import followed
from aidaemon.ui.session import ProjectOrHere

app = typer.Typer()

Name = Annotated[str, typer.Argument(help="The skill's name, folder name or id.")]
Pip = Annotated[list[str] | None, typer.Option(help="A further Python package; repeatable.")]
Npm = Annotated[list[str] | None, typer.Option(help="A further Node package; repeatable.")]


@app.command()
def check(
    context: typer.Context, name: Name, project: ProjectOrHere = None, as_json: AsJson = False
) -> None:
    """List what a skill needs, and the command for each thing that is missing."""
    from aidaemon.skills.checklist import Need, lines, summary

    checked = call_in(context, project, "setup.check", name=name)
    if as_json:
        show_json(checked)
    else:
        needs = [Need(**need) for need in checked["needs"]]
        for line in lines(needs):
            show(line)
        remark(summary(needs))
    raise typer.Exit(not checked["ready"])


@app.command()
def setup(
    context: typer.Context,
    name: Name,
    pip: Pip = None,
    npm: Npm = None,
    project: ProjectOrHere = None,
    yes: Yes = False,
) -> None:
    """Install the packages that a skill declares, and any that you name, for that skill alone."""
    current = session(context)
    asked = {"name": name, "pip": pip or [], "npm": npm or [], "project": or_here(current, project)}
    with current.calling() as call:
        plan = call("setup.plan", **asked)
        for problem in plan["problems"]:
            remark(f"Warning: {problem}")
        if not (packages := plan["packages"]):
            show(f"{plan['skill']} has no packages left to install.")
            return
        for package in packages:
            show(f"{package['manager']}  {package['requirement']}")
        what = f"{counted(len(packages), 'package')} for {plan['skill']}"
        if not confirm(f"This installs {what}, with their dependencies.", yes):
            raise AidaemonError("Not confirmed, so nothing was changed.")
        job = call("setup.start", shown=[package["requirement"] for package in packages], **asked)
        followed(lambda: call("setup.follow", job=job))
    show(f"Installed {what}.")
