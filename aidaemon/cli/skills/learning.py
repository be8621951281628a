"""The `aidaemon skills` commands that concern what is learnt from use."""

from typing import Annotated, Any

import typer

from aidaemon.cli.session import session
from aidaemon.core.text import one_line
from aidaemon.ui.output import AsJson, Yes, local_time, remark, show_json, show_table

app = typer.Typer()


@app.command()
def procedures(context: typer.Context, as_json: AsJson = False) -> None:
    """List the tasks that recur, with their counts and what each lacks to become a skill."""
    with session(context).calling() as call:
        found, overview = call("learning.procedures"), call("learning.overview")
    if as_json:
        show_json(found)
        return
    if found:
        counts = ("scope", "successes", "failures", "open", "status")
        rows = [
            [one_line(row["title"], 50), *(str(row[key]) for key in counts), _remark(row)]
            for row in found
        ]
        show_table(["REQUEST", "WHOSE", "GOOD", "BAD", "OPEN", "STATUS", "NOTE"], rows)
    else:
        remark("No task of several steps has come up twice yet.")
    if overview["next_run"]:
        remark(f"The next promotion run is due at {local_time(overview['next_run'])}.")


@app.command()
def promote(
    context: typer.Context,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what it would do, and call no model.")
    ] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Run promotion now."""
    done = session(context).old_call("learning.promote", dry_run=dry_run)
    if as_json:
        show_json(done)
    elif done:
        rows = [[row["status"], one_line(row["title"], 50), row["note"]] for row in done]
        show_table(["RESULT", "REQUEST", "NOTE"], rows)
    else:
        remark("Nothing is ready. `aidaemon skills procedures` shows what each task lacks.")
    if any(row["status"] == "failed" for row in done):
        raise typer.Exit(1)


def _remark(row: dict[str, Any]) -> str:
    lacking = f"Lacks {', '.join(row['lacks'])}." if row["lacks"] else ""
    return f"{lacking} {row['note']}".strip()
