"""What a slow tool reports reaches whoever waits."""

import asyncio

import pytest

from aidaemon.core.events import ToolProgress
from aidaemon.core.tools import Arguments, Question, Tool, ToolResult
from aidaemon.engine.feed import EVERYWHERE
from tests.channels.slack_steps import sent, start
from tests.fakes.model import KEY, call
from tests.harness import eventually

LINE = "Installing pandas: Downloading numpy"


class Slow(Tool):
    name = description = "slow"
    arguments = Arguments
    question = None

    def __init__(self):
        self.lines, self.done = [LINE], asyncio.Event()

    async def approval(self, args, context):
        return self.question

    async def run(self, args, context):
        self.report = context.report
        for line in self.lines:
            context.report(line)
        await self.done.wait()
        return ToolResult("installed")


@pytest.fixture
def slow(site, model):
    site.tools.append(tool := Slow())
    model.will(call("slow"), "Done.")
    return tool


async def test_lines_are_redacted_throttled_and_never_stored(site, slow):
    slow.lines = [f"{'x' * 185} {KEY}", *map(str, range(1000)), f"{LINE}\n\x1b[2J"]
    lines = []

    def listen(turn, event):
        if isinstance(event, ToolProgress):
            lines.append(event.line)

    await site.start()
    with site.app.feed.listen(EVERYWHERE, listen):
        answer = asyncio.create_task(site.reply("go"))
        await eventually(lambda: len(lines) == 2)
        slow.done.set()
        assert await answer == "Done."
        slow.report("too late")
    assert lines == [f"{'x' * 185} [redacted]", f"{LINE} \\x1b[2J", ""]
    assert LINE not in await site.app.db.read(lambda db: "".join(db.iterdump()))


@pytest.mark.parametrize("command", ["ask go", "ask go --yes", "chat"])
async def test_the_command_line_shows_it_on_standard_error_meanwhile(site, slow, command):
    slow.question = Question("Install?") if "--yes" in command else None
    await site.start()
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
    process = await site.exec(*command.split(), **pipes)
    process.stdin.write(b"go\n")
    process.stdin.close()
    async with asyncio.timeout(60):
        await process.stderr.readuntil(LINE.encode())
    slow.done.set()
    assert (await process.communicate())[0] == b"Done.\n"


async def test_telegram_shows_it_as_a_draft(site, slow, telegram):
    await site.start()
    telegram.say("go")
    (draft,) = await eventually(lambda: telegram.called("sendMessageDraft"))
    assert (draft["text"], draft["entities"][0]["type"]) == (LINE, "code")
    slow.done.set()
    assert [reply["text"] for reply in await telegram.replies()] == ["Done."]


async def test_slack_shows_it_as_a_draft(site, slow, slack):
    await start(site)
    slack.say("go")
    assert LINE in (await sent(slack, 1)).body
    slow.done.set()
    await eventually(lambda: slack.texts == ["Done."])
