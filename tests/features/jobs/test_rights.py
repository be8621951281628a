"""Who sees and stops whose jobs."""

import pytest

from tests.engine.test_access import ask
from tests.fakes.model import call
from tests.fakes.telegram import GROUP, MEMBER, OWNER, FakeTelegram
from tests.harness import eventually

GRANTED = '[access]\nmember_tools = ["terminal"]\n'


@pytest.fixture
async def telegram(site):
    async with FakeTelegram() as fake:
        await site.start(fake.toml() + GRANTED)
        yield fake
        await site.stop()


async def test_a_private_job_is_its_starters_and_an_owner_can_only_stop_it(site, telegram, model):
    for sender, word in ((OWNER, "walrus"), (MEMBER, "axolotl")):
        model.will(call("terminal", command=f"echo {word}; sleep 600", background=True))
        await ask(telegram, "go", sender)
    listed = await ask(telegram, "/jobs", MEMBER)
    assert "axolotl" in listed and "Job 1" not in listed
    for words in ("1", "stop 1"):
        assert "no job 1" in await ask(telegram, f"/jobs {words}", MEMBER)
    assert "no background jobs" in await ask(telegram, "/jobs", OWNER, GROUP)

    listed = await ask(telegram, "/jobs") + await ask(telegram, "/jobs 2")
    assert "walrus" in listed and "(private)" in listed and "axolotl" not in listed
    telegram.sent.clear()
    assert "Job 2, `(private)`, was stopped" in await site.reply("/jobs stop 2")
    (told,) = await eventually(lambda: telegram.sent)
    assert told["chat_id"] == MEMBER and "An owner stopped" in told["text"]


async def test_a_projects_output_reaches_the_model_only_in_that_project(site, worker, model):
    for name in ("orders", "blog"):
        (site.folder / name).mkdir()
    (site.folder / "orders" / "notes.txt").write_text("axolotl")
    await site.start('[projects.orders]\npath = "orders"\n[projects.blog]\npath = "blog"')
    await site.say("/project orders")
    await worker.start("cat notes.txt; until [ -e go ]; do sleep 0.02; done")
    await worker.prints(1, "axolotl")
    assert "axolotl" in await worker.job("output", id=1)
    await site.say("/project blog")
    assert "axolotl" not in await worker.job("output", id=1)
    (site.folder / "orders" / "go").touch()
    assert "`/jobs 1` shows" in (await worker.followed(kind="job-notice")).reply
    await site.say("hello")
    assert "notes.txt" not in model.requests[-1].text and "(private)" in model.requests[-1].text


async def test_a_job_is_stopped_when_its_starter_is_shut_out(site, telegram, model, sleeper):
    await site.stop()
    await site.start(telegram.toml(members=()) + GRANTED)
    await ask(telegram, "hi", MEMBER)
    (knock,) = (await site.operation("access.overview"))["waiting"]
    await site.operation("access.pair", code=knock["code"])
    model.will(call("terminal", command=sleeper.command, background=True))
    await ask(telegram, "go", MEMBER)
    await eventually(sleeper.is_alive)
    await site.operation("access.unpair", account=f"telegram:{MEMBER}")
    await site.app.jobs.by_name["background jobs"]()
    assert not sleeper.is_alive()
