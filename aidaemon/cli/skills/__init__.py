"""aidaemon skills ..."""

import typer

from aidaemon.cli.skills import evals, learning

app = typer.Typer(name="skills")
app.add_typer(evals.app)
app.add_typer(learning.app)
