"""aidaemon schedules ..."""

from typing import Annotated, Any

import typer

from aidaemon.cli.output import AsJson, remark, show, show_json, show_table
from aidaemon.cli.session import session
from aidaemon.store import lock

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
    found = session(context).call("schedules.list", everyone=True)
    if as_json:
        show_json(found)
    elif found:
        show_table(["ID", "NAME", "WHEN", "NEXT", "FOR", "WHAT"], [_row(one) for one in found])
        for one in found:
            if one["note"]:
                remark(f"{one['name']}: {one['note']}")
    else:
        remark("No schedules yet. Add one with `aidaemon schedules add`.")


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
    catch_up: Annotated[str, typer.Option(help="For missed runs: once or skip.")] = "once",
) -> None:
    """Add a schedule. It answers in your private chat, or else at the chat prompt."""
    made = session(context).call(
        "schedules.create",
        name=name,
        when=when,
        prompt=prompt,
        text=text,
        timezone=timezone,
        catch_up=catch_up,
    )
    _announce(context, "Scheduled", made)


@app.command()
def pause(context: typer.Context, schedule: Reference) -> None:
    """Stop a schedule from running, and keep it."""
    show(f"Paused {_change(context, 'pause', schedule)['name']}.")


@app.command()
def resume(context: typer.Context, schedule: Reference) -> None:
    """Start a paused schedule again."""
    _announce(context, "Resumed", _change(context, "resume", schedule))


@app.command()
def delete(context: typer.Context, schedule: Reference) -> None:
    """Delete a schedule."""
    show(f"Deleted {_change(context, 'delete', schedule)['name']}.")


def _change(context: typer.Context, action: str, reference: str) -> Any:
    return session(context).call(f"schedules.{action}", reference=reference, everyone=True)


def _announce(context: typer.Context, verb: str, schedule: dict[str, Any]) -> None:
    show(f"{verb} {schedule['name']}. Next run: {schedule['next_run']} ({schedule['timezone']}).")
    holder = lock.holder(session(context).config.state_dir)
    if holder is None or holder.transient:
        remark("No daemon is running, and nothing fires without one. Start it: aidaemon run")


def _row(schedule: dict[str, Any]) -> list[str]:
    return [
        str(schedule["id"]),
        schedule["name"],
        schedule["when"] if schedule["repeats"] else "once",
        schedule["next_run"] or "paused",
        schedule["scope"].removeprefix("person:"),
        schedule["prompt"] or schedule["text"],
    ]
