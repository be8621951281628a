"""What a schedule needs to run with nobody there: findings, grants, silence and a trial."""

import pytest

from aidaemon.core.errors import Forbidden
from aidaemon.core.people import OWNER
from aidaemon.core.turns import SILENT
from aidaemon.features.schedules.findings import MAX_FINDING_CHARS
from aidaemon.features.schedules.operations import Schedules
from tests.fakes.model import Failure, call
from tests.features.schedules.chat import ANAS, GROUP, HOUR, OWNERS

FETCH = "import sys, urllib.request as u\nprint(u.urlopen(sys.argv[1]).read())"


@pytest.mark.parametrize(
    "script", [[f"All services are up.\n\n{SILENT}"], [f"**{SILENT}** - all up"], ["", ""]]
)
async def test_it_says_nothing(chat, model, script):
    await chat.make(prompt="Check")
    model.will(*script)
    assert (await chat.after(HOUR), (await chat.job())["note"]) == ([], "")


async def test_silence_after_a_failed_call_is_told_once(chat, shop, model):
    await chat.make(prompt=f"Check {shop.url}")
    shop.serve("", status=500)
    model.will(*[call("web_fetch", url=shop.url), f"I could not load it. {SILENT}"] * 2)
    ((_, text),) = await chat.after(HOUR) + await chat.after(HOUR)
    assert ("web_fetch failed" in text, text.endswith("I could not load it.")) == (True, True)


async def test_what_was_said_with_the_marker_outlasts_new_and_a_failure(chat, model):
    await chat.make(prompt="Count")
    model.will(f"I counted 41. {SILENT}", Failure(401), SILENT, SILENT)
    await chat.after(HOUR)
    await chat.say("/new")
    for _ in range(3):
        await chat.after(HOUR)
    assert "I counted 41." in model.requests[-1].last
    await chat.say("hello")
    assert "I counted 41." not in model.requests[-1].text


async def test_a_price_is_compared_with_what_a_silent_run_read(chat, shop, model):
    await chat.make(prompt="Tell me if the kettle gets cheaper")
    shop.serve("<p>Price: 49</p>" + "<p>Small print.</p>" * 900)
    fetch = call("web_fetch", url=shop.url)
    model.will(fetch, SILENT, fetch, "Down from 49.")
    assert await chat.after(HOUR) == []
    assert len((await chat.job())["finding"]) <= MAX_FINDING_CHARS
    await chat.say("/new")
    shop.serve("<p>Price: 39</p>")
    assert await chat.after(HOUR) == [(OWNERS, "Down from 49.")]
    # A stranger wrote it, so before the fetch it would have brought a question.
    assert ["Price: 49" in request.text for request in model.requests[2:]] == [False, True]


class Briefing:
    def __init__(self, chat, shops):
        self.chat, self.shops, self.runs = chat, shops, 0

    def steps(self):
        """As a model would, it words them a little differently each day."""
        self.runs += 1
        urls = [f"{shop.url}?day={self.runs}" for shop in self.shops]
        script = {"skill_id": "weather", "file_path": "scripts/now.py", "args": urls[:1]}
        return [
            *(call("web_fetch", url=url) for url in urls[:: -1 if self.runs % 2 else 1]),
            call("read_execute_skill_file", **script, hosts=[self.shops[0].host]),
            "Good morning.",
        ]

    async def questions(self, answer="/approve"):
        self.chat.site.model.will(*self.steps())
        asked, sent = [], await self.chat.after(HOUR)
        while all(text != "Good morning." for _, text in sent):
            asked += [text for _, text in sent if " asks: " in text]
            sent = await self.chat.say(answer)
        return asked


@pytest.fixture
async def briefing(chat, site, shop, shops):
    site.write_skill("weather", files={"scripts/now.py": FETCH})
    await chat.start()
    await chat.make(prompt="Brief me")
    return Briefing(chat, shops)


async def test_a_briefing_asks_nothing_from_its_second_run_on(chat, briefing, model, shops):
    asked = await briefing.questions("/approve always")
    assert len(asked) == 2
    assert f"#1 to fetch from {shops[0].host} and to fetch from {shops[1].host}." in asked[0]
    await chat.start()
    assert await briefing.questions() + await briefing.questions() == []
    assert "Price: 49" in model.requests[-1].last
    assert "run scripts/now.py of the skill weather" in (await chat.say("/schedules"))[0][1]
    assert "will ask again" in (await chat.say("/schedules revoke job"))[0][1]
    assert len(await briefing.questions()) == 2


async def test_a_plain_yes_grants_it_nothing(briefing):
    assert [len(await briefing.questions()) for _ in range(2)] == [2, 2]


async def test_grants_are_for_that_schedule_alone(chat, briefing, model):
    await briefing.questions("/approve always")
    model.will(*briefing.steps()[:1])
    assert "Fetch it?" in (await chat.say("brief me now"))[-1][1]
    await chat.say("/schedules delete job")
    await chat.say("/new")
    assert len(await chat.app.grants.list(OWNER)) == 1  # The skill's own approval.
    await chat.make(prompt="Brief me")
    assert len(await briefing.questions()) == 2


async def test_grants_lapse_with_the_prompt_or_the_script(chat, site, briefing):
    schedules = chat.app.operations.offered(Schedules)
    await briefing.questions("/approve always")
    site.write_skill("weather", files={"scripts/now.py": f"{FETCH}\n# changed"})
    assert len(await briefing.questions()) == 1
    assert (await schedules.update(OWNER, "job", name="brief", prompt="Brief me")).grants
    assert not (await schedules.update(OWNER, "brief", prompt="Do more")).grants
    assert len(await briefing.questions()) == 2


