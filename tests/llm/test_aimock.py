"""Whole turns in the vendors' wire formats, against a mock that others wrote."""

import json
import re
import shutil
import subprocess

import pytest

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("npm"), reason="Node is not installed"),
]

PACKAGE = "@copilotkit/aimock"
VERSION = "1.44.0"
CALL = {"id": "call_weather", "name": "weather", "arguments": {"city": "Zürich"}}
FIXTURES = [
    ({"toolCallId": CALL["id"]}, {"content": "It is sunny."}),
    ({"userMessage": "weather"}, {"toolCalls": [CALL]}),
    ({"userMessage": "hello"}, {"content": "Hello 👋 to you.", "reasoning": "A greeting."}),
    (
        {"userMessage": "fail"},
        {"error": {"message": "Too busy", "type": "api_error"}, "status": 500},
    ),
]


@pytest.fixture(scope="module")
def aimock(tmp_path_factory):
    folder = tmp_path_factory.mktemp("aimock")
    install = ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", folder]
    subprocess.run([*install, f"{PACKAGE}@{VERSION}"], check=True, timeout=300)
    fixtures = folder / "fixtures.json"
    listed = [{"match": match, "response": response} for match, response in FIXTURES]
    fixtures.write_text(json.dumps({"fixtures": listed}))
    program = folder / "node_modules" / PACKAGE / "dist" / "cli.js"
    # Its chunks are counted in UTF-16, so these split the emoji.
    options = ["--host", "127.0.0.1", "--port", "0", "--chunk-size", "7", "--fixtures", fixtures]
    with subprocess.Popen(["node", program, *options], stdout=subprocess.PIPE, text=True) as node:
        try:
            addresses = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in node.stdout)
            yield next(filter(None, addresses))[0]
        finally:
            node.terminate()


@pytest.mark.parametrize("named", ["chat", "responses", "anthropic"])
async def test_text_a_tool_call_and_an_error(aimock, site, model, named):
    asked = []

    def weather(city: str) -> str:
        """Tell the weather."""
        asked.append(city)
        return "Sunny."

    model.url = f"{aimock}/v1"
    site.add_tool(weather, read_only=True)
    await site.start(provider=f'api = "{named}"\nretries = 0')
    assert await site.reply("hello") == "Hello 👋 to you."
    assert (await site.reply("weather?"), asked) == ("It is sunny.", ["Zürich"])
    failed = await site.say("fail", "another")
    assert failed["status"] == "failed" and "500: Too busy" in failed["reply"]
