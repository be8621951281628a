"""aidaemon facts ..."""

from typing import Annotated

import typer

from aidaemon.features import memory as feature
from aidaemon.ui.output import AsJson, local_time, show, show_rows
from aidaemon.ui.session import session

app = typer.Typer(name="facts")


@app.callback(invoke_without_command=True)
def _default(context: typer.Context, as_json: AsJson = False) -> None:
    """List and change what the daemon remembers about you."""
    if context.invoked_subcommand is None:
        list_facts(context, as_json=as_json)


@app.command("list")
def list_facts(
    context: typer.Context,
    query: Annotated[str, typer.Argument(help="Words to search for.")] = "",
    as_json: AsJson = False,
) -> None:
    """List or search the facts."""
    facts = session(context).call(feature.operations.Memory.facts, query)
    show_rows(
        facts,
        as_json,
        "No fact matches." if query else "No facts yet. Add one with `aidaemon facts add`.",
        ("id", "source", "date", "category", "key", "value"),
        lambda f: (str(f.id), f.source, local_time(f.updated_at), f.category, f.key, f.line),
    )


@app.command()
def add(
    context: typer.Context,
    category: Annotated[str, typer.Argument(help="Such as user, people or instructions.")],
    key: Annotated[str, typer.Argument(help="What it is about, such as home city.")],
    value: Annotated[str, typer.Argument(help="What to remember, such as Lyon.")],
) -> None:
    """Save a fact, replacing the one with that category and key."""
    fact = session(context).call(feature.operations.Memory.remember, category, key, value)
    show(f"Remembered {fact.category} / {fact.key}.")


@app.command()
def forget(
    context: typer.Context,
    fact: Annotated[list[str], typer.Argument(help="Its id, its key, or its category and key.")],
) -> None:
    """Delete a fact, and erase it from your history."""
    show(session(context).call(feature.operations.Memory.forget, " ".join(fact)))
