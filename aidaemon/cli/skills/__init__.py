"""aidaemon skills ..."""

import typer

from aidaemon.cli.skills import evals, installs, learning

app = typer.Typer(name="skills")
app.add_typer(installs.app)
app.add_typer(evals.app)
app.add_typer(learning.app)
