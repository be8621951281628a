"""Why the service is not running, from what systemd knows of it."""

import errno
import os

from aidaemon.cli.notifier import FAILED
from aidaemon.cli.service.manager import Manager
from aidaemon.sandbox.fallback import apparmor_restricts

# systemd's own exit codes, for a step that failed before aidaemon was run.
_CONFINING = {"217": "USER", "218": "CAPABILITIES", "226": "NAMESPACE"}
_OTHER_STEPS = {
    "203": "systemd can't run its Python (203/EXEC). Run `aidaemon service install` again.",
    "243": "systemd can't load a credential (243/CREDENTIALS). Check each LoadCredential=.",
}
_RESULTS = {
    "timeout": "It took too long to start or to stop.",
    "watchdog": "It stopped feeding the watchdog.",
    "oom-kill": "It ran out of memory.",
}
_CLOSED = (
    "If that folder is new, or was removed, the unit doesn't open it: run `aidaemon service "
    "install` again, or add it to ReadWritePaths=."
)


def cause(manager: Manager, state: dict[str, str]) -> str | None:
    """With the fix, and what systemd does next. None unless it has failed."""
    active, said = state.get("ActiveState"), state.get("StatusText", "")
    retrying = active == "activating" and (
        said.startswith(FAILED) or state.get("SubState", "").startswith("auto-restart")
    )
    if active != "failed" and not retrying:
        return None
    why = said.removeprefix(FAILED) if said.startswith(FAILED) else _unsaid(manager, state)
    if os.strerror(errno.EROFS) in why:
        why += f" {_CLOSED}"
    next_step = (
        "It will be tried again."
        if retrying
        else f"It stays stopped until `{manager.start_command}`."
    )
    return f"{why} {next_step}"


def _unsaid(manager: Manager, state: dict[str, str]) -> str:
    result, code = state.get("Result", ""), state.get("ExecMainStatus", "")
    if result in ("signal", "core-dump"):
        return f"It was killed by signal {code}."
    if code in _CONFINING:
        complaint = manager.first_complaint()
        step = ": ".join(filter(None, (f"{code}/{_CONFINING[code]}", complaint)))
        return f"systemd can't set it up ({step}). {_confining_fix(manager, complaint)}"
    if known := _RESULTS.get(result) or _OTHER_STEPS.get(code):
        return known
    if result == "resources" and (complaint := manager.first_complaint()):
        return f"systemd can't set it up ({complaint})."
    if last := manager.last_logged():
        return f'It exited with code {code}, and last said "{last}".'
    return f"Read why with `{manager.journal_command}`."


def _confining_fix(manager: Manager, complaint: str) -> str:
    if os.strerror(errno.ENOENT) in complaint:
        return "Create that path, or correct the setting that names it."
    if manager.system:
        return "Check that its user and the paths it names exist, or install with --no-hardening."
    who = "AppArmor" if apparmor_restricts() else "this system"
    return (
        f"A user unit's hardening needs a user namespace, which {who} withholds. Run `aidaemon "
        "service uninstall`, and then `aidaemon service install` with --system, which keeps the "
        "hardening, or with --no-hardening."
    )
