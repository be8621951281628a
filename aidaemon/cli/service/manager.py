"""The user's systemd, or the system's, as the command line sees it."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from aidaemon.cli.service.unit import NAME, user_name
from aidaemon.core.errors import AidaemonError
from aidaemon.core.text import one_line


@dataclass(frozen=True)
class Manager:
    system: bool

    @classmethod
    def installed_for(cls, config_file: Path | None) -> Iterator["Manager"]:
        for manager in (cls(system=False), cls(system=True)):
            # The system's unit may be another user's.
            if (text := manager.unit_text()) is not None and (
                not manager.system or str(config_file).replace("%", "%%") in text
            ):
                yield manager

    def unit_text(self) -> str | None:
        with suppress(OSError):
            return self.unit_file.read_text("utf-8", "replace")
        return None

    @property
    def unit_file(self) -> Path:
        if self.system:
            return Path("/etc/systemd/system", NAME)
        return platformdirs.user_config_path("systemd") / "user" / NAME

    @property
    def journal_command(self) -> str:
        # What root's own units log is kept in the system's journal.
        if not self.system and os.geteuid() == 0:
            return "journalctl --user-unit aidaemon"
        return f"journalctl {'' if self.system else '--user '}-u aidaemon"

    @property
    def start_command(self) -> str:
        return f"{'sudo systemctl' if self.system else 'systemctl --user'} start aidaemon"

    def last_logged(self) -> str:
        return self._logged("_SYSTEMD_INVOCATION_ID", "--lines=1")

    def first_complaint(self) -> str:
        """systemd's own. Those that follow only say that the start failed."""
        field = "INVOCATION_ID" if self.system else "USER_INVOCATION_ID"
        return self._logged(field, "--priority=warning").removeprefix(f"{NAME}: ")

    def _logged(self, field: str, which: str) -> str:
        """One line about its last run. Empty if this user may not read the journal."""
        with suppress(AidaemonError):
            if run := self.state().get("InvocationID"):
                lines = _run("journalctl", "--quiet", "--output=cat", which, f"{field}={run}")
                return one_line(lines.partition("\n")[0], 300)
        return ""

    def state(self) -> dict[str, str]:
        wanted = "LoadState,ActiveState,SubState,UnitFileState,StatusText,MainPID,Environment"
        wanted += ",Result,ExecMainStatus,InvocationID"
        output = _run(*self._systemctl, "show", NAME, f"--property={wanted}")
        return dict(line.partition("=")[::2] for line in output.splitlines())

    def environment(self) -> dict[str, str]:
        """The service's, with drop-ins applied."""
        variables = shlex.split(self.state().get("Environment", ""))
        return dict(item.partition("=")[::2] for item in variables)

    def do(self, *arguments: str) -> None:
        self._change(*self._systemctl, *arguments)

    def start_afresh(self) -> None:
        """Earlier failures are forgotten, so that neither systemd nor the daemon waits."""
        self.do("stop", NAME)
        self.forget_failures()
        self.do("start", NAME)

    def forget_failures(self) -> None:
        for verb in (("clean", "--what=runtime"), ("reset-failed",)):
            with suppress(AidaemonError):  # There was nothing to forget.
                self.do(*verb, NAME)

    def write_unit(self, text: str) -> None:
        with tempfile.NamedTemporaryFile() as draft:
            draft.write(text.encode())
            draft.flush()
            self._change("install", "-D", "-m", "644", draft.name, str(self.unit_file))
        self.do("daemon-reload")

    def remove_unit(self) -> None:
        self._change("rm", "-f", str(self.unit_file))
        self.do("daemon-reload")

    def linger_problem(self) -> str | None:
        if self.system:
            return None
        fix = f"Run `sudo loginctl enable-linger {user_name()}`."
        try:
            if _run("loginctl", "show-user", user_name(), "--property=Linger") == "Linger=yes":
                return None
        except AidaemonError:
            return f"Linger could not be checked. Without it the service stops at log-out. {fix}"
        return f"Linger is off, so the service stops at log-out and doesn't start at boot. {fix}"

    @property
    def _systemctl(self) -> tuple[str, ...]:
        return ("systemctl",) if self.system else ("systemctl", "--user")

    def _change(self, *command: str) -> None:
        _run(*(["sudo"] if self.system and os.geteuid() else []), *command)


def _run(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise AidaemonError(
            f"{command[0]} can't be run: {error.strerror}. Without it, have your own service "
            "manager start `aidaemon run --no-chat`."
        ) from error
    if done.returncode:
        no_bus = "--user" in command and "connect to" in done.stderr
        fix = " Log in as this user directly, not through su or sudo, or use --system."
        cause = one_line(done.stderr) or f"exit code {done.returncode}"
        raise AidaemonError(f"`{shlex.join(command)}` failed: {cause}{fix if no_bus else ''}")
    return done.stdout.strip()
