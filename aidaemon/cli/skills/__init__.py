"""aidaemon skills ..."""

import typer

from aidaemon.cli.skills import evals

app = typer.Typer(name="skills")
app.add_typer(evals.app)
