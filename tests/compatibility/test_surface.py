"""What users and their programs rely on is never taken away, and is all in the manual."""

import inspect
import re
from pathlib import Path

import pytest
import typer

import aidaemon
from aidaemon.cli import app
from aidaemon.config.load import known_keys
from aidaemon.core.people import OWNER
from aidaemon.settings import schema
from aidaemon.web.server import application
from tests.harness import opened

ROOT = Path(__file__).parents[2]
SNAPSHOT = Path(__file__).with_name("surface.txt")


def commands(command, path="aidaemon"):
    yield f"command {path}"
    for parameter in command.params:
        flags = [flag for flag in (*parameter.opts, *parameter.secondary_opts) if flag[0] == "-"]
        yield from (f"flag {path} {flag}" for flag in flags)
    for name in command.list_commands(None) if hasattr(command, "commands") else ():
        yield from commands(command.commands[name], f"{path} {name}")


def exports():
    for name in aidaemon.__all__:
        value = getattr(aidaemon, name)
        members = {f"{name}.{key}": v for key, v in vars(value).items() if key[0] != "_"}
        for path, member in ({name: value} | members).items():
            yield f"export {path}"
            if callable(member) and name != "AidaemonError":
                parameters = set(inspect.signature(member).parameters) - {"self"}
                yield from (f"export {path}({parameter})" for parameter in parameters)


@pytest.fixture
async def surface(site):
    site.configure(f'[search]\nbackend = "searxng"\nurl = "{site.model.url}"')
    async with opened(site.config_file) as built:
        routes = application(built, "token", "").router.routes()
        tools = await built.tools.schemas(OWNER)
    found = {*commands(typer.main.get_command(app)), *exports()}
    found |= {f"key {key}" for key in known_keys(schema())}
    found |= {f"chat /{name}" for name in built.commands.menu}
    for route in routes:
        path = route.resource.canonical
        if (
            route.method != "HEAD"
            and not path.startswith(("/internal", "/console"))
            and path != "/"
        ):
            found.add(f"route {route.method} {path}")
    for tool in tools:
        found.add(f"tool {tool['name']}")
        for name, field in tool["parameters"]["properties"].items():
            found.add(f"tool {tool['name']}({name})")
            found |= {f"tool {tool['name']}({name}={value})" for value in field.get("enum", ())}
    return found


async def test_nothing_was_removed_and_all_that_is_new_is_listed(surface):
    promised = set(SNAPSHOT.read_text().splitlines())
    assert sorted(promised - surface) == [], "these were promised to users"
    assert sorted(surface - promised) == [], f"add these to {SNAPSHOT.name}"


async def test_the_manual_names_all_of_it(surface):
    pages = {page.stem: page.read_text() for page in (ROOT / "docs").glob("*.md")}
    everything = "".join(pages.values())
    missing = []
    for kind, _, name in (line.partition(" ") for line in surface):
        page, wanted = {
            "command": (pages["cli"], "`" + name.removeprefix("aidaemon ")),
            # Of a pair such as --chat and --no-chat, either will do.
            "flag": (
                everything.replace("--no-", "--"),
                name.rpartition(" ")[2].replace("--no-", "--"),
            ),
            "chat": (pages["chat"], f"`{name}"),
            "route": (pages["api"], name),
            "tool": (everything, f"`{name.partition('(')[0]}`"),
            "export": (pages["api"], re.findall(r"\w+", name)[-1]),
        }.get(kind, ("", ""))
        if name != "aidaemon" and wanted not in page:
            missing.append(f"{kind} {name}")
    assert not missing, sorted(missing)


def test_every_link_in_the_manual_leads_somewhere():
    broken = []
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            text = target.read_text() if target.suffix == ".md" and target.exists() else ""
            headings = re.findall(r"(?m)^#+ (.*)", text.lower())
            anchors = {re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in headings}
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert {page.name for page in ROOT.glob("docs/*.md")} - linked == set()
