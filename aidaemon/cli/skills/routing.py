"""The `aidaemon skills` commands that concern routing."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from aidaemon.cli.projects import call_in, or_here
from aidaemon.cli.session import session
from aidaemon.core.errors import InvalidInput
from aidaemon.core.text import counted
from aidaemon.ui.output import AsJson, remark, show, show_json, show_records, show_table
from aidaemon.ui.session import Agent, Kind, Paths, ProjectOrHere

app = typer.Typer()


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
    project = or_here(session(context), project)
    given = {"limit": limit, "project": project, "agent": agent, "kind": kind, "paths": path or []}
    with session(context).calling() as call:
        remark(f"Search: {call('routing.complete_index')}")
        if not jsonl:
            result = call("routing.route", text=" ".join(text or ()), **given)
            (show_json if as_json else _explain)(result)
            return
        for number, line in enumerate(sys.stdin.buffer, 1):
            if line.strip():
                result = call("routing.route", text=_text_in(line, number), **given)
                names = {k: [hit["name"] for hit in result[k]] for k in ("ranking", "candidates")}
                print(json.dumps(names), flush=True)


def _text_in(line: bytes, number: int) -> str:
    try:
        text = json.loads(line)["text"]
    except (ValueError, KeyError, TypeError, RecursionError):
        text = None
    if not isinstance(text, str):
        raise InvalidInput(f'Line {number} is not of the form {{"text": "..."}}.')
    return text


def _explain(result: dict[str, Any]) -> None:
    candidates = {hit["name"]: hit for hit in result["candidates"]}
    active = [choice["name"] for choice in result["unconfirmed"] if choice["outcome"] == "active"]
    hits = {hit["name"]: hit for hit in result["ranking"]} | candidates
    rows = [
        [name, f"{hit['score']:.1f}", "yes" if name in candidates else "", hit["reason"]]
        for name, hit in hits.items()
    ]
    if rows:
        show_table(["SKILL", "SCORE", "CANDIDATE", "WHY"], rows)
    asked = f"{counted(len(candidates), 'candidate')} would go to confirmation."
    show(asked if candidates else "No confirmation call would be made.")
    show(f"Active without it: {', '.join(active) or 'none'}.")
    for note in result["notes"]:
        show(note)


@app.command()
def lint(
    context: typer.Context,
    targets: Annotated[
        list[str] | None, typer.Argument(help="Names or paths; default all.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check skills against the Agent Skills specification, and for what hinders routing."""
    given = [str(Path(t).resolve()) if "/" in t or Path(t).exists() else t for t in targets or ()]
    findings = session(context).old_call("lint.check", targets=given)
    errors = sum(finding["level"] == "error" for finding in findings)
    if as_json:
        show_json(findings)
    else:
        for finding in findings:
            show("{path}: {level} ({rule}): {message}".format_map(finding))
        remark(f"{counted(errors, 'error')}, {counted(len(findings) - errors, 'warning')}.")
    if errors:
        raise typer.Exit(1)


@app.command()
def mode(
    context: typer.Context,
    name: str,
    mode: Annotated[str, typer.Argument(help="always, auto, manual or off.")],
    project: ProjectOrHere = None,
) -> None:
    """Set when a skill is used, without editing its file."""
    show(call_in(context, project, "skills.set_mode", name=name, mode=mode))


@app.command()
def examples(
    context: typer.Context,
    skill: Annotated[str, typer.Argument(help="Only this skill's.")] = "",
    forget: Annotated[str, typer.Option(help="An id, a skill's name, or all.")] = "",
    as_json: AsJson = False,
) -> None:
    """List or forget the requests from which routing has learnt."""
    if forget:
        show(session(context).old_call("routing.forget_examples", which=forget))
        return
    rows = session(context).old_call("routing.list_examples", skill=skill)
    if as_json:
        show_json(rows)
    elif rows:
        columns = ("id", "skill", "cause", "text")
        show_records(columns, rows)
    else:
        remark("No examples yet. Naming a skill, or /good, makes one.")
