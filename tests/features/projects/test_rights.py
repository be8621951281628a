import pytest

from aidaemon.config.load import config_from
from aidaemon.core.errors import ConfigError
from aidaemon.features.learning.store import runs
from aidaemon.settings import schema
from tests.fakes.model import call
from tests.fakes.telegram import GROUP, MEMBER, OWNER, USERNAME, FakeTelegram
from tests.features.tasks.test_tasks import refusal

OUTSIDER = 1004
LISTED = f'members = ["telegram:{MEMBER}"]'


@pytest.fixture
async def telegram(site):
    async with FakeTelegram() as server:
        server.clock = site.clock
        yield server
        await site.stop()
    assert server.violations == []


async def start(repo, telegram, keys):
    await repo.site.stop()
    await repo.start(f"{keys}\n{telegram.toml(members=(MEMBER, OUTSIDER))}")


async def ask(telegram, text, sender, chat=None):
    reply_to_bot = {"message_id": 1, "date": 1, "from": telegram.me, "text": f"I am {USERNAME}"}
    where = {"reply_to_message": reply_to_bot | {"chat": {"id": chat, "type": "group"}}}
    return (await telegram.ask(text, sender, chat, **where if chat else {}))["text"]


async def test_a_member_has_a_project_only_while_listed(repo, telegram, model, home):
    repo.add_skill("mine", folder=home / ".claude/skills")
    await start(repo, telegram, LISTED)
    assert "not a member" in await ask(telegram, "/project orders", OUTSIDER)
    assert "orders" not in await ask(telegram, "/project", OUTSIDER)
    assert "works in orders" in await ask(telegram, "/project orders", MEMBER)
    model.will(call("read_file", path="documentation/billing.md"), "It needs a ledger entry.")
    await ask(telegram, "how do refunds work?", MEMBER)
    assert "Numbered by year" in model.requests[-1].last
    assert "terminal" not in model.requests[-1].tools
    assert "About mine" not in model.requests[-1].system

    await start(repo, telegram, "")
    assert "not a member" in await ask(telegram, "go on", MEMBER)
    assert "release" not in await ask(telegram, "/skills", MEMBER)
    await ask(telegram, "/project none", MEMBER)
    model.will(call("search_history", query="refunds"))
    await ask(telegram, "go on", MEMBER)
    assert "ledger" not in model.requests[-1].text


async def test_a_bound_chat_serves_only_the_projects_people(repo, telegram, model):
    await start(repo, telegram, f'{LISTED}\nchats = ["telegram:{GROUP}"]')
    await ask(telegram, "$release", MEMBER, GROUP)
    assert model.requests[-1].active == ["release"]
    assert "not a member" in await ask(telegram, "say that again", OUTSIDER, GROUP)
    assert "needs a project" in await ask(telegram, "/task a bug", OUTSIDER, GROUP)
    assert "Only an owner" in await ask(telegram, "/agent review", MEMBER, GROUP)
    assert "bound to orders" in await ask(telegram, "/project none", OWNER, GROUP)
    assert len(model.requests) == 1


async def test_a_task_reports_each_step_in_its_chat(repo, telegram, model):
    await start(repo, telegram, LISTED)
    model.will("Fixed.", "Tested.", "Reviewed.")
    telegram.say("/task --project orders the cart is broken", MEMBER)
    started, *steps = (reply["text"] for reply in await telegram.replies(4))
    assert 'fix, because the task says "broken"' in started
    assert steps[1] == "Task 1, step 2 of 3: test\n\nTested."
    assert "The task is done" in steps[2]
    assert "no task 1" in await ask(telegram, "/task show 1", OUTSIDER)
    (origin,) = await repo.site.app.db.read(
        lambda db: db.execute("SELECT origin FROM tasks").fetchone()
    )
    assert "no task 1" in await refusal(repo.site, "tasks.start", text="a bug", origin=origin)


async def test_one_projects_text_does_not_follow_into_another(repo, site, model):
    (site.folder / "other").mkdir()
    await repo.start('[projects.other]\npath = "other"')
    await repo.use(call("read_file", path="src/main/api/Orders.kt"))
    await site.say("go on", project="other")
    assert "fun orders" not in model.requests[-1].text


async def test_a_projects_turns_are_not_learnt_from(team, site):
    await team.say("inside")
    await site.say("outside", "other")
    found = await site.app.db.read(runs.with_steps, "person:owner", bool, 10)
    assert [run.request for run in found] == ["outside"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[projects.a]\npath = "a"\nmembers = ["123"]', "telegram:123"),
        ("[projects.a]\nmembers = []", "projects.a.path"),
        ("".join(f'[projects.{n}]\npath = "a"\nchats = ["slack:C1"]\n' for n in "ab"), "two"),
    ],
)
def test_a_wrong_section_names_its_fix(text, said):
    with pytest.raises(ConfigError, match=said):
        config_from(text, schema())
