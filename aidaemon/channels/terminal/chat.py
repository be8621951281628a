"""Reads messages from the keyboard or a pipe, and shows what the daemon sends back."""

import asyncio
import signal
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import aiohttp

from aidaemon.channels.terminal.files import attachment
from aidaemon.channels.terminal.keyboard import Keyboard
from aidaemon.channels.terminal.screen import Screen
from aidaemon.core.errors import AidaemonError
from aidaemon.core.secrets import Redactor

_LEAVING = {"/quit", "/exit", "!quit", "!exit"}

_Frame = dict[str, Any]


async def chat(
    url: str, token: str, conversation: str, history_file: Path, redactor: Redactor
) -> bool:
    """Returns when the user leaves: False if a message from a pipe failed."""
    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {token}"}) as session:
        try:
            socket = await session.ws_connect(
                f"{url}/internal/terminal", params={"conversation": conversation}, max_msg_size=0
            )
        except aiohttp.ClientError as error:
            raise AidaemonError(f"The daemon at {url} can't be reached: {error}.") from error
        async with socket:
            return await _Chat(socket, Keyboard(history_file, redactor)).run()


class _Chat:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse[bool], keyboard: Keyboard) -> None:
        self._socket = socket
        self._keyboard = keyboard
        self._screen = Screen()
        self._failed = False
        self._receipts: asyncio.Queue[_Frame] = asyncio.Queue()
        self._replies: dict[str, asyncio.Queue[_Frame]] = defaultdict(asyncio.Queue)
        self._files: list[dict[str, str]] = []
        # Held because the loop keeps only a weak reference to a task.
        self._stopping: asyncio.Task[Any] | None = None

    async def run(self) -> bool:
        listening, talking = asyncio.create_task(self._listen()), asyncio.create_task(self._talk())
        try:
            done, _ = await asyncio.wait([listening, talking], return_when=asyncio.FIRST_COMPLETED)
        finally:
            listening.cancel()
            talking.cancel()
            await asyncio.wait([listening, talking])
        with suppress(ConnectionError):
            for task in done:
                task.result()
            if talking in done:
                return self._keyboard.is_terminal or not self._failed
        raise AidaemonError(
            "The daemon has stopped. Replies still to come will be shown next time."
        )

    async def _listen(self) -> None:
        async for message in self._socket:
            frame = message.json()
            match frame["type"]:
                case "accepted" | "refused":
                    self._receipts.put_nowait(frame)
                case "text":
                    self._screen.draft += frame["text"]
                case "retry":
                    self._screen.draft = self._screen.draft.removesuffix(frame["text"])
                case "tool":
                    self._screen.remark(f"· {frame['name']}")
                case "progress":
                    self._screen.progress(frame["text"])
                case "reply":
                    self._show(frame)
                    await self._socket.send_json({"shown": frame["number"]})
                    # The turn that goes on has an old reply, its question, which nobody awaits.
                    if frame["resumed"] != frame["turn_id"]:
                        self._replies.pop(frame["resumed"], None)
                    self._replies[frame["turn_id"]].put_nowait(frame)

    def _show(self, reply: _Frame) -> None:
        self._screen.reply(reply["text"])
        for file in reply["files"]:
            self._screen.remark(f"File: {file['path']}")
        if reply["approval"]:
            always = ", /approve always" if reply["approval"]["always"] else ""
            self._screen.remark(f"Answer with yes{always} or no.")
        elif not reply["turn_id"]:
            unsaid = [b for b in reply["buttons"] if f"`{b['command']}`" not in reply["text"]]
            if unsaid:
                self._screen.remark("  ".join(f"{b['label']}: {b['command']}" for b in unsaid))

    async def _talk(self) -> None:
        if self._keyboard.is_terminal:
            self._screen.remark(
                "/help lists commands, and /attach PATH adds a file. Ctrl-C stops; Ctrl-D leaves."
            )
        if earlier := (await self._receipts.get())["turn_id"]:
            self._screen.remark("Still answering an earlier message.")
            await self._wait_for(earlier)
        while (text := await self._keyboard.read()) is not None and text.strip() not in _LEAVING:
            if text.split()[:1] in (["/attach"], ["!attach"]):
                self._attach(text.strip()[len("/attach") :].strip())
            elif text.strip():
                await self._wait_for(await self._send(text))

    def _attach(self, typed: str) -> None:
        # A file dropped on a terminal comes quoted, or with its spaces escaped.
        path = Path(typed.strip("'\"").replace("\\ ", " "))
        try:
            self._files.append(attachment(path))
            self._screen.remark(f"{path.name} goes with your next message.")
        except AidaemonError as error:
            self._screen.remark(str(error) if typed else "Name the file: /attach PATH")

    async def _send(self, text: str) -> str | None:
        files: list[dict[str, str]] = []
        if not text.startswith(("/", "!")):
            files, self._files = self._files, []
        await self._socket.send_json({"text": text, "files": files})
        receipt = await self._receipts.get()
        if receipt["type"] == "refused":
            self._screen.remark(receipt["text"])
            self._failed = True
        return receipt.get("turn_id")

    async def _wait_for(self, turn_id: str | None) -> None:
        loop = asyncio.get_running_loop()
        if self._keyboard.is_terminal:
            loop.add_signal_handler(signal.SIGINT, self._stop)
        try:
            with self._screen.waiting():
                while turn_id:
                    reply = await self._replies[turn_id].get()
                    self._failed |= reply["failed"]
                    turn_id = reply["resumed"]
        finally:
            loop.remove_signal_handler(signal.SIGINT)

    def _stop(self) -> None:
        self._stopping = asyncio.create_task(self._socket.send_json({"stop": True}))
