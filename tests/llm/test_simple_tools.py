"""What the small model's choices come to. However wrong one is, it must lose nothing."""

import json

import pytest

from aidaemon.core.messages import Message, ToolCall
from aidaemon.core.turns import Address
from aidaemon.llm.embedded.checks import Said
from aidaemon.llm.embedded.facts import Fact
from aidaemon.llm.embedded.looking import call_after
from aidaemon.llm.embedded.simple_tools import Menu, simple_tools
from aidaemon.store.workspaces import workspace_of
from tests.fakes.model import call

OFFERED = [{"name": simple.tool} for simple in simple_tools() if simple.tool]
KNOWN = [Fact("pets", "dog", "Biscuit"), Fact("user", "city", "Oslo"), Fact("user", "age", "40")]


def made(text, tool, /, **given):
    calls = Menu(OFFERED, Said(text, KNOWN)).real([ToolCall("one", tool, json.dumps(given))], text)
    return calls[0] if calls else None


def arguments(text, tool, /, **given):
    return (real := made(text, tool, **given)) and real.parsed_arguments()


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Explain why the sea is blue", set()),
        ("how do I delete a file in Linux?", set()),
        ("remind me who wrote Emma", set()),
        ("remind me at 5pm to delete a.txt", {"set_reminder"}),
        ("I don't want to miss the gym, set a reminder at 5pm", {"set_reminder"}),
        ("I don\N{RIGHT SINGLE QUOTATION MARK}t need the gym reminder", {"cancel_reminder"}),
        ("don't forget that I am 41", {"save_user_info"}),
        ("Could you run pwd for me?", {"run_shell_command"}),
        ("$standup fixed the bug", set()),
        ("could you delete a.txt?", {"delete_file"}),
        ("I don't want you to delete a.txt", {"read_file"}),
        ("I wrote a.txt, is it good?", {"read_file"}),
    ],
)
def test_a_tool_is_shown_if_the_message_has_the_words_for_it(text, shown):
    names = {schema["name"] for schema in Menu(OFFERED, Said(text)).schemas}
    assert names - {"answer_question"} == shown


def test_with_nothing_to_choose_or_fill_in_the_model_is_not_needed():
    said = Said("list my reminders")
    assert Menu(OFFERED, said).foregone().parsed_arguments() == {"action": "list"}
    assert not Menu([*OFFERED, {"name": "a_plugins"}], said).foregone()
    assert not Menu(OFFERED, Said("remind me at 5pm to go")).foregone()


async def test_every_example_is_a_valid_call_of_a_real_tool(site):
    await site.start('[search]\nbackend = "brave"\napi_key = "search-key-0123456789"')
    tools = site.app.tools.by_name
    for simple in filter(lambda simple: simple.tool, simple_tools()):
        for said, *values in simple.examples:
            real = made(said, simple.name, **dict(zip(simple.takes, values, strict=True)))
            assert real, said
            given = real.parsed_arguments()
            assert tools[real.name].arguments.model_validate(given).model_fields_set == {*given}


@pytest.mark.parametrize(
    ("text", "key", "value", "saved"),
    [
        ("no, my dog's name is Waffle", "name", "Waffle", ("pets", "dog", "Waffle")),
        ("I live in Lyon now", "location", "Lyon", ("user", "city", "Lyon")),
        ("My son's age is 9", "age", "9", ("user", "son's age", "9")),
        ("Bo's age is 9", "age", "9", ("user", "Bo's age", "9")),
        ("my dog is ill", "dog", "ill", ("user", "dog ill", "my dog is ill")),
        (
            "My son lives in Rome",
            "city",
            "Rome",
            ("user", "son lives rome", "My son lives in Rome"),
        ),
        (
            "Our wedding is 3 May",
            "date",
            "3 May",
            ("user", "wedding 3 may", "Our wedding is 3 May"),
        ),
        ("I'm vegan", "age", "nurse", ("user", "vegan", "I'm vegan")),
    ],
)
def test_a_fact_replaces_only_one_that_the_message_corrects(text, key, value, saved):
    given = arguments(text, "save_user_info", category="user", key=key, value=value)
    assert (given["category"], given["key"], given["value"]) == saved


