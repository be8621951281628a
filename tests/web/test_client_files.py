import base64
import io

import openai
import pytest
from PIL import Image

from tests.fakes.model import call
from tests.web.test_completions import complete, said


def picture(width=8):
    Image.new("RGB", (width, 8), "red").save(buffer := io.BytesIO(), "PNG")
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def image(url):
    return {"type": "image_url", "image_url": {"url": url}}


def widths(seen):
    files = (io.BytesIO(base64.b64decode(url.partition(",")[2])) for url in seen.images)
    return [Image.open(file).width for file in files]


@pytest.mark.parametrize("stream", [False, True])
async def test_images_reach_the_model_now_and_from_the_history(client, model, stream):
    first = [{"type": "text", "text": "what is this?"}, image(picture(4000))]
    await complete(client, said(first), stream=stream)
    await complete(client, said(first, "ok", [image(picture(9))]), stream=stream)
    await complete(client, said(first, "ok", [image(picture(9))], "ok", "and?"), stream=stream)
    assert list(map(widths, model.requests)) == [[1568], [1568, 9], [1568, 9]]


async def test_only_the_newest_images_are_sent(client, model):
    talk = [text for width in range(1, 14) for text in ([image(picture(width))], "ok")]
    await complete(client, said(*talk[:-1]))
    assert widths(model.requests[0]) == list(range(4, 14))


async def test_an_image_elsewhere_is_named_and_not_fetched(client, model):
    await complete(client, said([image(url := f"{model.url}/cat.png")]))
    assert f"not fetched: {url}" in model.requests[0].last
    assert not model.requests[0].images


async def test_a_bad_image_is_refused_once_and_does_not_end_the_conversation(client, model):
    bad = [image("data:image/png;base64,?"), image("data:image/png;base64,AAAA")]
    with pytest.raises(openai.BadRequestError, match="base64"):
        await complete(client, said(bad))
    assert "saw 0 of your 1 image" in await complete(client, said(bad[1:]))
    assert await complete(client, said(bad, "ok", "and?")) == "ok"


async def test_a_file_stays_with_the_guest_who_sent_it(client, model):
    def sending(text):
        data = f"data:text/plain;base64,{base64.b64encode(text).decode()}"
        return [{"type": "file", "file": {"filename": "pet.txt", "file_data": data}}]

    await complete(client, said(sending(b"Axolotl")))
    for text, found in ((b"Budgie", False), (b"Axolotl", True)):
        model.will(call("read_file", path="pet.txt"))
        await complete(client, said(sending(text), "ok", "read it"))
        assert ("Axolotl" in model.requests[-1].last) == found
