"""read_file shows the model an image."""

import base64
import io

import pytest
from PIL import Image

from aidaemon.core.turns import Address
from aidaemon.store.workspaces import workspace_of
from tests.fakes.model import Failure, Reply, call, tool_call


def draw(site, name, colour="red", size=(8, 4), **options):
    folder = workspace_of(site.state, Address("http", "main")).root
    folder.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(folder / name, **options)
    return folder / name


def seen(request):
    return [Image.open(io.BytesIO(base64.b64decode(u.partition(",")[2]))) for u in request.images]


def reading(*names):
    return Reply(calls=[tool_call("read_file", {"path": name}) for name in names])


async def test_each_format_is_shown_and_none_is_stored_in_the_database(daemon, model):
    draw(daemon, "a.png"), draw(daemon, "b.webp"), draw(daemon, "c.jpg", size=(4000, 2000))
    draw(daemon, "d.gif", save_all=True, append_images=[Image.new("RGB", (8, 4), "blue")])
    model.will(reading("a.png", "b.webp", "c.jpg", "d.gif", "."), "Red.")
    turn = await daemon.say("look")
    assert (turn["reply"], turn["artifacts"]) == ("Red.", [])
    shown = seen(model.requests[1])
    assert [image.format for image in shown] == ["PNG", "JPEG", "JPEG", "JPEG"]
    assert (
        shown[2].size == (1568, 784) and "c.jpg is an image of 4000x2000" in model.requests[1].last
    )

    stored = await daemon.app.db.read(lambda db: "".join(db.iterdump()))
    assert "a.png is an image" in stored and "base64," not in stored


async def test_it_outlasts_an_approval_a_restart_and_a_change_to_the_file(site, model):
    def paint() -> str:
        draw(site, "a.png", "blue")
        return "painted"

    site.add_tool(paint, needs_approval=True)
    draw(await site.start(), "a.png")
    model.will(reading("a.png"), call("paint"), reading("a.png"), "Now blue.")
    turn = await site.say("look")
    await site.restart()
    assert (await site.approve(turn))["reply"] == "Now blue."
    assert [image.getpixel((0, 0)) for image in seen(model.requests[-1])] == [
        (255, 0, 0),
        (0, 0, 255),
    ]


async def test_they_stay_in_later_turns_until_new_ones_make_too_many(daemon, model):
    widths = []
    for number in range(1, 7):
        model.will(reading(draw(daemon, f"{number}.png", size=(number, 1)).name), "Seen.")
        await daemon.say("look")
        await daemon.say("thanks")
        widths.append([image.width for image in seen(model.requests[-1])])
    assert widths == [[1], [1, 2], [1, 2, 3], [1, 2, 3, 4], [5], [5, 6]]
    assert model.requests[-1].text.count("Read it again") == 4


async def test_only_the_latest_are_shown(daemon, model):
    model.will(reading(*(draw(daemon, f"{n}.png", size=(n, 1)).name for n in range(1, 11))))
    await daemon.say("look")
    assert [image.width for image in seen(model.requests[-1])] == [*range(3, 11)]
    assert model.requests[-1].text.count("Read it again") == 2


@pytest.mark.parametrize(("status", "told"), [(400, "can't see the images"), (413, "not attached")])
async def test_a_model_that_refuses_it_is_told_and_answers(daemon, model, status, told):
    model.will(reading(draw(daemon, "a.png").name))
    model.default = lambda request: Failure(status, "no") if request.images else "I can't see it."
    assert (await daemon.reply("look")).startswith("I can't see it.")
    assert told in model.requests[-1].last


async def test_a_refused_one_is_not_sent_or_spoken_of_again_but_a_new_one_is_tried(daemon, model):
    model.will(reading(draw(daemon, "a.png").name))
    model.default = lambda request: Failure(400, "no") if request.images else "Fine."
    assert "could not take the images" in await daemon.reply("look")
    calls = len(model.requests)
    assert await daemon.reply("thanks") == "Fine."
    assert len(model.requests) == calls + 1

    model.will(reading(draw(daemon, "b.png", size=(3, 1)).name), "Red.")
    assert await daemon.reply("and this?") == "Red."
    assert [image.width for image in seen(model.requests[-1])] == [3]


async def test_a_history_sent_as_plain_text_keeps_every_image(daemon, model):
    model.will(reading(draw(daemon, "a.png").name, draw(daemon, "b.png").name, "."))
    model.default = lambda request: Failure(400) if "tool_calls" in request.text else "Red."
    assert await daemon.reply("look") == "Red."
    assert len(model.requests[-1].images) == 2


async def test_a_damaged_one_is_an_error(daemon, model):
    file = draw(daemon, "a.png", size=(300, 300))
    file.write_bytes(file.read_bytes()[:100])
    model.will(reading("a.png"))
    await daemon.say("look")
    assert "damaged" in model.requests[-1].last and not model.requests[-1].images
