"""aidaemon mcp ..."""

import typer

from aidaemon.ui.session import ProjectOrHere, session

app = typer.Typer(name="mcp", help="Offer the skills to other agents.", no_args_is_help=True)


@app.command()
def serve(context: typer.Context, project: ProjectOrHere = None) -> None:
    """Let an MCP client search the skills and read them, over standard input and output."""
    from aidaemon.features.mcp import serving

    context.obj = session(context).lasting()
    current = session(context, project)
    # A bad config is reported at the start, where a client shows it.
    _ = current.config
    serving.serve(current)