async def test_a_late_yes_grants_a_new_prompt_nothing(chat, briefing, model):
    model.will(*briefing.steps()[:2])
    await chat.after(HOUR)
    await chat.app.operations.offered(Schedules).update(OWNER, "job", prompt="Do more")
    await chat.say("/approve always")
    assert (await chat.job())["grants"] == []


async def test_a_grant_covers_no_other_host(chat, briefing, model, shops):
    await chat.app.operations.offered(Schedules).grant(OWNER, "job", [shops[0].host])
    model.will(
        *(call("web_fetch", url=f"{shops[n].url}?{n}{at}") for at, n in enumerate([0, 0, 1]))
    )
    ((_, question),) = await chat.after(HOUR)
    assert (shops[1].url in question, len(shops[0].requests), shops[1].requests) == (True, 2, [])


async def test_searching_can_be_granted(chat, shop, model):
    chat.settings += f'[search]\nbackend = "searxng"\nurl = "http://{shop.host}"\n'
    await chat.start()
    await chat.make(prompt="Brief me")
    shop.serve(
        '{"results": [{"title": "Rain", "url": "https://news.example"}]}', "application/json"
    )
    model.will(*(call("web_search", query=f"topic {n}") for n in range(3)), "Rain.")
    assert "#1 to search the web" in (await chat.after(HOUR))[0][1]
    assert (OWNERS, "Rain.") in await chat.say("/approve always")


async def test_a_command_is_granted_its_host_but_never_the_whole_network(chat, shop, model):
    await chat.make(prompt="Brief me")
    fetch = call("web_fetch", url=shop.url)
    model.will(fetch, call("terminal", command="echo 1", hosts=[shop.host]), "One.")
    await chat.after(HOUR)
    await chat.say("/approve always")
    model.will(fetch, call("terminal", command="echo 2", hosts=[shop.host]))
    model.will(call("terminal", command="echo 3", access="network"))
    ((_, question),) = await chat.after(HOUR)
    assert ("echo 3" in question, "Always" in question) == (True, False)


async def test_the_command_line_grants_shows_and_revokes(site, shops, model):
    site.configure(shops[0].settings)
    site.write_skill("weather", files={"scripts/now.py": FETCH})
    await site.cli("schedules", "add", "job", "@daily", "--prompt", "Brief me")
    grant = ["schedules", "grant", "job", "--script", "weather/scripts/now.py"]
    grant += [word for shop in shops for word in ("--host", shop.host)]
    assert "Allow the scripts" in (refused := await site.cli(*grant)).err
    assert (refused.code != 0, (await site.cli(*grant, "--yes")).code) == (True, 0)
    model.will(*Briefing(None, shops).steps())
    assert (await site.cli("schedules", "run", "job")).out == "Good morning.\n"
    shown = (await site.cli("schedules", "show", "job")).out
    assert (f"fetch from {shops[1].host}" in shown, "Good morning." in shown) == (True, True)
    await site.cli("schedules", "revoke", "job")
    model.will(*Briefing(None, shops).steps())
    waiting = await site.cli("schedules", "run", "job")
    assert (waiting.code, "/approve" in waiting.err) == (1, True)


@pytest.mark.parametrize("when", ["every 1h", "in 1h"])
async def test_a_trial_leaves_the_schedule_as_it_was(chat, model, when):
    await chat.make(when, prompt="Check")
    before = await chat.job()
    model.will(Failure(401), f"All up. {SILENT}", "It is down.")
    assert "did not finish" in (await chat.say("/schedules run job"))[-1][1]
    assert await chat.say("/schedules run job") == [
        (OWNERS, "Running job now."),
        (OWNERS, "job had nothing to report. All up."),
    ]
    assert await chat.job() == before | {"finding": "All up."}
    assert await chat.after(HOUR) == [(OWNERS, "It is down.")]


async def test_nobody_tries_or_reads_what_is_not_theirs(chat, shop, model):
    await chat.make(watch=shop.url, address=ANAS)
    shop.serve("<p>Price: 39</p>")
    assert (await chat.say("/schedules run job", ANAS))[-1] == (ANAS, "ok")
    job = await chat.job()
    assert (job["watch"], job["finding"]) == ("(private)", "")
    with pytest.raises(Forbidden, match="its maker"):
        await chat.app.operations.call(OWNER, "scheduleruns.run", {"reference": "#1"}, print)
    await chat.make(text="Hi", address=GROUP, sender="1")
    assert "Only an owner" in (await chat.say("/schedules run job", GROUP, "2"))[0][1]


async def test_its_delegate_asks_for_the_schedule_and_has_its_grants(chat, shop, model):
    def run():
        fetches = [call("web_fetch", url=f"{shop.url}?{n}") for n in range(2)]
        model.will(call("delegate", task="Read the news"), *fetches, "Rain.", "It rains.")

    await chat.make(prompt="Brief me")
    run()
    ((_, question),) = await chat.after(HOUR)
    assert question.startswith("The schedule job asks: A delegate needs this.")
    assert (OWNERS, "It rains.") in await chat.say("/approve always")
    run()
    assert await chat.after(HOUR) == [(OWNERS, "It rains.")]
    model.will(call("delegate", task="Read the news"))
    model.will(*(call("web_fetch", url=f"{shop.url}?{n}") for n in "ab"))
    assert "Fetch it?" in (await chat.say("brief me now"))[-1][1]
