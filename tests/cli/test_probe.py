"""`init` and `doctor` try the whole round of a tool call."""

import pytest

from tests.fakes.model import KEY, Failure, FakeModel, call

CALL = call("report_ready")


async def test_doctor_tries_each_fallback_too(site, model):
    async with FakeModel() as spare:
        site.configure(spare.toml("provider.fallbacks"))
        model.will("OK", CALL, "All is ready.")
        spare.will("OK", CALL, Failure(400, "Unknown role"))
        found = (await site.cli("doctor", "--json")).json
    first, second = (finding for finding in found if finding["check"] == "tool calling")
    assert (first["level"], model.requests[-1].messages[-1]["role"]) == ("ok", "tool")
    assert second["level"] == "warning"
    for said in ("sending the result failed", "Unknown role", "provider.fallbacks[1]"):
        assert said in second["message"]


@pytest.mark.parametrize(
    ("steps", "said"),
    [((CALL, "Ready."), "answers, and calls tools"), ((CALL, ""), "gave no answer after it")],
)
async def test_init_says_whether_tools_work(site, model, steps, said):
    site.config_file.unlink()
    model.will("OK", *steps)
    result = await site.cli("init", stdin=f"custom\n{model.url}\n{KEY}\nbig\nn\nn\n")
    assert result.code == 0 and said in result.err
