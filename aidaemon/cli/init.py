"""aidaemon init"""

from typing import Annotated

import typer

from aidaemon.cli.session import session


def init(
    context: typer.Context,
    telegram_url: Annotated[str, typer.Option(help="Another Bot API server.")] = "",
    slack_url: Annotated[str, typer.Option(help="Another Slack Web API server.")] = "",
) -> None:
    """Ask for a provider and channels, check each credential, and write the config."""
    from aidaemon.cli.interview import set_up

    set_up(session(context).config_path, telegram_url, slack_url)
