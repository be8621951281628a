"""Has the real Hermes Agent write a folder, by talking to a fake model and a fake Telegram.

Run as a module with the home folder, in a network namespace that has only loopback.
"""

import asyncio
import json
import os
import sys
from pathlib import Path

from aiohttp import web

from tests.environments import environment
from tests.fakes.model import KEY, FakeModel, call
from tests.fakes.telegram import GROUP, MEMBER, OWNER, USERNAME, FakeTelegram
from tests.features.moving.folders import FORGE
from tests.harness import eventually

RUNS_HERE = sys.version_info < (3, 14)
SKILL = "---\nname: plants\ndescription: Says when to water plants\n---\nWater ferns on Fridays.\n"
# The tool that the model calls for a message with these words.
_WORK = {
    "My dog": call("memory", action="add", target="user", content="Has a dog called Quillon"),
    "The server": call("memory", action="add", target="memory", content="The server runs Debian"),
    "Learn": call("skill_manage", action="create", name="plants", category="home", content=SKILL),
    "Every Monday": call(
        "cronjob", action="create", name="digest", schedule="0 9 * * 1", prompt="Sum up the week"
    ),
    "Nag me": call(
        "cronjob", action="create", name="nag", schedule="every 2h", prompt="Say to stretch"
    ),
}


def install():
    pins = Path(__file__).with_name("constraints.txt")
    python = environment(pins, "hermes-agent", "aiohttp", "python-telegram-bot")
    return python.with_name("hermes")


class Model(FakeModel):
    def problems(self, body):
        """Those rules are for aidaemon's requests."""
        return iter(())

    async def step_for(self, seen):
        asked = seen.messages[-1]["role"] == "user" and seen.body.get("tools")
        work = next((one for words, one in _WORK.items() if asked and words in seen.last), None)
        self.will(work or "Noted")
        return await super().step_for(seen)


class Telegram(FakeTelegram):
    async def _handle(self, request):
        """Hermes sends fields that aidaemon never does."""
        method, fields = request.match_info["method"], await request.post()
        if method in ("getMe", "getUpdates"):
            return await super()._handle(request)
        result = True
        if "text" in fields:
            self.sent.append(dict(fields))
            result = self._message(int(fields["chat_id"]), self.me, None)
        return web.json_response({"ok": True, "result": result})


def _set_up(folder, model, telegram):
    server = {"provider": "custom", "default": "big", "base_url": model.url, "api_key": KEY}
    extra = {"base_url": f"{telegram.url}/bot", "allow_admin_from": [OWNER]}
    config = {
        "model": server | {"context_length": 200_000},
        "model_catalog": {"enabled": False},
        "security": {"tirith_enabled": False, "allow_lazy_installs": False},
        "streaming": {"enabled": False},
        "platforms": {"telegram": {"extra": extra}},
        "mcp_servers": {"forge": {"command": "true", "env": {"FORGE_TOKEN": "${FORGE_TOKEN}"}}},
    }
    folder.mkdir()
    (folder / "config.yaml").write_text(json.dumps(config))
    (folder / ".env").write_text(
        f"TELEGRAM_BOT_TOKEN={telegram.token}\nTELEGRAM_ALLOWED_USERS={OWNER},{MEMBER}\n"
        f"TELEGRAM_HOME_CHANNEL={OWNER}\nFORGE_TOKEN={FORGE}\n"
        "HERMES_TELEGRAM_DISABLE_FALLBACK_IPS=true\n"
    )
    # Or it would try to download this.
    (folder / "models_dev_cache.json").write_text('{"none": {"models": {}}}')


async def _live(home):
    program, env = install(), {"HOME": str(home), "PATH": os.defpath, "DO_NOT_TRACK": "1"}

    async def hermes(*arguments):
        return await asyncio.create_subprocess_exec(program, *arguments, env=env, cwd=home)

    async def say(text, **where):
        def answers():
            return sum("Noted" in one.get("text", "") for one in telegram.sent)

        before = answers()
        telegram.say(text, **where)
        await eventually(lambda: answers() > before)

    async with Model() as model, Telegram() as telegram:
        _set_up(home / ".hermes", model, telegram)
        assert await (await hermes("config", "set", "timezone", "Asia/Tokyo")).wait() == 0
        assert await (await hermes("chat", "-Q", "-q", f"The server has {FORGE}")).wait() == 0
        gateway = await hermes("gateway", "run")
        try:
            await eventually(lambda: telegram.called("getUpdates"))
            for text in ("My dog is Quillon", "Learn about ferns", "Every Monday, a digest"):
                await say(text)
            await say("Nag me about my back", sender=MEMBER)
            await say(f"@{USERNAME} this is for the whole group", chat=GROUP)
        finally:
            # So that the log of its database is left as it is while Hermes runs.
            gateway.kill()
            await gateway.wait()


if __name__ == "__main__":
    asyncio.run(_live(Path(sys.argv[1])))
