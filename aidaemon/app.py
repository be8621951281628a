"""Builds the engine, and holds the one list of features."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aidaemon.config.load import Config
    from aidaemon.core.secrets import Redactor
    from aidaemon.engine.app import App, Options

# Set up in this order, so each comes after those that it uses.
FEATURES = [
    "history",
    "memory",
    "schedules",
    "jobs",
    "scripts",
    "installs",
    "projects",
    "library",
    "steering",
    "learning",
    "evals",
    "tasks",
    "delegates",
    "files",
    "web",
    "mcp",
    "webhooks",
    "moving",
]


@asynccontextmanager
async def open_app(
    config: "Config", options: "Options", redactor: "Redactor"
) -> AsyncIterator["App"]:
    # The command line needs the list above without the cost of these.
    from aidaemon.engine.app import App
    from aidaemon.engine.plugins import set_up_plugins
    from aidaemon.store.database import open_database

    async with AsyncExitStack() as stack:
        db = await stack.enter_async_context(open_database(config.state_dir))
        app = App(config, options, redactor, db, stack)
        await app.spending.load()
        for name in FEATURES:
            import_module(f"aidaemon.features.{name}").setup(app)
        set_up_plugins(app)
        yield app
