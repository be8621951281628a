import pytest

from aidaemon.core.messages import Message, ToolCall
from aidaemon.net.provenance import was_given

URL = "https://site.test/a_(b)?c=1"
PAGE = Message("tool", f"A link <{URL}>.", untrusted="web")


def calling(arguments):
    return Message("assistant", "", (ToolCall("1", "web_search", arguments),))


@pytest.mark.parametrize("text", ["{}", "Read {}.", "[this]({}), please", "看{}。好", '"{}"'])
@pytest.mark.parametrize("role", ["user", "system"])
def test_a_url_that_stands_whole_was_given(role, text):
    assert was_given(URL, [Message(role, text.format(URL)), Message("assistant", URL)])


def test_a_link_was_given_though_the_model_wrote_a_longer_one_before():
    assert was_given(URL, [calling(f'{{"url": "{URL}&d=2"}}'), PAGE])


@pytest.mark.parametrize(
    "messages",
    [
        [Message("user", f"{URL}23")],
        [Message("user", URL[:-1])],
        [Message("user", f"https://other.test/?next={URL}")],
        [Message("tool", URL)],
        [Message("tool", URL, untrusted="mcp")],
        [Message("assistant", f"See {URL}."), PAGE],
        [calling(f'{{"query": ["find\\n{URL}\\n"]}}'), PAGE],
        [calling(f'{{"query": "{URL}"}}'.replace("/", "\\/").replace("h", "\\u0068")), PAGE],
    ],
)
def test_anything_else_was_composed(messages):
    assert not was_given(URL, messages)
