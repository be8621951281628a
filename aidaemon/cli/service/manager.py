"""The user's systemd, or the system's, as the command line sees it."""

import os
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from aidaemon.cli.service.unit import NAME, user_name
from aidaemon.core.errors import AidaemonError
from aidaemon.core.text import one_line


@dataclass(frozen=True)
class Manager:
    system: bool

    @property
    def unit_file(self) -> Path:
        if self.system:
            return Path("/etc/systemd/system", NAME)
        return platformdirs.user_config_path("systemd") / "user" / NAME

    @property
    def journal_command(self) -> str:
        return f"journalctl {'' if self.system else '--user '}-u aidaemon"

    def state(self) -> dict[str, str]:
        wanted = "LoadState,ActiveState,SubState,UnitFileState,StatusText,MainPID,Environment"
        output = _run(*self._systemctl, "show", NAME, f"--property={wanted}")
        return dict(line.partition("=")[::2] for line in output.splitlines())

    def search_path(self) -> str:
        """The service's PATH, with drop-ins applied."""
        variables = shlex.split(self.state().get("Environment", ""))
        return dict(item.partition("=")[::2] for item in variables).get("PATH", os.defpath)

    def do(self, *arguments: str) -> None:
        self._change(*self._systemctl, *arguments)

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
