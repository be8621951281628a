"""Why the service is not running, from what systemd knows of it."""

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


def cause(manager: Manager, state: dict[str, str]) -> str | None:
    """With the fix, and what systemd does next. None unless it has failed."""
    active, said = state.get("ActiveState"), state.get("StatusText", "")
    retrying = active == "activating" and (
        said.startswith(FAILED) or state.get("SubState", "").startswith("auto-restart")
    )
    if active != "failed" and not retrying:
        return None
    why = said.removeprefix(FAILED) if said.startswith(FAILED) else _unsaid(manager, state)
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
        return f"systemd can't set it up ({code}/{_CONFINING[code]}). {_confining_fix(manager)}"
    if known := _RESULTS.get(result) or _OTHER_STEPS.get(code):
        return known
    if last := manager.last_logged():
        return f'It exited with code {code}, and last said "{last}".'
    return f"Read why with `{manager.journal_command}`."


def _confining_fix(manager: Manager) -> str:
    if manager.system:
        return "Check that its user exists, or install it with --no-hardening."
    who = "AppArmor" if apparmor_restricts() else "this system"
    return (
        f"A user unit's hardening needs a user namespace, which {who} withholds. Run `aidaemon "
        "service uninstall`, and then `aidaemon service install` with --system, which keeps the "
        "hardening, or with --no-hardening."
    )
