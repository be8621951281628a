"""aidaemon skills ..."""

from typing import Annotated

import typer

from aidaemon.cli.projects import call_in
from aidaemon.cli.session import session
from aidaemon.cli.skills import evals, installs, learning, routing, setup, versions
from aidaemon.ui.output import (
    AsJson,
    Yes,
    confirm,
    local_time,
    remark,
    show,
    show_json,
    show_records,
)
from aidaemon.ui.session import ProjectOrHere

app = typer.Typer(name="skills", help="List and change skills.", no_args_is_help=True)
app.add_typer(installs.app)
app.add_typer(setup.app)
app.add_typer(routing.app)
app.add_typer(evals.app)
app.add_typer(versions.app)
app.add_typer(learning.app)

Name = Annotated[str, typer.Argument(help="The skill's name, folder name or id.")]


@app.command("list")
def list_skills(
    context: typer.Context,
    query: Annotated[str, typer.Argument(help="Words to search for.")] = "",
    project: ProjectOrHere = None,
    as_json: AsJson = False,
) -> None:
    """List the skills, broken and shadowed ones included."""
    rows = call_in(context, project, "skills.list", query=query, everyones=True)
    if as_json:
        show_json(rows)
    elif rows:
        for row in rows:
            row["used"] = local_time(row["last_used"]) if row["last_used"] else "-"
            if row["shadowed_by"]:
                row["description"] = f"Shadowed by {row['shadowed_by']}"
        columns = ("name", "source", "format", "status", "used", "description")
        show_records(columns, rows)
        for row in rows:
            if row["status"] in ("broken", "unavailable"):
                remark(f"{row['status'].capitalize()}: {row['problems'][-1]}")
            elif row["status"] == "enabled" and row["source"].startswith(("project", "docs")):
                for problem in row["problems"]:
                    remark(f"Warning: {problem}")
    else:
        remark("No skill matches." if query else "There are no skills. See [skills] enabled.")


@app.command("show")
def show_skill(
    context: typer.Context, name: Name, project: ProjectOrHere = None, as_json: AsJson = False
) -> None:
    """Show a skill's details and text."""
    page = call_in(context, project, "skills.show", name=name)
    if as_json:
        show_json(page)
        return
    for key in ("name", "id", "version", "source", "status", "path", "triggers", "files"):
        if value := page[key]:
            show(f"{key}: {', '.join(value) if isinstance(value, list) else value}")
    for problem in page["problems"]:
        show(f"problem: {problem}")
    show(f"\n{page['text'].rstrip()}")


@app.command()
def new(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="The new skill's name.")],
    description: Annotated[str, typer.Option(help="What it does, and when to use it.")] = "",
    triggers: Annotated[str, typer.Option(help="Words and phrases, with commas between.")] = "",
    instructions: Annotated[str, typer.Option(help="The skill's text.")] = "",
) -> None:
    """Create a skill in the library, and print the path of its file."""
    from aidaemon.engine.skills import with_header

    body = instructions or f"# {name}\n\nWrite the steps to follow here."
    content = with_header(name, description or f"Use for {name}.", triggers, body)
    row = session(context).old_call("skills.write", name=name, content=content, replace=False)
    remark(f"Created {row['name']}. Edits to its file apply from the next message.")
    show(row["path"])


@app.command()
def remove(context: typer.Context, name: Name, yes: Yes = False) -> None:
    """Take a skill out of the library. A built-in or personal skill is disabled instead."""
    current = session(context)
    page = current.old_call("skills.show", name=name)
    if not confirm(f"This removes {page['name']} ({page['path']}).", yes):
        raise typer.Exit(1)
    show(current.old_call("skills.remove", name=name))


@app.command()
def enable(
    context: typer.Context, name: Name, project: ProjectOrHere = None, yes: Yes = False
) -> None:
    """Switch a skill on."""
    show(call_in(context, project, "skills.set_enabled", name=name, enabled=True))


@app.command()
def disable(
    context: typer.Context, name: Name, project: ProjectOrHere = None, yes: Yes = False
) -> None:
    """Switch a skill off, and keep its file."""
    show(call_in(context, project, "skills.set_enabled", name=name, enabled=False))
