import asyncio
import os
import socket
import sys
import uuid

import pytest

from tests.harness import eventually


class Notices:
    """systemd's end of NOTIFY_SOCKET."""

    def __init__(self, listener):
        self.address = f"@aidaemon-test-{uuid.uuid4().hex}"
        self.lines = []
        self._listener = listener
        listener.bind(f"\0{self.address[1:]}")

    def read(self):
        self.lines += self._listener.recv(4096).decode().split("\n")

    async def until(self, start):
        """Takes the lines up to the first that starts so."""

        def place():
            return next((n for n, line in enumerate(self.lines, 1) if line.startswith(start)), 0)

        end = await eventually(place)
        taken, self.lines = self.lines[:end], self.lines[end:]
        return taken


@pytest.fixture
async def notices():
    if sys.platform != "linux":
        pytest.skip("systemd is for Linux")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        notices = Notices(listener)
        asyncio.get_running_loop().add_reader(listener, notices.read)
        yield notices
        asyncio.get_running_loop().remove_reader(listener)


class StandIns:
    """Programs that note how they were called, and say what they are told to."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        (folder / "calls").touch()
        self.add("systemctl", "ActiveState=active")
        self.add("loginctl", "Linger=no")
        self.add("sudo")

    def add(self, name, says="", fails_on="never"):
        (self.folder / f"{name}.says").write_text(says)
        (self.folder / name).write_text(
            f'#!/bin/sh\necho "{name} $*" >> "${{0%/*}}/calls"\n'
            f'case "$*" in *{fails_on}*) echo It broke. >&2; exit 1;; esac\ncat "$0.says"\n'
        )
        (self.folder / name).chmod(0o755)

    @property
    def changes(self):
        calls = (self.folder / "calls").read_text().splitlines()
        return [call.removeprefix("sudo ") for call in calls if " show" not in call]


@pytest.fixture
def stand_ins(tmp_path, monkeypatch):
    stand_ins = StandIns(tmp_path / "stand-ins")
    monkeypatch.setenv("PATH", f"{stand_ins.folder}:{os.environ['PATH']}")
    return stand_ins
