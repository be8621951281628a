"""aidaemon schedules ..."""

from __future__ import annotations

import sys
from typing import Annotated, Literal

import typer

from aidaemon.core.errors import AidaemonError
from aidaemon.core.turns import Approval, Decision
from aidaemon.features import schedules as feature
from aidaemon.features import scripts
from aidaemon.ui.output import AsJson, Yes, confirm, remark, show, show_json, show_rows
from aidaemon.ui.session import session

app = typer.Typer(name="schedules")

Reference = Annotated[str, typer.Argument(help="Its name or its id.")]


@app.callback(invoke_without_command=True)
def _default(context: typer.Context, as_json: AsJson = False) -> None:
    """List and change reminders, recurring jobs and watches."""
    if context.invoked_subcommand is None:
        list_schedules(context, as_json)


@app.command("list")
def list_schedules(context: typer.Context, as_json: AsJson = False) -> None:
    """List everyone's schedules."""
    found = session(context).call(feature.operations.Schedules.list, everyone=True)
    if_none = "No schedules yet. Add one with `aidaemon schedules add`."
    show_rows(found, as_json, if_none, ("id", "name", "when", "next", "for", "what"), _row)
    for one in found:
        if (one.note or one.grants) and not as_json:
            remark(" ".join(filter(None, [f"{one.name}:", one.allowed, one.note])))


@app.command("show")
def show_schedule(context: typer.Context, schedule: Reference, as_json: AsJson = False) -> None:
    """Show a schedule, what it has been granted, and what it last found."""
    one = session(context).call(feature.operations.Schedules.show, schedule, everyone=True)
    found = f"\n\nIt last found:\n{one.finding}" if one.finding else ""
    show_json(one) if as_json else show(one.line.removeprefix("- ") + found)


@app.command()
def add(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="What to call it.")],
    when: Annotated[
        str, typer.Argument(help='"in 2 minutes", "tomorrow 9am", "every 15m" or "0 9 * * 1".')
    ],
    prompt: Annotated[str, typer.Option(help="A task for the model.")] = "",
    text: Annotated[str, typer.Option(help="A message to send as it is.")] = "",
    timezone: Annotated[str, typer.Option(help="An IANA zone, if not the config's.")] = "",
    catch_up: Annotated[Literal["once", "skip"], typer.Option(help="For missed runs.")] = "once",
    watch: Annotated[
        str, typer.Option(help="A URL or SKILL/SCRIPT. It runs only when that has changed.")
    ] = "",
    yes: Yes = False,
) -> None:
    """Add a schedule. It answers in your private chat, or else at the chat prompt."""
    if watch.strip() and "://" not in watch.split()[0]:
        _approve(context, watch, yes, " To watch a page, give its URL with https://.")
    made = session(context).call(
        feature.operations.Schedules.create,
        name,
        when,
        prompt,
        text,
        timezone,
        catch_up,
        watch=watch,
    )
    _announce(context, "Scheduled", made)


@app.command()
def run(context: typer.Context, schedule: Reference, as_json: AsJson = False) -> None:
    """Run a schedule now, and print the result. Its next run stays where it is."""
    current, runs = session(context), feature.runs.ScheduleRuns
    with current.daemon():
        result = current.call(runs.run, schedule)
        while result.approval and sys.stdin.isatty():
            result = current.call(runs.decide, result.approval.id, _decision(result.approval))
    show_json(result) if as_json else show(result.text)
    if result.approval:
        raise AidaemonError(
            f"It waits for an owner. In a chat, answer `/approve {result.approval.id}`, or "
            f"`/deny {result.approval.id}`."
        )
    if result.status == "failed":
        raise typer.Exit(1)


@app.command()
def grant(
    context: typer.Context,
    schedule: Reference,
    host: Annotated[list[str] | None, typer.Option(help="A host; repeatable.")] = None,
    script: Annotated[list[str] | None, typer.Option(help="SKILL/SCRIPT; repeatable.")] = None,
    yes: Yes = False,
) -> None:
    """Let one schedule fetch from hosts and run scripts unasked, until its prompt changes."""
    current, operations = session(context), feature.operations.Schedules
    current.call(operations.show, schedule, everyone=True)
    for one in script or ():
        _approve(context, one, yes)
    granted = current.call(operations.grant, schedule, host or [], script or [])
    show(f"{granted.name}: {granted.allowed}")


@app.command()
def revoke(context: typer.Context, schedule: Reference) -> None:
    """Take back all that a schedule was granted."""
    show(
        session(context).call(feature.operations.Schedules.revoke, schedule, everyone=True).revoked
    )


@app.command()
def pause(context: typer.Context, schedule: Reference) -> None:
    """Stop a schedule from running, and keep it."""
    paused = session(context).call(feature.operations.Schedules.pause, schedule, everyone=True)
    show(f"Paused {paused.name}.")


@app.command()
def resume(context: typer.Context, schedule: Reference) -> None:
    """Start a paused schedule again."""
    _announce(
        context,
        "Resumed",
        session(context).call(feature.operations.Schedules.resume, schedule, everyone=True),
    )


@app.command()
def delete(context: typer.Context, schedule: Reference) -> None:
    """Delete a schedule."""
    deleted = session(context).call(feature.operations.Schedules.delete, schedule, everyone=True)
    show(f"Deleted {deleted.name}.")


def _approve(context: typer.Context, script: str, yes: bool, hint: str = "") -> None:
    try:
        terms = session(context).call(scripts.Scripts.terms, script)
    except AidaemonError as error:
        raise AidaemonError(f"{error}{hint}") from None
    if terms:
        if not confirm(terms.text, yes):
            raise typer.Abort
        session(context).call(scripts.Scripts.approve, script, terms.key)


def _decision(approval: Approval) -> Decision:
    remark(approval.question)
    choices: dict[str, Decision] = {"yes": "once"}
    choices |= {"always": "always"} if approval.always else {}
    answer = typer.prompt(f"Go ahead? ({', '.join(choices)}, no)", "no", err=True).strip().lower()
    return next((one for word, one in choices.items() if answer and word.startswith(answer)), "no")


def _announce(context: typer.Context, verb: str, schedule: feature.view.ScheduleView) -> None:
    show(f"{verb} {schedule.name}. {schedule.outlook}")
    if not session(context).is_served:
        remark("No daemon is running, and nothing fires without one. Start it: aidaemon run")


def _row(schedule: feature.view.ScheduleView) -> list[str]:
    return [
        str(schedule.id),
        schedule.name,
        schedule.when if schedule.repeats else "once",
        schedule.next_run or "paused",
        schedule.scope.removeprefix("person:"),
        (schedule.watch and f"If {schedule.watch} changes: ")
        + (schedule.prompt or schedule.text or ""),
    ]