@pytest.mark.parametrize(
    ("text", "key", "erased"),
    [
        ("please forget my dog's name", "name", "dog"),
        ("Forget where I live", "city", "city"),
        ("forget my dog's age", "age", None),
        ("forget the age of the universe", "age", None),
        ("forget my password", "city", None),
        ("I always forget my age", "age", None),
        ("don't forget my age", "age", None),
        ("did you forget my age?", "age", None),
    ],
)
def test_a_fact_is_erased_only_if_it_and_the_act_are_named(text, key, erased):
    asked = (arguments(text, "forget_user_info", key=key) or {}).get("key")
    assert next((fact.key for fact in KNOWN if fact.key == asked), None) == erased


@pytest.mark.parametrize(
    ("text", "tool", "given", "command"),
    [
        ("delete a.txt, and keep b.txt", "delete_file", {"path": "b.txt"}, "rm -v -- a.txt"),
        (
            "copy a.txt to b.txt",
            "copy_file",
            {"path": "b.txt", "to": "a.txt"},
            "cp -iv -- b.txt a.txt",
        ),
        ("rename a.txt to b.txt", "move_file", {"path": "a.txt", "to": "c.txt"}, None),
        ("run rm a.txt", "run_shell_command", {"command": "rm a.txt"}, "rm a.txt"),
        ("run rm a.txt.old", "run_shell_command", {"command": "rm a.txt"}, None),
        ("the command rm a.txt failed", "run_shell_command", {"command": "rm a.txt"}, None),
        ("sort a.txt", "run_shell_command", {"command": "sort a.txt"}, "sort a.txt"),
        ("sort a.txt", "run_shell_command", {"command": "sort a.txt > a.txt"}, None),
        ("sort a.txt", "run_shell_command", {"command": "sort -o b.txt a.txt"}, None),
    ],
)
def test_a_command_that_can_do_harm_must_be_the_users(text, tool, given, command):
    assert (arguments(text, tool, **given) or {}).get("command") == command


def test_a_reminder_keeps_the_day_that_the_model_dropped():
    given = {"when": "at 5pm", "text": "Log hours", "name": "hours"}
    asked = arguments("remind me every Friday at 5pm to log hours", "set_reminder", **given)
    assert asked["when"] == "every Friday at 5pm"


@pytest.mark.parametrize(
    ("text", "left"),
    [("cancel the plants reminder", ["gym"]), ("cancel my reminder", ["gym", "water plants"])],
)
async def test_a_reminder_is_found_by_its_words(site, model, text, left):
    await site.start()
    for name in ("gym", "water plants"):
        await site.operation("schedules.create", name=name, when="every day 9:00", text="Now")
    await look_and_act(site, model, text, made(text, "cancel_reminder"))
    assert [one["name"] for one in await site.operation("schedules.list")] == left


@pytest.mark.parametrize(
    ("text", "before", "after"),
    [
        ("write jam to a.txt", None, b"jam"),
        ("write jam to a.txt", b"", b"jam"),
        ("write jam to a.txt", b"tea", b"tea\njam\n"),
        ("add jam to a.txt", b"tea\r\n", b"tea\r\njam\r\n"),
        ("add jam to a.txt", b"\0\xff\0", b"\0\xff\0"),
        ("overwrite b.txt with a.txt", b"tea\n", b"tea\njam\n"),
        ("overwrite a.txt with jam", b"tea\n", b"jam"),
    ],
)
async def test_a_file_is_added_to_unless_it_is_to_be_overwritten(site, model, text, before, after):
    await site.start()
    workspace = workspace_of(site.state, Address("http", "one"))
    if before is not None:
        workspace.write("a.txt", before)
    await look_and_act(site, model, text, made(text, "write_file", path="a.txt", content="jam"))
    assert workspace.read("a.txt", 100) == after


async def look_and_act(site, model, text, look):
    """With the real tools, since it is their wording that is read."""

    async def result_of(wanted):
        model.will(call(wanted.name, **wanted.parsed_arguments()), "Done.")
        await site.say(text, "one")
        return Message("tool", model.requests[-1].messages[-1]["content"], tool_call_id="one")

    seen = await result_of(look)
    if act := call_after([Message("user", text), Message("assistant", "", (look,)), seen]):
        await result_of(act)
