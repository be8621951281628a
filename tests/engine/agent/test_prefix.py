"""While the system prompt stays, each request starts with the whole of the one before."""

import io
from dataclasses import replace
from itertools import pairwise

from PIL import Image

from aidaemon.core.people import OWNER
from aidaemon.core.turns import Address, Incoming, Upload
from tests.fakes.model import Failure, Reply, call


def breaks(requests):
    """The numbers of those that don't go on from the one before."""
    return [
        number
        for number, (before, after) in enumerate(pairwise(requests), 1)
        if after.messages[: len(before.messages)] != before.messages
        or after.body["tools"] != before.body["tools"]
    ]


async def test_it_holds_through_tools_an_approval_a_restart_and_the_passing_of_time(site, model):
    site.write_skill("tidy", files={"scripts/tidy.py": "print('tidy')"})
    await site.start()
    model.will(call("write_file", path="a.txt", content="a"), "Written.")
    await site.say("$tidy write it")
    site.clock.ahead += 600
    model.will(call("read_execute_skill_file", skill_id="tidy", file_path="scripts/tidy.py"))
    waiting = await site.say("$tidy run it")
    await site.restart()
    site.clock.ahead += 60
    await site.approve(waiting)
    model.will(Failure(500))
    await site.say("$tidy again")
    await site.say("$tidy and again")
    assert len(model.requests) == 6 and "packages installed" in model.requests[0].last
    assert breaks(model.requests) == []


async def test_an_attached_image_stays_with_its_message(daemon, model):
    Image.new("RGB", (8, 4), "red").save(drawn := io.BytesIO(), "PNG")
    message = Incoming(Address("http", "main"), OWNER, "what is this?")
    files = await daemon.app.space.save(message, [Upload("a.png", drawn.getvalue())])
    await daemon.app.inbox.ask(replace(message, files=tuple(files)))
    next(daemon.state.glob("workspaces/**/a.png")).unlink()
    for _ in range(4):
        await daemon.say("and the colour?")
    assert [len(request.images) for request in model.requests] == [1] * 5
    assert breaks(model.requests) == []


async def test_with_no_summary_old_turns_go_many_at_a_time(daemon, model):
    model.fast_script.extend([Failure(500)] * 30)
    for _ in range(64):
        await daemon.say("hello")
    assert breaks(model.requests) == [41, 61]


async def test_so_they_do_when_the_window_is_what_they_fill(site, model):
    await site.start(provider="retries = 0\ncontext_tokens = 10000")
    model.default = Reply("word " * 100)
    model.fast_script.extend([Failure(500)] * 40)
    for _ in range(36):
        await site.say("hello")
    assert 1 <= len(breaks(model.requests)) <= 4
