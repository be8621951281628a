"""A feature is its own folder, a migration and one line. A plugin is the same folder, installed."""

import shutil
import sys
import time
from pathlib import Path

import pytest

import aidaemon
from aidaemon.core.clock import DAY
from tests.console.client import Client
from tests.fakes.model import call
from tests.harness import eventually

FILES = {
    "__init__.py": """
from dataclasses import dataclass

from aidaemon.core.tools import Arguments, Tool, ToolResult
from aidaemon.engine.commands.table import command
from aidaemon.ui.pages import MenuEntry, Page, route

from .operations import Shopping


class Item(Arguments):
    item: str


class Buy(Tool[Item]):
    name, description, arguments = "buy", "Put something on the shopping list.", Item

    def __init__(self, shopping):
        self.shopping = shopping

    async def run(self, args, context):
        await self.shopping.add(context.actor, args.item)
        return ToolResult("Added.")


@dataclass
class Commands:
    shopping: Shopping

    @command("shopping", "Show the list")
    async def show(self, turn, argument):
        return ", ".join(await self.shopping.items(turn.message.actor))


@dataclass
class Pages:
    shopping: Shopping

    @route("GET shopping")
    async def show(self, visit):
        return Page("shopping", items=await self.shopping.items(visit.actor))


def setup(app):
    shopping = app.operations.offer(Shopping(app.db))

    async def section(turn, state):
        return "Shopping", ", ".join(await shopping.items(turn.message.actor))

    app.tools.add(Buy(shopping))
    app.commands.add(Commands(shopping))
    app.pages.add(Pages(shopping), MenuEntry("shopping", "Shopping"))
    app.hooks.sections.append(section)
""",
    "operations.py": """
from aidaemon.core.people import Actor


class Shopping:
    def __init__(self, db):
        self.db = db

    async def add(self, actor: Actor, item: str) -> None:
        row = (actor.scope, item)
        await self.db.write(lambda db: db.execute("INSERT INTO shopping VALUES (?, ?)", row))

    async def items(self, actor: Actor) -> list[str]:
        query = "SELECT item FROM shopping WHERE scope = ?"
        return await self.db.read(lambda db: [row[0] for row in db.execute(query, (actor.scope,))])
""",
    "cli.py": """
import typer

from aidaemon.ui.session import session

from .operations import Shopping

app = typer.Typer()


@app.command()
def buy(context: typer.Context, item: str):
    session(context).call(Shopping.add, item)
    print(*session(context).call(Shopping.items))
""",
    "templates/shopping.html": """
{% extends "base.html" %}
{% block main %}<h1>To buy: {{ items|join(' and ') }}</h1>{% endblock %}
""",
}
TABLE = "CREATE TABLE IF NOT EXISTS shopping (scope TEXT NOT NULL, item TEXT NOT NULL)"


def write(folder):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def built_in(root):
    package = shutil.copytree(Path(aidaemon.__file__).parent, root / "aidaemon")
    (root / "skills").mkdir()
    write(package / "features/shopping")
    (package / "store/migrations/999_shopping.sql").write_text(f"{TABLE};")
    listed = (package / "app.py").read_text().replace('"memory",\n', '"memory",\n    "shopping",\n')
    (package / "app.py").write_text(listed)


def plugin(root):
    write(root / "shopping")
    with (root / "shopping/__init__.py").open("a") as file:
        file.write(f"    app.db.write_soon(lambda db: db.execute({TABLE!r}))\n")
    install(root, "shopping")


def install(root, name):
    (info := root / f"{name}-1.0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[aidaemon.features]\n{name} = {name}\n")


@pytest.mark.parametrize("add", [built_in, plugin])
async def test_it_has_a_table_a_tool_a_chat_command_a_cli_command_and_a_page(
    site, model, tmp_path, add
):
    add(root := tmp_path / "code")
    start = f"import sys; sys.path.insert(0, {str(root)!r}); from aidaemon.cli import main; main()"
    site.forks = False
    site.program = [sys.executable, "-c", start]

    assert (await site.cli("buy", "milk")).out == "milk\n"
    await site.spawn()
    model.will(call("buy", item="<eggs>"))
    await site.say("we are out of eggs")
    assert model.requests[0].system.endswith("## Shopping\nmilk")
    assert await site.reply("/shopping") == "milk, <eggs>"
    assert (await site.cli("buy", "tea")).out == "milk <eggs> tea\n"
    client = Client(site)
    await client.sign_in()
    await client.request("GET", "shopping")
    assert "To buy: milk and &lt;eggs&gt; and tea" in client.text
    assert ">Shopping</a>" in client.text


async def test_the_manuals_example_starts_one_turn_a_day(site, model, tmp_path, monkeypatch):
    manual = (Path(aidaemon.__file__).parents[1] / "docs/extending.md").read_text()
    example = manual.partition("### Start a turn")[2].split("```")[1].removeprefix("python")
    imports = ("core.turns", "core.people", "core.clock", "engine.origins")
    code = "".join(f"from aidaemon.{name} import *\n" for name in imports) + example
    (tmp_path / "plants.py").write_text(code)
    install(tmp_path, "plants")
    monkeypatch.syspath_prepend(tmp_path)
    site.clock.ahead = DAY / 2 - time.time() % DAY
    await site.start()
    await eventually(lambda: model.requests)
    assert model.requests[0].last.startswith("[Daily check.")
    await site.app.jobs.by_name["plants"]()
    assert await site.app.db.read(lambda db: len(db.execute("SELECT 1 FROM turns").fetchall())) == 1
