"""Reads messages from the keyboard or a pipe, and shows what the daemon sends back."""

import asyncio
import signal
import sys
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import aiohttp
from prompt_toolkit import PromptSession
from prompt_toolkit.history import FileHistory
from prompt_toolkit.patch_stdout import patch_stdout

from aidaemon.channels.terminal.screen import Screen
from aidaemon.core.errors import AidaemonError

_LEAVING = {"/quit", "/exit", "!quit", "!exit"}

_Frame = dict[str, Any]


async def chat(url: str, token: str, conversation: str, history_file: Path) -> None:
    """Returns when the user leaves."""
    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {token}"}) as session:
        try:
            socket = await session.ws_connect(
                f"{url}/internal/terminal", params={"conversation": conversation}, max_msg_size=0
            )
        except aiohttp.ClientError as error:
            raise AidaemonError(f"The daemon at {url} can't be reached: {error}.") from error
        async with socket:
            await _Chat(socket, history_file).run()


class _Chat:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse[bool], history_file: Path) -> None:
        self._socket = socket
        self._screen = Screen()
        self._prompt: PromptSession[str] | None = None
        if sys.stdin.isatty() and sys.stdout.isatty():
            history_file.touch(0o600)
            self._prompt = PromptSession(history=FileHistory(history_file))
        self._receipts: asyncio.Queue[_Frame] = asyncio.Queue()
        self._replies: dict[str, asyncio.Queue[_Frame]] = defaultdict(asyncio.Queue)
        self._sending = asyncio.Lock()
        self._stopping: asyncio.Task[Any] | None = None

    async def run(self) -> None:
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
                return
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
                    self._screen.add_to_draft(frame["text"])
                case "retry":
                    self._screen.discard_draft()
                case "tool":
                    self._screen.tool(frame["name"])
                case "reply":
                    self._screen.reply(frame["text"])
                    if frame["approval"]:
                        self._screen.remark("Answer with /approve or /deny.")
                    await self._socket.send_json({})
                    self._replies[frame["turn_id"]].put_nowait(frame)

    async def _talk(self) -> None:
        if self._prompt:
            self._screen.remark("/help lists the commands. Ctrl-C stops an answer; Ctrl-D leaves.")
        waiting_turn = None
        while (text := await self._read()) is not None and text.strip() not in _LEAVING:
            if not text.strip() or not (turn_id := await self._send(text)):
                continue
            reply = await self._reply_to(turn_id)
            # Answering an approval lets its turn go on, and that is the reply to wait for.
            if waiting_turn and text.split()[0][1:] in ("approve", "deny") and not reply["failed"]:
                reply = await self._reply_to(waiting_turn)
                waiting_turn = None
            if reply["approval"]:
                waiting_turn = reply["turn_id"]

    async def _read(self) -> str | None:
        if self._prompt is None:
            return await asyncio.to_thread(sys.stdin.readline) or None
        with patch_stdout(raw=True):
            try:
                return await self._prompt.prompt_async("> ")
            except KeyboardInterrupt:
                return "" if self._prompt.default_buffer.text else None
            except EOFError:
                return None

    async def _send(self, text: str) -> str | None:
        async with self._sending:
            await self._socket.send_json({"text": text})
            receipt = await self._receipts.get()
        if receipt["type"] == "refused":
            self._screen.remark(receipt["text"])
        return receipt.get("turn_id")

    async def _reply_to(self, turn_id: str) -> _Frame:
        loop = asyncio.get_running_loop()
        if self._prompt:
            loop.add_signal_handler(signal.SIGINT, self._stop)
        try:
            with self._screen.waiting():
                return await self._replies[turn_id].get()
        finally:
            loop.remove_signal_handler(signal.SIGINT)

    def _stop(self) -> None:
        self._stopping = asyncio.create_task(self._send("/stop"))
