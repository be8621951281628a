"""The command line. Commands parse, call and print, and import what they need when they run."""

import logging
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from aidaemon.cli import access, backup, doctor, footprint, init, service, status, talk, trust
from aidaemon.cli.features import WithFeatures
from aidaemon.cli.session import Session
from aidaemon.core.errors import AidaemonError, ConfigError
from aidaemon.core.journal import tell

app = typer.Typer(
    name="aidaemon",
    cls=WithFeatures,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (talk.run, talk.ask, talk.chat, doctor.doctor, access.pair):
    app.command()(command)
for operation in (init.init, trust.trust, status.status, backup.backup, backup.restore):
    app.command()(operation)
app.command()(access.console)
app.add_typer(service.app)
app.add_typer(access.grants)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"aidaemon {version('aidaemon')}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    config: Annotated[Path | None, typer.Option(help="The config file to use.")] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """A self-hosted assistant that picks the right skills for every message."""
    context.obj = Session(config, context.with_resource(ExitStack()))


def main() -> None:
    footprint.starting()
    try:
        app()
    except AidaemonError as error:
        tell(logging.ERROR, f"Error: {error}")
        # A service manager is told not to restart on this code.
        sys.exit(os.EX_CONFIG if isinstance(error, ConfigError) else 1)
