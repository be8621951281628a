"""aidaemon history ..."""

import json
import uuid
from pathlib import Path
from typing import Annotated

import typer

from aidaemon.core.text import counted
from aidaemon.features import history as feature
from aidaemon.ui.lines import texts_on_stdin
from aidaemon.ui.output import Yes, confirm, local_time, remark, show, show_table
from aidaemon.ui.session import Project, session

# One message is not worth a wait for more.
_VECTORS_AWAITED = 500

app = typer.Typer(name="history", no_args_is_help=True, help="Import, search and erase your past.")


@app.command("import")
def import_file(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="JSON lines, or an export of ChatGPT or Claude.")],
) -> None:
    """Add conversations from elsewhere to the owner's past."""
    from aidaemon.features.history.imports.files import read_export

    here, name = session(context), uuid.uuid4().hex
    messages = read_export(file, here.config.timezone)
    for batch in feature.in_batches(messages):
        here.call(feature.Imports.stage, name, batch)
    added = here.call(feature.Imports.finish, name, len(messages))
    old = len(messages) - added
    known = f" {old:,} {'was' if old == 1 else 'were'} there already." if old else ""
    show(f"Imported {counted(added, 'message')}.{known}")
    if not here.is_served:
        here.call(feature.Recall.index_words)


@app.command()
def forget(
    context: typer.Context,
    text: Annotated[list[str], typer.Argument(help="Words, as they were written.")],
    yes: Yes = False,
) -> None:
    """Show what holds a text, and erase it from there for good."""
    here, words = session(context), " ".join(text)
    places, total = here.call(feature.Erasing.find, words)
    if not total:
        remark("Nothing here holds that text.")
        return
    rows = [(p.noun, local_time(p.at) if p.at else "", p.excerpt) for p in places]
    show_table(("IN", "DATE", "TEXT"), rows)
    if total > len(places):
        show(f"And {total - len(places):,} more.")
    if confirm(f"This erases it from {counted(total, 'place')}, and can't be undone.", yes):
        show(here.call(feature.Erasing.erase, words))


@app.command()
def recall(
    context: typer.Context,
    text: Annotated[list[str] | None, typer.Argument(help="The message.")] = None,
    jsonl: Annotated[bool, typer.Option("--jsonl", help='Read {"text"} lines.')] = False,
    project: Project = "",
) -> None:
    """Show what would be recalled for a message, without calling the chat model."""
    if not (text or jsonl):
        raise typer.BadParameter("Give a message, or --jsonl.")
    call = session(context, project).call
    call(feature.Recall.complete_index, None if jsonl else _VECTORS_AWAITED)
    if jsonl:
        for message in texts_on_stdin():
            print(json.dumps({"recalled": call(feature.Recall.preview, message)}), flush=True)
    elif recalled := call(feature.Recall.preview, " ".join(text or ())):
        show(recalled)
    else:
        remark("Nothing would be recalled.")
