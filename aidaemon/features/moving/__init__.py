"""Moving in from another assistant's folder."""

from aidaemon.engine.app import App


def setup(app: App) -> None:
    """The daemon needs nothing: the command reads the folder, and calls others' operations."""
