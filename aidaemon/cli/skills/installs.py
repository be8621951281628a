"""The `aidaemon skills` commands that bring in skills from elsewhere."""

import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from aidaemon.cli.session import session
from aidaemon.core.errors import AidaemonError
from aidaemon.core.text import fenced
from aidaemon.ui.output import AsJson, Yes, confirm, remark, show, show_json, show_table
from aidaemon.ui.progress import followed

app = typer.Typer()

Call = Callable[..., Any]
Override = Annotated[
    list[str] | None,
    typer.Option(
        metavar="HASH", help="Accept findings that block, for this hash only. Repeatable."
    ),
]
Full = Annotated[bool, typer.Option("--full", help="Show every file's text in the review.")]
Shadow = Annotated[bool, typer.Option("--shadow", help="Hide a built-in or personal namesake.")]


@app.command()
def add(
    context: typer.Context,
    source: Annotated[
        str, typer.Argument(help="A URL, a git URL, owner/repo, @owner/slug or a path.")
    ],
    name: Annotated[str, typer.Argument(help="Which skill, if it holds several.")] = "",
    yes: Yes = False,
    override: Override = None,
    full: Full = False,
    shadow: Shadow = False,
) -> None:
    """Review and install a skill from a file, an archive or a repository."""
    from aidaemon.config.values import expand_home

    # The daemon has another working folder.
    if source.startswith((".", "~")) or os.path.lexists(source):
        source = str(expand_home(source).resolve())
    with session(context).calling() as call:
        prepared = _chosen(call, "add", name, source=source, local=True, shadow=shadow)
        _review(call, prepared, yes, override, full)


@app.command()
def browse(
    context: typer.Context,
    words: Annotated[list[str] | None, typer.Argument(help="What to search for.")] = None,
    limit: Annotated[int, typer.Option(min=1)] = 20,
    refresh: Annotated[bool, typer.Option("--refresh", help="Skip the cache.")] = False,
    as_json: AsJson = False,
) -> None:
    """Search the registries."""
    with session(context).calling() as call:
        found = _followed(call, "browse", query=" ".join(words or ()), limit=limit, refresh=refresh)
    offers = found["offers"]
    if as_json:
        show_json(offers)
    else:
        _show_offers(offers)
    if found["total"] > len(offers):
        remark(f"And {found['total'] - len(offers):,} more. Add words, or raise --limit.")
    for problem in found["problems"]:
        remark(f"Warning: {problem}")
    if found["problems"] and not offers:
        raise typer.Exit(1)


@app.command()
def install(
    context: typer.Context,
    name: Annotated[
        str, typer.Argument(help="As `skills browse` lists it, NAME@REGISTRY or @owner/slug.")
    ],
    yes: Yes = False,
    override: Override = None,
    full: Full = False,
    shadow: Shadow = False,
) -> None:
    """Review and install a skill from a registry."""
    with session(context).calling() as call:
        _review(call, _chosen(call, "install", name, shadow=shadow), yes, override, full)


@app.command()
def update(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="Default: every installed skill.")] = "",
    yes: Yes = False,
    override: Override = None,
    full: Full = False,
    force: Annotated[bool, typer.Option("--force", help="Replace local edits.")] = False,
) -> None:
    """Fetch a skill again from its source, and review what changed."""
    failed = False
    with session(context).calling() as call:
        names = [name] if name else [row["name"] for row in call("pins.verify")]
        for one in names:
            try:
                _review(call, _followed(call, "update", name=one, force=force), yes, override, full)
            except AidaemonError as error:
                remark(f"Error: {error}" if name else f"Error: {one}: {error}")
                failed = True
    if not names:
        remark("No skill has been installed from a source.")
    raise typer.Exit(failed)


@app.command()
def sync(
    context: typer.Context,
    lockfile: Annotated[Path | None, typer.Argument(help="Default: the library's own.")] = None,
    yes: Yes = False,
    override: Override = None,
    full: Full = False,
    as_json: AsJson = False,
) -> None:
    """Review and install exactly what a lockfile records."""
    with session(context).calling() as call:
        rows = _followed(call, "sync", file=str(lockfile.resolve()) if lockfile else "")
        # The reviews stay out of the JSON.
        with redirect_stdout(sys.stderr if as_json else sys.stdout):
            for row in (row for row in rows if row["review"]):
                try:
                    _review(call, row, yes, override, full)
                    row["status"] = "installed"
                except AidaemonError as error:
                    row.update(status="failed", details=[str(error)])
    _show_standings(rows, as_json)


@app.command()
def verify(
    context: typer.Context, name: Annotated[str, typer.Argument()] = "", as_json: AsJson = False
) -> None:
    """Find files that changed after they were installed."""
    _show_standings(session(context).old_call("pins.verify", name=name), as_json)


def _followed(call: Call, operation: str, **arguments: Any) -> Any:
    job = call("installs.start", operation=operation, **arguments)
    return followed(lambda: call("installs.follow", job=job))


def _chosen(call: Call, operation: str, name: str, **arguments: Any) -> Any:
    while (prepared := _followed(call, operation, name=name, **arguments))["choices"]:
        _show_offers(prepared["choices"])
        remark(prepared["message"])
        if not sys.stdin.isatty():
            raise typer.Exit(1)
        name = typer.prompt("Name", err=True)
    return prepared


def _review(call: Call, prepared: Any, yes: bool, given: list[str] | None, full: bool) -> None:
    from pydantic import TypeAdapter

    from aidaemon.skills.install.review import Review, overrides, render

    if not prepared["review"]:
        show(prepared["message"])
        return
    review = TypeAdapter(Review).validate_python(prepared["review"])
    override = next((hash for hash in given or () if overrides(hash, review)), "")
    try:
        if full:
            for path, text in call("installs.texts", ticket=review.ticket).items():
                show(f"==> {path} <==\n{fenced(text.rstrip())}")
        show(render(review))
        # No yes can pass a block, so none is asked for.
        refused = review.blocked and not override
        verb = "updates" if review.replaces else "installs"
        if not refused and not confirm(f"This {verb} {review.name}.", yes):
            raise AidaemonError("Not confirmed, so nothing was changed.")
        row = call("installs.confirm", ticket=review.ticket, hash=review.hash, override=override)
    finally:
        call("installs.discard", ticket=review.ticket)
    show(
        f"{'Updated' if review.replaces else 'Installed'} {row['name']}, version {row['version']}."
    )
    for problem in row["problems"]:
        remark(problem)


def _show_offers(offers: list[dict[str, Any]]) -> None:
    if not offers:
        remark("No skill matches.")
    for offer in offers:
        show(f"{offer['name']} {offer['version']}".strip() + " (installed)" * offer["installed"])
        for line in (offer["description"], f"From {offer['publisher']}: {offer['source']}"):
            show(f"    {line}")
        if offer["looks_like"]:
            show(f"    Warning: its name is like {', '.join(offer['looks_like'])}.")


def _show_standings(rows: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        show_json([{key: row[key] for key in row if key != "review"} for row in rows])
    elif rows:
        show_table(
            ["SKILL", "STATUS", "SOURCE"], [[r["name"], r["status"], r["source"]] for r in rows]
        )
        for row in rows:
            for detail in row["details"]:
                show(f"{row['name']}: {detail}")
    else:
        remark("No skill has been installed from a source.")
    if any(row["status"] not in ("ok", "installed") for row in rows):
        raise typer.Exit(1)
