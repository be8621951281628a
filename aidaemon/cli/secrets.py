"""aidaemon secrets ..."""

import sys
from typing import Annotated

import typer

from aidaemon.cli.projects import call_in, or_here
from aidaemon.cli.session import session
from aidaemon.core.errors import InvalidInput
from aidaemon.ui.output import AsJson, remark, show, show_json, show_records
from aidaemon.ui.session import ProjectOrHere

app = typer.Typer(name="secrets", help="Give skills their keys and tokens.", no_args_is_help=True)

Skill = Annotated[str, typer.Argument(help="The skill's name, folder name or id.")]
Name = Annotated[str, typer.Argument(help="The variable, such as WEATHER_API_KEY.")]


# Extra words are taken, or the refusal would print them.
@app.command("set", context_settings={"allow_extra_args": True})
def set_secret(
    context: typer.Context, skill: Skill, name: Name, project: ProjectOrHere = None
) -> None:
    """Store a value, typed at a hidden prompt or read from standard input."""
    from aidaemon.features.scripts.secrets import MAX_VALUE_BYTES

    if context.args:
        raise InvalidInput(
            "A value is not taken from the command line, where other users can see it. Leave it "
            "out to be asked for it, or pipe it in."
        )
    current = session(context)
    which = {"skill": skill, "name": name, "project": or_here(current, project)}
    if sys.stdin.isatty():
        current.old_call("secrets.check", **which)
        value = typer.prompt(name, hide_input=True, err=True)
    else:
        value = sys.stdin.buffer.read(2 * MAX_VALUE_BYTES).decode("utf-8-sig", "surrogateescape")
    show(current.old_call("secrets.set", value=value, **which))


@app.command("list")
def list_secrets(context: typer.Context, as_json: AsJson = False) -> None:
    """List the names that are set. Values are never shown."""
    rows = session(context).old_call("secrets.list")
    if as_json:
        show_json(rows)
    elif rows:
        show_records(("skill", "source", "name"), rows)
    else:
        remark("None is set. Add one with `aidaemon secrets set SKILL NAME`.")


@app.command()
def remove(context: typer.Context, skill: Skill, name: Name, project: ProjectOrHere = None) -> None:
    """Delete one."""
    show(call_in(context, project, "secrets.remove", skill=skill, name=name))
