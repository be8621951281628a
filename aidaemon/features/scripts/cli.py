"""aidaemon skills check, aidaemon skills setup, aidaemon secrets ..."""

import sys
from typing import Annotated

import typer

from aidaemon.core.errors import AidaemonError, InvalidInput
from aidaemon.core.text import counted
from aidaemon.features import scripts as feature
from aidaemon.ui.output import AsJson, Yes, confirm, progress, remark, show, show_json, show_rows
from aidaemon.ui.session import ProjectOrHere, SkillName, session

app = typer.Typer()
skills = typer.Typer(name="skills")
secrets = typer.Typer(
    name="secrets", help="Give skills their keys and tokens.", no_args_is_help=True
)
app.add_typer(skills)
app.add_typer(secrets)

Variable = Annotated[str, typer.Argument(help="The variable, such as WEATHER_API_KEY.")]
Pip = Annotated[list[str] | None, typer.Option(help="A further Python package; repeatable.")]
Npm = Annotated[list[str] | None, typer.Option(help="A further Node package; repeatable.")]


@skills.command()
def check(
    context: typer.Context, name: SkillName, project: ProjectOrHere = None, as_json: AsJson = False
) -> None:
    """List what a skill needs, and the command for each thing that is missing."""
    from aidaemon.skills.checklist import lines, summary

    checked = session(context, project).call(feature.needs.Setup.check, name)
    if as_json:
        show_json(checked)
    else:
        for line in lines(checked.needs):
            show(line)
        remark(summary(checked.needs))
    raise typer.Exit(not checked.ready)


@skills.command()
def setup(
    context: typer.Context,
    name: SkillName,
    pip: Pip = None,
    npm: Npm = None,
    project: ProjectOrHere = None,
    yes: Yes = False,
) -> None:
    """Install the packages that a skill declares, and any that you name, for that skill alone."""
    current, pip, npm = session(context, project), pip or [], npm or []
    plan = current.call(feature.needs.Setup.plan, name, pip, npm)
    for problem in plan.problems:
        remark(f"Warning: {problem}")
    if not plan.packages:
        show(f"{plan.skill} has no packages left to install.")
        return
    for package in plan.packages:
        show(f"{package.manager}  {package.requirement}")
    what = f"{counted(len(plan.packages), 'package')} for {plan.skill}"
    question = f"This installs {what}, with their dependencies. {plan.unconfined}"
    if not confirm(question.strip(), yes):
        raise AidaemonError("Not confirmed, so nothing was changed.")
    shown = [package.requirement for package in plan.packages]
    with progress() as report:
        current.call(
            feature.needs.Setup.install, name, shown, report, pip, npm, bool(plan.unconfined)
        )
    show(f"Installed {what}.")


# Extra words are taken, or the refusal would print them.
@secrets.command("set", context_settings={"allow_extra_args": True})
def set_secret(
    context: typer.Context, skill: SkillName, name: Variable, project: ProjectOrHere = None
) -> None:
    """Store a value, typed at a hidden prompt or read from standard input."""
    if context.args:
        raise InvalidInput(
            "A value is not taken from the command line, where other users can see it. Leave it "
            "out to be asked for it, or pipe it in."
        )
    current = session(context, project)
    if sys.stdin.isatty():
        current.call(feature.secrets.Secrets.check, skill, name)
        value = typer.prompt(name, hide_input=True, err=True)
    else:
        value = sys.stdin.buffer.read(2 * feature.secrets.MAX_VALUE_BYTES).decode(
            "utf-8-sig", "surrogateescape"
        )
    # Here too, since on its way to a daemon, broken text would be mended into another value.
    show(current.call(feature.secrets.Secrets.set, skill, name, feature.secrets.valid(value)))


@secrets.command("list")
def list_secrets(context: typer.Context, as_json: AsJson = False) -> None:
    """List the names that are set. Values are never shown."""
    rows = session(context).call(feature.secrets.Secrets.list)
    show_rows(
        rows,
        as_json,
        "None is set. Add one with `aidaemon secrets set SKILL NAME`.",
        ("skill", "source", "name"),
    )


@secrets.command()
def remove(
    context: typer.Context, skill: SkillName, name: Variable, project: ProjectOrHere = None
) -> None:
    """Delete one."""
    show(session(context, project).call(feature.secrets.Secrets.remove, skill, name))
