"""Both native APIs: reasoning across turns and providers, and proxies that have neither."""

import re
from dataclasses import replace

import pytest

from aidaemon.core.errors import ModelError
from tests.fakes.model import KEY, Failure, Reply, call
from tests.llm.calling import FAKES, A, answered, asking

PRESETS = {"anthropic": "anthropic", "responses": "openai"}


@pytest.fixture(params=PRESETS)
def api(request):
    return request.param


def thoughts(seen):
    return len(re.findall("'(signature|encrypted_content)'", str(seen.body)))


async def thought_through(models, model):
    model.thinks = True
    model.will(Reply("The code is 1234.", [A]))
    return (await models.complete(asking())).message


async def test_reasoning_goes_to_no_other_model_provider_or_text(models, model):
    message = await thought_through(models, model)
    await models.complete(asking(*answered(message), model="other"))
    await models.complete(asking(*answered(replace(message, provider="other"))))
    await models.complete(asking(*answered(replace(message, content="The code is hidden."))))
    assert "1234" not in str(model.requests[-1].body)
    await models.complete(asking(*answered(message)))
    assert ([thoughts(seen) for seen in model.requests], model.refusals) == ([0, 0, 0, 0, 1], [])


async def test_refused_reasoning_is_not_sent_again_but_newer_is(models, model):
    turn = answered(await thought_through(models, model))
    model.account = "second"
    model.will(Reply(calls=[A]))
    turn += answered((await models.complete(asking(*turn))).message)[1:]
    await models.complete(asking(*turn))
    assert ([thoughts(seen) for seen in model.requests], len(model.refusals)) == ([0, 0, 1], 1)


async def test_an_answer_of_reasoning_alone_keeps_nothing(models, model):
    model.thinks = True
    model.will(Reply(finish="length"))
    reply = await models.complete(asking())
    assert (reply.message.content, reply.message.extra, reply.cut) == ("", {}, "length")


@pytest.mark.parametrize(("finish", "calls"), [("length", [None]), ("content_filter", [])])
async def test_a_call_that_was_cut_does_not_pass_for_whole(models, model, finish, calls):
    model.will(Reply(calls=[A | {"function": {"name": "look", "arguments": ""}}], finish=finish))
    message = (await models.complete(asking())).message
    assert [made.parsed_arguments() for made in message.tool_calls] == calls


async def test_reasoning_lasts_through_an_approval_and_a_restart(site, model, api):
    def pay() -> str:
        """Pay."""
        return "Paid."

    model.thinks = True
    model.will(call("pay"), "Done.", "You're welcome.")
    site.add_tool(pay, needs_approval=True)
    await site.start(provider=f'api = "{api}"')
    turn = await site.say("pay")
    await site.restart()
    assert (await site.approve(turn))["reply"] == "Done."
    assert await site.reply("thanks") == "You're welcome."
    assert ([thoughts(seen) for seen in model.requests], model.refusals) == ([0, 1, 2], [])


@pytest.mark.parametrize("other", FAKES)
async def test_a_provider_may_change_its_api_between_turns(site, model, api, other):
    model.thinks = True
    model.will(call("nothing"), "First.")
    await site.start(provider=f'preset = "groq"\napi = "{api}"')
    await site.say("hi")
    await site.stop()
    async with FAKES[other]() as site.model:
        await site.start(provider=f'preset = "groq"\napi = "{other}"')
        assert await site.reply("again") == "ok"
    (seen,) = site.model.requests
    assert "First." in seen.text and site.model.violations == []


def proxy(api, server):
    return f'[provider]\npreset = "{PRESETS[api]}"\nbase_url = "{server.url}"\napi_key = "{KEY}"\n'


async def test_a_proxy_that_has_only_chat_is_called_by_it(connect, spare, api, caplog):
    caplog.set_level("INFO", "aiohttp.access")
    models = await connect(proxy(api, spare))
    for _ in range(2):
        assert (await models.complete(asking())).message.content == "ok"
    assert caplog.text.count('HTTP/1.1" 404') == 1


async def test_an_unknown_model_does_not_turn_a_proxy_to_chat(connect, model, api):
    models = await connect(proxy(api, model))
    model.will(Failure(404, "No such model"))
    with pytest.raises(ModelError, match="No such model"):
        await models.complete(asking())
    assert (await models.complete(asking())).message.content == "ok"


async def test_an_api_that_is_set_is_kept_to(connect, spare, api):
    with pytest.raises(ModelError, match="404"):
        await (await connect(proxy(api, spare) + f'api = "{api}"')).complete(asking())
    assert spare.requests == []


@pytest.mark.parametrize("api", ["anthropic"])
async def test_cost_shows_that_a_second_turn_read_the_first_from_the_cache(site, model):
    model.caches = model.thinks = True
    daemon = await site.start(provider='preset = "anthropic"')

    async def counts():
        found = re.search(r"([\d,]+) in \(([\d,]+) cached", await daemon.reply("/cost"))
        return [int(number.replace(",", "")) for number in found.groups()]

    await daemon.say("hello")
    first, cached = await counts()
    assert cached == 0
    await daemon.say("and again")
    assert (await counts())[1] == first > 1000
