"""Runs in the machine, and prints its provider's config.

It makes the call that a message holds as JSON, and answers with the result.
"""

import asyncio
import json
import re

from tests.fakes.model import FakeModel, call


def answer(seen):
    if seen.messages[-1]["role"] == "tool":
        return seen.last
    if asked := re.search(r'\{"tool": .*\}', seen.last):
        arguments = json.loads(asked[0])
        return call(arguments.pop("tool"), **arguments)
    return "Hello from the model."


async def main():
    async with FakeModel() as model:
        model.default = answer
        print(model.toml(), flush=True)
        await asyncio.Event().wait()


asyncio.run(main())
