"""The protocol's own reference servers, from npm, over stdio."""

import json
import os
import shutil
import subprocess

import pytest
from PIL import Image

from aidaemon.features.mcp.parameters import offered
from aidaemon.features.mcp.shapes import shape_of
from tests.features.mcp.portable import assert_portable
from tests.features.mcp.test_mcp import stdio, until_offered, use

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("npm"), reason="Node is not installed"),
]

PACKAGES = [
    f"@modelcontextprotocol/server-{name}@2026.8.31" for name in ("everything", "filesystem")
]
# Before any fixture moves HOME, where npm's settings are.
ENVIRONMENT = dict(os.environ)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("npm")
    options = ["--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund"]
    subprocess.run(["npm", "install", *options, *PACKAGES], env=ENVIRONMENT, check=True)
    return folder / "node_modules" / ".bin"


async def start(site, name, program, *args):
    await site.start(stdio(name=name, command=program, args=args))
    await until_offered(site, "mcp_call")
    (saved,) = (site.state / "mcp").iterdir()
    tools = json.loads(saved.read_text())["tools"]
    assert len(tools) > 10
    for tool in tools:
        assert_portable(tool["name"], offered(shape_of(tool["parameters"])))

    async def run(tool, **arguments):
        return await use(site, "mcp_call", name=f"{name}_{tool}", arguments=json.dumps(arguments))

    return run


async def test_everything(site, model, programs):
    run = await start(site, "all", programs / "mcp-server-everything", "stdio")
    found = await use(site, "mcp_search", query="sum of two numbers")
    assert json.loads(found.splitlines()[0])["name"] == "all_get-sum"
    assert "### all\n> # Everything Server" in model.requests[-1].system
    assert "is 5" in await run("get-sum", a=2, b=3)
    assert "temperature" in json.loads(await run("get-structured-content", location="Chicago"))
    assert (await run("get-resource-links", count=None)).count("[Link to demo://") == 3
    for kind in ("Text", "Blob"):
        assert "Resource 1: This is a" in await run("get-resource-reference", resourceType=kind)
    await run("get-tiny-image")
    assert len(model.requests[-1].images) == 1


async def test_filesystem(site, model, programs):
    (folder := site.folder / "notes").mkdir()
    Image.new("RGB", (40, 40), "red").save(folder / "red.png")
    run = await start(site, "fs", programs / "mcp-server-filesystem", str(folder))
    note = str(folder / "note.txt")
    await run("write_file", path=note, content="milk")
    await run("edit_file", path=note, edits=[{"oldText": "milk", "newText": "eggs"}], dryRun=None)
    assert await run("read_text_file", path=note, head=None) == "eggs"
    assert (await run("read_text_file", path=str(folder / "gone.txt"))).startswith("Error:")
    await run("read_media_file", path=str(folder / "red.png"))
    (image,) = model.requests[-1].images
    assert model.requests[-1].text.count(image.partition(",")[2]) == 1
