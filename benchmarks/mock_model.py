"""A model server that answers "ok" at once, or after two seconds for the model "slow"."""

import asyncio
import json
import random
import sys

from aiohttp import web

sizes: list[int] = []


async def complete(request: web.Request) -> web.Response:
    text = await request.text()
    body = json.loads(text)
    sizes.append(len(text))
    if body["model"] == "slow":
        await asyncio.sleep(2)
    confirming = "You decide which skills" in text[:400]
    fitting = {"skills": ["Code Review"] if "Please review" in text else []}
    message = {"role": "assistant", "content": json.dumps(fitting) if confirming else "ok"}
    usage = {"prompt_tokens": len(text) // 4, "completion_tokens": 1}
    usage["total_tokens"] = sum(usage.values())
    common = {"id": "1", "created": 0, "model": body["model"], "usage": usage}
    if not body.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        return web.json_response(common | {"object": "chat.completion", "choices": [choice]})
    choice = {"index": 0, "delta": message, "finish_reason": "stop"}
    chunk = json.dumps(common | {"object": "chat.completion.chunk", "choices": [choice]})
    return web.Response(text=f"data: {chunk}\n\ndata: [DONE]\n\n", content_type="text/event-stream")


async def embeddings(request: web.Request) -> web.Response:
    """Made up, and the same for the same text."""
    body = await request.json()
    data = [
        {"index": index, "embedding": [n - 128 for n in random.Random(text).randbytes(384)]}
        for index, text in enumerate(body["input"])
    ]
    usage = {"prompt_tokens": len(data), "total_tokens": len(data)}
    return web.json_response({"data": data, "model": body["model"], "usage": usage})


async def models(request: web.Request) -> web.Response:
    return web.json_response({"object": "list", "data": [{"id": "mock", "object": "model"}]})


async def take_sizes(request: web.Request) -> web.Response:
    """The characters of each request since this was last asked."""
    response = web.json_response(sizes)
    sizes.clear()
    return response


if __name__ == "__main__":
    app = web.Application(client_max_size=2**26)
    app.router.add_post("/v1/chat/completions", complete)
    app.router.add_post("/v1/embeddings", embeddings)
    app.router.add_get("/v1/models", models)
    app.router.add_get("/sizes", take_sizes)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), backlog=4096, print=None)
