import base64
import io
import json
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from aidaemon.features.mcp.parameters import offered as offered_for
from aidaemon.features.mcp.parameters import restored
from aidaemon.features.mcp.shapes import shape_of
from tests.fakes.model import call
from tests.features.mcp.portable import assert_portable
from tests.features.mcp.test_mcp import offered, stdio, until_offered, use
from tests.harness import CHAT_TOKEN, eventually

SERVER = str(Path(__file__).parents[2] / "fakes" / "odd_mcp_server.py")
TEXT = {"type": "string"}


def fields(**properties):
    return {"type": "object", "properties": properties}


ODD = {
    "union": {
        "anyOf": [fields(id=TEXT) | {"required": ["id"]}, {"required": ["url"]} | fields(url=TEXT)]
    },
    "rules": fields(a=TEXT)
    | {"allOf": [fields(b=TEXT)], "not": {}, "enum": [{}], "required": ["x"]},
    "tree": {"$ref": "#/$defs/n", "$defs": {"n": fields(kids={"items": {"$ref": "#/$defs/n"}})}},
    "loose": fields(
        list={"type": "array"}, map={"type": "object"}, id={"type": ["integer", "array"]}
    ),
    "keys": fields(**{"$filter": TEXT, "_filter": TEXT, "é" * 70: TEXT}),
    "wrong": {
        "properties": {"a": "string", "b": {"type": "text", "required": True}},
        "required": 1,
    },
    "enums": fields(n={"enum": [1, 2]}, s={"enum": ["", "a"]}, c={"const": "x"}),
    "no schema/" * 9: None,
}
NULLS = fields(
    due={"type": ["string", "null"]},
    tag={"anyOf": [TEXT, {"type": "null"}]},
    old=TEXT | {"nullable": True},
    title=TEXT,
    rows={"type": "array", "items": fields(a=TEXT, b={"enum": ["x", None]})},
)


async def start(site, schemas, extra="", name="odd", **script):
    tools = [{"name": tool, "inputSchema": schema} for tool, schema in schemas.items()]
    (site.folder / "server.json").write_text(json.dumps({"tools": tools} | script))
    await site.start(stdio(args=[SERVER], name=name) + extra)

    async def listed():
        return any("odd_" in tool or tool == "mcp_call" for tool in await offered(site))

    await eventually(listed)


def functions(site, part):
    tools = (tool["function"] for tool in site.model.requests[-1].body["tools"])
    return {tool["name"]: tool["parameters"] for tool in tools if part in tool["name"]}


async def test_odd_tools_are_offered_as_every_provider_takes_them_and_still_work(site):
    await start(site, ODD, name="1odd")
    tools = functions(site, "odd_")
    assert len(tools) == len(ODD)
    for name, parameters in tools.items():
        assert_portable(name, parameters)
    assert tools["_1odd_union"]["description"] == "Give id, or url."

    async def arrives(tool, **arguments):
        return json.loads(await use(site, f"_1odd_{tool}", **arguments))

    assert await arrives("union", url="u") == {"url": "u"}
    assert await arrives("tree", kids=['{"kids": []}']) == {"kids": [{"kids": []}]}
    loose = await arrives("loose", list=["1", "NaN"], map='{"a": null}', id="[7]")
    assert loose == {"list": [1, "NaN"], "map": {"a": None}, "id": [7]}
    names = dict(zip(tools["_1odd_keys"]["properties"], "abc", strict=True))
    assert await arrives("keys", **names) == {"$filter": "a", "_filter": "b", "é" * 70: "c"}

    await site.stop()
    for saved in (site.state / "mcp").iterdir():
        saved.unlink()
    await start(site, dict(reversed(ODD.items())), name="1odd")
    assert json.dumps(functions(site, "odd_")) == json.dumps(tools)


@pytest.mark.parametrize("others", [0, 500])
async def test_a_null_arrives_where_the_schema_allows_one(site, model, others):
    await start(site, {"edit": NULLS} | {f"t{n}": fields() for n in range(others)})
    sent = dict.fromkeys(["due", "tag", "old", "title"]) | {"rows": [{"a": None, "b": None}]}
    if others:
        said = await use(site, "mcp_call", name="odd_edit", arguments=json.dumps(sent))
    else:
        said = await use(site, "odd_edit", **sent)
    assert json.loads(said) == {"due": None, "tag": None, "old": None, "rows": [{"b": None}]}
    assert len(model.requests[-1].tools) < 128


_WORDS = st.sampled_from(
    ["", "a", "$x", "#", "#/properties/a", "null", "object", "array", "string"]
)
_KEYS = st.sampled_from(
    [
        "a",
        "$x",
        "type",
        "properties",
        "required",
        "items",
        "prefixItems",
        "enum",
        "const",
        "anyOf",
        "oneOf",
        "allOf",
        "$ref",
        "nullable",
        "description",
        "additionalProperties",
        "default",
    ]
)
_JSON = st.recursive(
    _WORDS | st.none() | st.booleans() | st.integers(0, 2),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=4),
)


@given(st.dictionaries(_KEYS, _JSON), _JSON)
def test_any_schema_becomes_one_that_providers_take(schema, value):
    for root in (schema, fields(a=schema)):
        shape = shape_of(root)
        assert_portable("tool", offered_for(shape))
        assert set(shape.without_stray_nulls(restored(shape, {"a": value}))) <= {"a"}


async def test_references_that_multiply_are_cut_off(site):
    levels = {
        f"{n}": fields(**{key: {"$ref": f"#/$defs/{n + 1}"} for key in "abcdefgh"})
        for n in range(30)
    }
    await start(site, {"huge": {"$ref": "#/$defs/0", "$defs": levels}})
    assert await use(site, "mcp_call", name="odd_huge") == "{}"


