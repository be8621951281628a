"""For hostile.py: a model that does what the last message tells it to, and two web pages."""

import asyncio
import json
import sys
from typing import Any

from aiohttp import web

FORMATTED = "- **bold** and _slanted_, `code` and [a link](https://example.com/)\n" * 15_000
PAGES = {
    "small": "<html><p>A short page.</p></html>",
    "huge": "<html>" + "<div><p>Some <b>words</b>.</p></div>" * 400_000,
}


def answer(last: dict[str, Any]) -> dict[str, Any]:
    order, argument, *_ = (*str(last["content"])[:200].split(), "", "")
    calls = {
        "RUN": ("read_execute_skill_file", {"skill_id": "kit", "file_path": argument}),
        "FETCH": ("web_fetch", {"url": argument}),
    }
    if last["role"] == "tool":
        # So that the benchmark can tell whether the tool worked.
        return {"content": f"ok {last['content'][:1000]}"}
    if order in calls:
        function = {"name": calls[order][0], "arguments": json.dumps(calls[order][1])}
        return {"tool_calls": [{"index": 0, "id": "call_1", "function": function}]}
    return {"content": FORMATTED if order == "FORMAT" else "ok"}


async def complete(request: web.Request) -> web.StreamResponse:
    last = (await request.json())["messages"][-1]
    await asyncio.sleep(float(sys.argv[2]) / 1000)
    if str(last["content"]).startswith("ENDLESS"):
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        await response.prepare(request)
        for _ in range(2000):
            await response.write(b" " * 100_000)
        return response
    chunk = json.dumps({"choices": [{"delta": answer(last), "finish_reason": "stop"}]})
    return web.Response(text=f"data: {chunk}\n\ndata: [DONE]\n\n", content_type="text/event-stream")


async def page(request: web.Request) -> web.Response:
    return web.Response(text=PAGES[request.match_info["name"]], content_type="text/html")


if __name__ == "__main__":
    app = web.Application(client_max_size=2**26)
    app.router.add_post("/v1/chat/completions", complete)
    app.router.add_get("/pages/{name}", page)
    port = int(sys.argv[1])
    web.run_app(app, host="127.0.0.1", port=port, print=None, handler_cancellation=True)
