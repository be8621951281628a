"""aidaemon init"""

from inspect import Parameter, signature
from typing import Annotated

import typer

from aidaemon.channels import PLATFORMS
from aidaemon.cli.session import session


def init(context: typer.Context, **urls: str) -> None:
    """Ask for a provider and channels, check each credential, and write the config."""
    from aidaemon.cli.interview import set_up

    set_up(session(context).config_path, {name: urls[f"{name}_url"] for name in PLATFORMS})


def _url_option(name: str) -> Parameter:
    option = Annotated[str, typer.Option(help=f"Another server for {name.capitalize()}'s API.")]
    return Parameter(f"{name}_url", Parameter.KEYWORD_ONLY, default="", annotation=option)


# Typer takes the options from the signature.
init.__signature__ = signature(init).replace(  # type: ignore[attr-defined]
    parameters=[signature(init).parameters["context"], *map(_url_option, PLATFORMS)]
)
