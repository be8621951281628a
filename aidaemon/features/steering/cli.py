"""The `aidaemon skills` commands that concern routing."""

from __future__ import annotations

import json
from typing import Annotated

import typer

from aidaemon.core.text import counted
from aidaemon.features import steering as feature
from aidaemon.ui.lines import texts_on_stdin
from aidaemon.ui.output import AsJson, remark, show, show_json, show_rows, show_table
from aidaemon.ui.session import Agent, Kind, Paths, ProjectOrHere, session

app = typer.Typer(name="skills")


@app.command()
def route(
    context: typer.Context,
    text: Annotated[list[str] | None, typer.Argument(help="The message.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many skills to rank.")] = 20,
    jsonl: Annotated[bool, typer.Option("--jsonl", help='Read {"text"} lines.')] = False,
    project: ProjectOrHere = None,
    agent: Agent = "",
    kind: Kind = "",
    path: Paths = None,
    as_json: AsJson = False,
) -> None:
    """Show what routing would do with a message, and why, without calling the chat model."""
    if not (text or jsonl):
        raise typer.BadParameter("Give a message, or --jsonl.")
    call = session(context, project).call
    remark(f"Search: {call(feature.operations.Routing.complete_index)}")

    def route_of(message: str) -> feature.operations.Route:
        return call(feature.operations.Routing.route, message, limit, agent, kind, path or [])

    if not jsonl:
        (show_json if as_json else _explain)(route_of(" ".join(text or ())))
        return
    for message in texts_on_stdin():
        found = route_of(message)
        lists = {"ranking": found.ranking, "candidates": found.candidates}
        names = {key: [hit.name for hit in hits] for key, hits in lists.items()}
        print(json.dumps(names), flush=True)


def _explain(route: feature.operations.Route) -> None:
    candidates = {hit.name: hit for hit in route.candidates}
    active = [choice.name for choice in route.unconfirmed if choice.outcome == "active"]
    hits = {hit.name: hit for hit in route.ranking} | candidates
    rows = [
        [name, f"{hit.score:.1f}", "yes" if name in candidates else "", hit.reason]
        for name, hit in hits.items()
    ]
    if rows:
        show_table(["SKILL", "SCORE", "CANDIDATE", "WHY"], rows)
    asked = f"{counted(len(candidates), 'candidate')} would go to confirmation."
    show(asked if candidates else "No confirmation call would be made.")
    show(f"Active without it: {', '.join(active) or 'none'}.")
    for note in route.notes:
        show(note)


@app.command()
def examples(
    context: typer.Context,
    skill: Annotated[str, typer.Argument(help="Only this skill's.")] = "",
    forget: Annotated[str, typer.Option(help="An id, a skill's name, or all.")] = "",
    as_json: AsJson = False,
) -> None:
    """List or forget the requests from which routing has learnt."""
    if forget:
        show(session(context).call(feature.operations.Routing.forget_examples, forget))
        return
    rows = session(context).call(feature.operations.Routing.list_examples, skill)
    show_rows(
        rows,
        as_json,
        "No examples yet. Naming a skill, or /good, makes one.",
        ("id", "skill", "cause", "text"),
    )
