"""The `aidaemon skills` commands that bring in skills from elsewhere."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from aidaemon.core.errors import AidaemonError
from aidaemon.core.text import fenced
from aidaemon.features import installs as feature
from aidaemon.ui.output import AsJson, Yes, confirm, progress, remark, show, show_json, show_table
from aidaemon.ui.session import Operation, Session, session

app = typer.Typer(name="skills")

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
    current = session(context)
    prepared = _chosen(
        current, feature.operations.Installs.add, name, source=source, local=True, shadow=shadow
    )
    _install(current, prepared, yes, override, full)


@app.command()
def browse(
    context: typer.Context,
    words: Annotated[list[str] | None, typer.Argument(help="What to search for.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many to show.")] = 20,
    refresh: Annotated[bool, typer.Option("--refresh", help="Skip the cache.")] = False,
    as_json: AsJson = False,
) -> None:
    """Search the registries."""
    query = " ".join(words or ())
    with progress() as report:
        found = session(context).call(
            feature.operations.Installs.browse, report, query, limit, refresh
        )
    (show_json if as_json else _show_offers)(found.offers)
    if more := found.total - len(found.offers):
        remark(f"And {more:,} more. Add words, or raise --limit.")
    for problem in found.problems:
        remark(f"Warning: {problem}")
    if found.problems and not found.offers:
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
    current = session(context)
    _install(
        current,
        _chosen(current, feature.operations.Installs.install, name, shadow=shadow),
        yes,
        override,
        full,
    )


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
    current, failed = session(context), False
    names = [name] if name else [row.name for row in current.call(feature.pins.Pins.verify)]
    for one in names:
        try:
            prepared = _chosen(current, feature.operations.Installs.update, one, force=force)
            _install(current, prepared, yes, override, full)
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
    current = session(context)
    with progress() as report:
        rows = current.call(
            feature.pins.Pins.sync, report, str(lockfile.resolve()) if lockfile else ""
        )
    # The reviews stay out of the JSON.
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        for n, row in enumerate(rows):
            if row.review:
                try:
                    _install(current, feature.operations.Prepared(row.review), yes, override, full)
                    rows[n] = replace(row, status="installed")
                except AidaemonError as error:
                    rows[n] = replace(row, status="failed", details=(str(error),))
    _show_pins(rows, as_json)


@app.command()
def verify(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="Default: every installed skill.")] = "",
    as_json: AsJson = False,
) -> None:
    """Find files that changed after they were installed."""
    _show_pins(session(context).call(feature.pins.Pins.verify, name), as_json)


def _chosen(
    current: Session,
    operation: Operation[..., feature.operations.Prepared],
    name: str,
    **options: object,
) -> feature.operations.Prepared:
    while True:
        with progress() as report:
            prepared = current.call(operation, report, name=name, **options)
        if not prepared.choices:
            return prepared
        _show_offers(prepared.choices)
        remark(prepared.message)
        if not sys.stdin.isatty():
            raise typer.Exit(1)
        name = typer.prompt("Name", err=True)


def _install(
    current: Session,
    prepared: feature.operations.Prepared,
    yes: bool,
    overrides: list[str] | None,
    full: bool,
) -> None:
    if not (review := prepared.review):
        show(prepared.message)
        return
    override = next((hash for hash in overrides or () if not review.refuses(hash)), "")
    try:
        if full:
            for path, text in current.call(
                feature.operations.Installs.texts, review.ticket
            ).items():
                show(f"==> {path} <==\n{fenced(text.rstrip())}")
        show(feature.review.render(review))
        # No yes can pass a block, so none is asked for.
        verb = "updates" if review.replaces else "installs"
        if not review.refuses(override) and not confirm(f"This {verb} {review.name}.", yes):
            raise AidaemonError("Not confirmed, so nothing was changed.")
        row = current.call(
            feature.operations.Installs.confirm, review.ticket, review.hash, override
        )
    finally:
        current.call(feature.operations.Installs.discard, review.ticket)
    show(f"{'Updated' if review.replaces else 'Installed'} {row.name}, version {row.version}.")
    for problem in row.problems:
        remark(problem)


def _show_offers(offers: Sequence[feature.offers.Offer]) -> None:
    if not offers:
        remark("No skill matches.")
    for offer in offers:
        show(f"{offer.name} {offer.version}".strip() + " (installed)" * offer.installed)
        show(f"    {offer.description}\n    From {offer.publisher}: {offer.source}")
        if offer.ambiguous:
            show(f"    To choose it, give the name {offer.reference}")
        if offer.looks_like:
            show(f"    Warning: its name is like {', '.join(offer.looks_like)}.")


def _show_pins(rows: list[feature.pins.PinStatus], as_json: bool) -> None:
    if as_json:
        show_json([{key: v for key, v in vars(row).items() if key != "review"} for row in rows])
    elif rows:
        show_table(["SKILL", "STATUS", "SOURCE"], [[r.name, r.status, r.source] for r in rows])
        for row in rows:
            for detail in row.details:
                show(f"{row.name}: {detail}")
    else:
        remark("No skill has been installed from a source.")
    if any(row.status not in ("ok", "installed") for row in rows):
        raise typer.Exit(1)
