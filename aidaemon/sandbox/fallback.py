"""Why bubblewrap was passed over, and how to get it back."""

import os
import re
from contextlib import suppress
from pathlib import Path

_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_ALLOW_BUBBLEWRAP = (
    "AppArmor restricts user namespaces here. Allow them to bubblewrap with `sudo apt install "
    "apparmor-profiles && sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict "
    "/etc/apparmor.d/ && sudo systemctl reload apparmor`"
)


def apparmor_restricts() -> bool:
    """As Ubuntu has it since 24.04: a user namespace gives its maker no capabilities."""
    with suppress(OSError):
        return _APPARMOR_SWITCH.read_text().strip() == "1"
    return False


def explain(cause: str) -> str:
    if "not installed" in cause:
        fix = "Install it (apt install bubblewrap)"
    elif os.geteuid() == 0 and re.search("[ug]id map", cause):
        fix = "Root needs CAP_SETFCAP for it. Run `aidaemon service install` again, or not as root"
    elif apparmor_restricts():
        fix = _ALLOW_BUBBLEWRAP
    else:
        fix = "Allow it user namespaces"
    return (
        f"Scripts run under Landlock, which confines less, since bubblewrap can't be used "
        f"({cause}). {fix}, and then restart aidaemon."
    )
