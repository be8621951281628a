import os
from dataclasses import dataclass

import pytest

from aidaemon.core.children import Child, ChildEnded
from aidaemon.core.errors import InvalidInput

PROGRAM = """
import os, sys, types
from aidaemon.core.child_main import limit, receive, send
from aidaemon.core.errors import NotFound

def count(word, data):
    print("A library's chatter")
    send(word)
    return types.SimpleNamespace(sizes=(len(word), len(data)))

def refuse():
    raise NotFound("There is none.")

def grow():
    limit(2**28, 60)
    return len(bytearray(2**29))

def echo():
    while True:
        send(receive())

def look():
    return dict(os.environ)
"""


@dataclass
class Counted:
    sizes: tuple[int, ...]


@pytest.fixture
def start(tmp_path, monkeypatch):
    (tmp_path / "program.py").write_text(PROGRAM)
    monkeypatch.syspath_prepend(tmp_path)
    return lambda name, *given, **how: Child.start(
        f"program:{name}", *given, error=InvalidInput, **how
    )


async def test_what_is_sent_and_what_is_returned_arrive_typed(start):
    async with await start("count", "thé\n\ud800", bytes(2**21)) as child:
        assert await child.receive(str) == "thé\n\ud800"
        assert await child.receive(Counted) == Counted((5, 2**21))


async def test_a_child_receives_in_order_what_is_sent_later(start):
    async with await start("echo") as child:
        for text in (texts := ["a", "b" * 2**20, "c"]):
            child.send(text)
        assert [await child.receive(str) for _ in texts] == texts


async def test_an_error_keeps_its_message(start):
    async with await start("refuse") as child:
        with pytest.raises(InvalidInput, match="There is none"):
            await child.receive(str)


async def test_a_child_past_its_limit_ends_and_its_log_says_why(start):
    async with await start("grow") as child:
        with pytest.raises(ChildEnded, match="status 1") as end:
            await child.receive(int)
    assert end.value.log[-1] == "MemoryError"


async def test_keys_stay_behind(start, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "secret")
    async with await start("look", env={"GIVEN": "1"}) as child:
        seen = await child.receive(dict[str, str])
    assert (seen["GIVEN"], seen["PATH"], seen.get("SOME_KEY")) == ("1", os.environ["PATH"], None)


@pytest.mark.parametrize(("module", "loaded"), [("aidaemon.engine", False), ("sqlite3", True)])
async def test_a_features_child_does_not_import_the_engine(module, loaded):
    is_loaded = "aidaemon.features.learning.mining:asyncio.sys.modules.__contains__"
    async with await Child.start(is_loaded, module, error=InvalidInput) as child:
        assert await child.receive(bool) == loaded
