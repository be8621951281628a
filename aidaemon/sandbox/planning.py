"""Turns a job into a plan for one back end. It reads the disk, so it is called in a thread."""

import errno
import os
import secrets
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from aidaemon.core.errors import AidaemonError, InvalidInput
from aidaemon.core.repository import FILES_DIR
from aidaemon.sandbox import guard, seccomp
from aidaemon.sandbox.job import Job
from aidaemon.sandbox.plan import Plan
from aidaemon.sandbox.programs import SYSTEM_PATH, Programs
from aidaemon.sandbox.supervision import MB
from aidaemon.sandbox.view import NETWORK, SYSTEM, View

if TYPE_CHECKING:
    from aidaemon.config.schema import SandboxSettings

PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
CERTIFICATES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO"),
)
# Landlock has no /dev and /proc of its own, so it is given these parts of the real ones.
DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
MACHINE = ("/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/sys/devices/system/cpu")


def plan_for(job: Job, backend: str, settings: "SandboxSettings", private: Sequence[Path]) -> Plan:
    _check(job)
    workspace = _made(job.workspace.absolute())
    if job.guarded and FILES_DIR in job.env:
        _made(Path(job.env[FILES_DIR]))
    scratch = Path(tempfile.gettempdir()).resolve() / f"aidaemon-job-{secrets.token_hex(8)}"
    programs = Programs(job.programs)
    network = _network_variables() if job.network or backend == "none" else {}
    host_path = os.environ.get("PATH", "").split(":") if backend == "none" else []
    path = [str(scratch / "bin"), *programs.path, *filter(None, host_path), *SYSTEM_PATH]
    env = {
        "PATH": ":".join(dict.fromkeys(path)),
        "LANG": "C.UTF-8",
        # On the host, git and the like need the user's settings.
        "HOME": str(Path.home() if job.on_host else scratch / "home"),
        "TMPDIR": str(scratch / "tmp"),
        "PYTHONDONTWRITEBYTECODE": "1",
        **({"TZ": os.environ["TZ"]} if "TZ" in os.environ else {}),
    }
    plan = Plan(
        argv=[*map(str, job.argv)],
        env={**env, **programs.env, **network, **job.env},
        cwd=str(workspace),
        scratch=str(scratch),
        folders=[str(scratch / name) for name in ("bin", "home", "tmp", "shared")],
        links={str(scratch / "bin" / name): str(to) for name, to in programs.commands.items()},
        memory_bytes=settings.memory_mb * MB,
        processes=settings.max_processes,
        file_bytes=settings.max_file_mb * MB,
    )
    _link_into_home(plan, scratch / "home", [*job.readable, *job.writable])
    if backend != "none":
        certificates = [network[name] for name in CERTIFICATES if name in network]
        system = map(Path, (*SYSTEM, *(NETWORK if job.network else ()), *certificates))
        readable = [*system, *programs.readable, *job.readable]
        hidden = job.repository.hidden if job.repository and not job.guarded else ()
        view = View(readable, [workspace, *job.writable], [*private, *hidden])
        if backend == "bubblewrap":
            _bubblewrap(plan, view, job.network, guard.mounts(job.guarded) if job.guarded else [])
        else:
            _landlock(plan, view, job.network)
    return plan


def _check(job: Job) -> None:
    if not job.argv or not job.argv[0]:
        raise InvalidInput("There is no program to run. Name one.")
    if any(not name or "=" in name for name in job.env):
        raise InvalidInput("A variable's name is empty or holds '='. Rename it.")
    paths = map(str, (job.workspace, *job.readable, *job.writable))
    for text in (*map(str, job.argv), *job.env, *job.env.values(), *job.programs, *paths):
        try:
            # A NUL would also end one of bubblewrap's options and begin another.
            sound = b"\0" not in os.fsencode(text)
        except UnicodeEncodeError:
            sound = False
        if not sound:
            raise InvalidInput(
                "An argument, variable or path holds a NUL or a broken character. Remove it."
            )


def _made(workspace: Path) -> Path:
    try:
        workspace.mkdir(mode=0o700, parents=True, exist_ok=True)
        # An earlier job may have locked it.
        if (mode := workspace.stat().st_mode) & 0o700 != 0o700:
            workspace.chmod(mode | 0o700)
    except OSError as error:
        raise AidaemonError(
            f"Cannot make the workspace {workspace}: {error.strerror}. "
            "Check the folder's permissions and the free space."
        ) from error
    return workspace


def _link_into_home(plan: Plan, scratch_home: Path, granted: Sequence[Path]) -> None:
    """Makes a granted ~/photos work by that name. A link opens nothing that is not granted."""
    home = Path(os.path.realpath(Path.home()))
    real = (Path(os.path.realpath(path)) for path in granted)
    names = {path.relative_to(home) for path in real if home in path.parents}
    # A link below another would be made in the granted folder itself.
    outermost = [name for name in names if names.isdisjoint(name.parents)]
    above = {folder for name in outermost for folder in name.parents if folder.parts}
    plan.folders += [str(scratch_home / folder) for folder in sorted(above)]
    plan.links |= {str(scratch_home / name): str(home / name) for name in outermost}


def _network_variables() -> dict[str, str]:
    names = (*PROXIES, *(name.upper() for name in PROXIES))
    proxies = {n: v for n in names if (v := os.environ.get(n)) and not {"@", "?"} & set(v)}
    return proxies | {n: v for n in CERTIFICATES if (v := os.environ.get(n, "")).startswith("/")}


def _bubblewrap(plan: Plan, view: View, network: bool, guards: list[str]) -> None:
    program = shutil.which("bwrap") or shutil.which("bwrap", path=":".join(SYSTEM_PATH))
    if not program:
        raise AidaemonError("it is not installed")
    options = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    options += ["--share-net"] if network else []
    options += ["--proc", "/proc", "--dev", "/dev"]
    paths = view.paths()
    # On disk, since what is written to a tmpfs takes memory that no process is charged for.
    for shared in ("/tmp", "/dev/shm"):
        options += ["--bind", f"{plan.scratch}/shared", shared]
    for link, target in view.links().items():
        options += ["--symlink", target, link]
    for path, writable in {**paths, plan.scratch: True}.items():
        options += ["--bind" if writable else "--ro-bind", path, path]
    options += guards
    # Even with no capabilities, root could write to /proc/sys.
    for folder in ("/proc", "/dev", "/"):
        options += ["--remount-ro", folder]
    for name, value in plan.env.items():
        options += ["--setenv", name, value]
    plan.bubblewrap = (program, [*options, "--chdir", plan.cwd])
    plan.processes += 2  # Its own.
    if seccomp.supported():
        # Abstract Unix sockets, such as the desktop's, come with the host's network.
        plan.seccomp = seccomp.program(seccomp.INTERNET + (() if network else seccomp.UNIX))


def _landlock(plan: Plan, view: View, network: bool) -> None:
    from aidaemon.sandbox import kernel

    if not seccomp.supported():
        raise AidaemonError("it needs a 64-bit x86 or Arm system")
    try:
        version = kernel.landlock_version()
    except OSError as error:
        off = error.errno == errno.EOPNOTSUPP
        raise AidaemonError("it is turned off" if off else "this kernel lacks it") from error
    own = dict.fromkeys(MACHINE, False) | dict.fromkeys((*DEVICES, plan.scratch), True)
    # git gives up on a settings file that it can tell is there and cannot read.
    plan.env.setdefault("GIT_CONFIG_NOSYSTEM", "1")
    plan.landlock = (version, view.paths() | own)
    plan.seccomp = seccomp.program(seccomp.INTERNET if network else (), version)
