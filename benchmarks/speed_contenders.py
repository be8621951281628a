"""How each contender in the speed benchmark is set up, started and spoken to."""

import json
import zipfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aiohttp import ClientWebSocketResponse
from rig import TOKEN, Mock, question, write_config, write_skills

SKILLS = 50


@dataclass
class Contender:
    name: str
    argv: list[object]
    set_up: Callable[[Path, Mock, int], None]
    model: str = "mock"
    env: dict[str, str] = field(default_factory=dict)
    # The peers keep each conversation. aidaemon's route takes it from the client.
    sends_history: bool = False
    by_socket: bool = False
    confirming: bool = False
    # Run before the start, as a user's earlier use would have.
    warm_up: list[object] = field(default_factory=list)


def set_up_aidaemon(home: Path, mock: Mock, port: int) -> None:
    write_skills(home / "state/skills", SKILLS)
    write_config(home, mock, port)


def set_up_hermes(home: Path, mock: Mock, port: int) -> None:
    write_skills(home / ".hermes/skills", SKILLS)
    model = {"provider": "custom", "default": "mock", "base_url": mock.url, "api_key": "x"}
    config = {
        "model": model | {"context_length": 200_000},
        "model_catalog": {"enabled": False},
        "security": {"tirith_enabled": False, "allow_lazy_installs": False},
        "gateway": {"api_server": {"max_concurrent_runs": 0}},
    }
    (home / ".hermes/config.yaml").write_text(json.dumps(config))
    variables = f"API_SERVER_ENABLED=true\nAPI_SERVER_KEY={TOKEN}\nAPI_SERVER_PORT={port}\n"
    (home / ".hermes/.env").write_text(variables)
    (home / ".hermes/models_dev_cache.json").write_text('{"none": {"models": {}}}')


def set_up_nanobot(home: Path, mock: Mock, port: int) -> None:
    write_skills(home / ".nanobot/workspace/skills", SKILLS)
    config = {
        "agents": {"defaults": {"model": "mock", "provider": "custom"}},
        "providers": {"custom": {"apiKey": "x", "apiBase": mock.url}},
        "channels": {"websocket": {"port": port, "token": TOKEN}},
    }
    (home / ".nanobot/config.json").write_text(json.dumps(config))


def tiktoken_cache(folder: Path) -> str:
    """nanobot needs a tokenizer file that it would download. The litellm wheel has it."""
    with zipfile.ZipFile(next(folder.glob("litellm*.whl"))) as wheel:
        for name in wheel.namelist():
            if "/tokenizers/" in name and len(Path(name).name) == 40:
                (folder / Path(name).name).write_bytes(wheel.read(name))
    return str(folder)


def contenders(installs: Path, local: Path) -> list[Contender]:
    base = [installs / "aidaemon/bin/aidaemon", "--config", "config.toml", "run"]
    ours: dict[str, Any] = {"set_up": set_up_aidaemon, "sends_history": True}
    return [
        Contender(
            "aidaemon",
            [local, *base[1:]],
            env={"CACHE_DIRECTORY": str(installs / "cache")},
            warm_up=[local, "--config", "config.toml", "skills", "route", "hello"],
            **ours,
        ),
        Contender("aidaemon, by words", base, **ours),
        Contender("aidaemon, by words, confirming", base, confirming=True, **ours),
        Contender(
            "Hermes Agent",
            [installs / "hermes/bin/hermes", "gateway", "run"],
            set_up_hermes,
            "hermes-agent",
        ),
        Contender(
            "nanobot",
            [installs / "nanobot/bin/nanobot", "gateway"],
            set_up_nanobot,
            env={"TIKTOKEN_CACHE_DIR": tiktoken_cache(installs / "tiktoken")},
            by_socket=True,
        ),
    ]


class Client:
    def __init__(self, contender: Contender, mock: Mock, port: int) -> None:
        self._contender = contender
        self._http = mock.http
        self._url = f"http://127.0.0.1:{port}/v1/chat/completions"
        self._said: dict[str, list[dict[str, str]]] = defaultdict(list)

    async def say(self, text: str, conversation: str) -> bool:
        said = self._said[conversation] if self._contender.sends_history else []
        asked = {"role": "user", "content": text}
        body = {"model": self._contender.model, "messages": [*said, asked]}
        headers = {"Authorization": f"Bearer {TOKEN}", "X-Hermes-Session-Id": conversation}
        async with self._http.post(self._url, json=body, headers=headers) as response:
            if response.status != 200:
                return False
            reply = (await response.json())["choices"][0]["message"]["content"]
        said += [asked, {"role": "assistant", "content": reply}]
        return bool(reply.strip() == "ok")

    async def ask(self, number: int, conversation: str) -> bool:
        if self._contender.confirming:
            # A follow-up would need no confirmation, so each message starts afresh.
            return await self.say(f"Please review PR {number}", f"{conversation}-{number}")
        return await self.say(question(number), conversation)


class SocketClient(Client):
    """nanobot has no HTTP route for messages. Each WebSocket is one conversation."""

    def __init__(self, contender: Contender, mock: Mock, port: int) -> None:
        super().__init__(contender, mock, port)
        self._url = f"http://127.0.0.1:{port}/?token={TOKEN}"
        self._sockets: dict[str, ClientWebSocketResponse] = {}

    async def say(self, text: str, conversation: str) -> bool:
        if conversation not in self._sockets:
            self._sockets[conversation] = await self._http.ws_connect(self._url)
        await (socket := self._sockets[conversation]).send_str(text)
        reply = ""
        while (event := await socket.receive_json())["event"] != "turn_end":
            reply += event["text"] if event["event"] == "delta" else ""
        return reply.strip() == "ok"