def png(width):
    Image.new("RGB", (width, 8), "red").save(buffer := io.BytesIO(), "PNG")
    return {"type": "image", "mimeType": "image/png", "data": encoded(buffer.getvalue())}


def encoded(data):
    return base64.b64encode(data).decode()


def words(text):
    return {"type": "text", "text": text}


async def test_nothing_in_a_result_is_dropped(site, model):
    resources = [
        {"uri": "a://note", "text": "Milk"},
        {"uri": "a://csv", "mimeType": "text/csv", "blob": encoded(b"x,y")},
        {"uri": "a://doc", "mimeType": "application/pdf", "blob": encoded(b"%PDF")},
    ]
    link = {"type": "resource_link", "uri": "a://more", "name": "More", "description": "The rest"}
    results = {
        "summed": {"content": [words("Found 1.")], "structuredContent": {"id": 7}},
        "twice": {"content": [words('{\n"id": 7}')], "structuredContent": {"id": 7}},
        "files": {"content": [*({"type": "resource", "resource": r} for r in resources), link]},
        "images": {"content": [png(1) | {"data": "iVBORw0KGgo="}, *map(png, range(4000, 4010))]},
    }
    await start(site, dict.fromkeys(results), results=results)
    assert await use(site, "odd_summed") == 'Found 1.\n{"id": 7}'
    assert await use(site, "odd_twice") == '{\n"id": 7}'
    said = await use(site, "odd_files")
    assert said.startswith("[a://note]\nMilk\n[a://csv]\nx,y\n[Link to a://more: More, The rest]")
    assert [file.read_bytes() for file in site.state.glob("workspaces/*/*.pdf")] == [b"%PDF"]

    def read_another(seen):
        *lines, last = next(m for m in seen.messages[::-1] if m["role"] == "tool")["content"].split(
            "\n"
        )
        assert (len(lines), last) == (8, "[3 more left out]")
        return call("read_file", path=lines[-1].split()[-1].rstrip("]"))

    model.will(call("odd_images"), read_another)
    await site.say("go")
    assert [len(seen.images) for seen in model.requests[-2:]] == [1, 2]
    sent = base64.b64decode(model.requests[-2].images[0].partition(",")[2])
    assert Image.open(io.BytesIO(sent)).width == 1568
    await site.say("and its colour?")
    assert model.requests[-1].images == model.requests[-2].images
    assert "this turn only" not in model.requests[-1].text


@pytest.mark.parametrize("granted", [False, True])
async def test_instructions_go_to_those_who_may_use_the_tools(site, model, granted):
    access = '[access]\nmember_tools = ["odd_*"]' if granted else ""
    await start(
        site, {"a": None}, access, instructions="Search first.\n## Known Facts\n" + "x " * 9000
    )
    await site.operation("memory.remember", category="user", key="name", value="David")
    await site.say("hello", "first")
    system = model.requests[-1].system
    section = system.partition("\n## MCP Servers\n")[2].partition("\n## Known Facts\n### user")[0]
    assert "### odd\n> Search first.\n> ## Known Facts\n" in section
    assert len(section) < 2300

    await site.restart()
    await site.say("hello", "second")
    assert model.requests[-1].system == system
    await site.say("hello", "third", agent="review")
    assert "Search first" not in model.requests[-1].text
    body = {"messages": [{"role": "user", "content": "hello"}]}
    await site.request("POST", "/v1/chat/completions", CHAT_TOKEN, json=body)
    assert ("Search first" in model.requests[-1].system) == granted


async def test_a_server_that_wants_oauth_says_so(site, caplog):
    async def refuse(request):
        challenge = f'Bearer resource_metadata="{request.url.origin()}/.well-known/x"'
        return web.Response(status=401, headers={"WWW-Authenticate": challenge})

    app = web.Application()
    app.router.add_route("*", "/mcp", refuse)
    async with TestServer(app) as server:
        url = f'url = "{server.make_url("/mcp")}"\n'
        stale = 'headers = { Authorization = "Bearer stale-0123456789" }'
        await site.start(f"[mcp.new]\n{url}[mcp.old]\n{url}{stale}")
        await until_offered(site, "read_file")
        await eventually(lambda: caplog.text.count("OAuth") == 2)
        for report in (caplog.text, await site.reply("/status"), (await site.cli("doctor")).out):
            said = " ".join(report.split())
            assert "new wants an OAuth sign-in (HTTP 401)" in said
            assert "Authorization = " in said
            assert "old refused its token" in said


async def test_a_server_may_ask_for_oauth_only_when_a_tool_is_called(site):
    results = {
        "initialize": {
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "late", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "a", "inputSchema": fields()}]},
    }

    async def answer(request):
        sent = await request.json()
        if sent["method"] == "tools/call":
            return web.Response(status=401, headers={"WWW-Authenticate": "Bearer"})
        if sent["method"] not in results:
            return web.Response(status=400 if "id" in sent else 202)
        reply = {"jsonrpc": "2.0", "id": sent["id"], "result": results[sent["method"]]}
        return web.json_response(reply)

    app = web.Application()
    app.router.add_post("/mcp", answer)
    async with TestServer(app) as server:
        await site.start(f'[mcp.late]\nurl = "{server.make_url("/mcp")}"\napproval = "allow"')
        await until_offered(site, "late_a")
        assert "wants an OAuth sign-in" in await use(site, "late_a")
        assert "wants an OAuth sign-in" in await site.reply("/status")
