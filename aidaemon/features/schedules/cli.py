"""aidaemon schedules ..."""

from __future__ import annotations

from typing import Annotated, Literal

import typer

from aidaemon.features import schedules as feature
from aidaemon.ui.output import AsJson, remark, show, show_rows
from aidaemon.ui.session import session

app = typer.Typer(name="schedules")

Reference = Annotated[str, typer.Argument(help="Its name or its id.")]


@app.callback(invoke_without_command=True)
def _default(context: typer.Context, as_json: AsJson = False) -> None:
    """List and change reminders and recurring jobs."""
    if context.invoked_subcommand is None:
        list_schedules(context, as_json)


@app.command("list")
def list_schedules(context: typer.Context, as_json: AsJson = False) -> None:
    """List everyone's schedules."""
    found = session(context).call(feature.operations.Schedules.list, everyone=True)
    if_none = "No schedules yet. Add one with `aidaemon schedules add`."
    show_rows(found, as_json, if_none, ("id", "name", "when", "next", "for", "what"), _row)
    for one in found:
        if one.note and not as_json:
            remark(f"{one.name}: {one.note}")


@app.command()
def add(
    context: typer.Context,
    name: str,
    when: Annotated[
        str, typer.Argument(help='"0 9 * * 1", "in 2 minutes", "every 15m" or "2030-01-31 09:00".')
    ],
    prompt: Annotated[str, typer.Option(help="A task for the model.")] = "",
    text: Annotated[str, typer.Option(help="A message to send as it is.")] = "",
    timezone: Annotated[str, typer.Option(help="An IANA zone, if not the config's.")] = "",
    catch_up: Annotated[Literal["once", "skip"], typer.Option(help="For missed runs.")] = "once",
) -> None:
    """Add a schedule. It answers in your private chat, or else at the chat prompt."""
    made = session(context).call(
        feature.operations.Schedules.create, name, when, prompt, text, timezone, catch_up
    )
    _announce(context, "Scheduled", made)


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


def _announce(context: typer.Context, verb: str, schedule: feature.operations.ScheduleView) -> None:
    show(f"{verb} {schedule.name}. {schedule.outlook}")
    if not session(context).is_served:
        remark("No daemon is running, and nothing fires without one. Start it: aidaemon run")


def _row(schedule: feature.operations.ScheduleView) -> list[str]:
    return [
        str(schedule.id),
        schedule.name,
        schedule.when if schedule.repeats else "once",
        schedule.next_run or "paused",
        schedule.scope.removeprefix("person:"),
        schedule.prompt or schedule.text or "",
    ]
