"""Turns a job into a plan for one back end. It reads the disk, so it is called in a thread."""

import errno
import os
import secrets
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from socket import gethostname
from typing import TYPE_CHECKING

from aidaemon.core.errors import AidaemonError, Forbidden, InvalidInput
from aidaemon.core.repository import FILES_DIR
from aidaemon.core.reserve import spare
from aidaemon.sandbox import guard, seccomp
from aidaemon.sandbox.job import MB, Job, making
from aidaemon.sandbox.plan import JobPlan
from aidaemon.sandbox.programs import SYSTEM_PATH, Programs
from aidaemon.sandbox.view import SYSTEM, View

if TYPE_CHECKING:
    from aidaemon.config.schema import SandboxSettings

# Landlock has no /dev and /proc of its own, so it is given these parts of the real ones.
DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
MACHINE = ("/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/sys/devices/system/cpu")
# What a job that starts with no room may add, since deleting can take a little too.
_SLACK = 4 * MB
PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
CERTIFICATES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("GIT_SSL_CAINFO", "PIP_CERT", "AWS_CA_BUNDLE", "HTTPLIB2_CA_CERTS", "DENO_CERT"),
)


def plan_for(
    job: Job, backend: str, settings: "SandboxSettings", private: Sequence[Path], proxy_port: int
) -> JobPlan:
    _check(job)
    workspace = _made(job.workspace.absolute())
    if job.guarded and FILES_DIR in job.env:
        _made(Path(job.env[FILES_DIR]))
    scratch = Path(tempfile.gettempdir()).resolve() / f"aidaemon-job-{secrets.token_hex(8)}"
    home = _made(job.home.absolute()) if job.home else scratch / "home"
    programs, confined = Programs(job.programs), backend != "none"
    certificates = _own_certificates() if job.network or not confined else {}
    host_path = [] if confined else os.environ.get("PATH", "").split(":")
    path = [*map(str, job.path), str(scratch / "bin"), *filter(None, host_path), *SYSTEM_PATH]
    env = {
        "PATH": ":".join(dict.fromkeys(path)),
        "LANG": "C.UTF-8",
        # On the host, git and the like need the user's settings.
        "HOME": str(Path.home() if job.on_host else home),
        "TMPDIR": str(scratch / "tmp"),
        "PYTHONDONTWRITEBYTECODE": "1",
        **({"TZ": os.environ["TZ"]} if "TZ" in os.environ else {}),
        **({} if confined else _own_proxies()),
    }
    plan = JobPlan(
        argv=[*map(str, job.argv)],
        env={**env, **programs.env, **certificates, **job.env},
        cwd=str(workspace),
        scratch=str(scratch),
        folders=[str(scratch / name) for name in ("bin", "home", "tmp", "shared")],
        links={str(scratch / "bin" / name): str(to) for name, to in programs.commands.items()},
        files={},
        memory_bytes=settings.memory_mb * MB,
        processes=settings.max_processes,
        file_bytes=settings.max_file_mb * MB,
        background=job.background,
    )
    _allow_disk(plan, job, settings.max_folder_mb * MB)
    if not confined:
        return plan
    if job.gate and job.network:
        _lead_to_gate(plan, job, proxy_port)
    readable = [*map(Path, (*SYSTEM, *certificates.values())), *programs.readable, *job.readable]
    writable = [workspace, *([home] if job.home else []), *job.writable]
    hidden = job.repository.hidden if job.repository and not job.guarded else ()
    view = View(readable, writable, [*private, *hidden, *job.hidden])
    if backend == "bubblewrap":
        _bubblewrap(plan, view, job, proxy_port)
    else:
        _check_read_only(job, view)
        _landlock(plan, view, proxy_port if job.gate and job.network else 0)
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


def _check_read_only(job: Job, view: View) -> None:
    """In a project, the owner is told and asked instead."""
    for path in () if job.guarded else job.readable:
        if around := view.writable_around(path):
            raise Forbidden(
                f"Landlock can't keep {path} read-only inside {around}, which is writable. Grant "
                "folders that lie apart, or install bubblewrap (apt install bubblewrap)."
            )


def _made(folder: Path) -> Path:
    with making(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # An earlier job may have locked it.
        if (mode := folder.stat().st_mode) & 0o700 != 0o700:
            folder.chmod(mode | 0o700)
    return folder


def _allow_disk(plan: JobPlan, job: Job, most: int) -> None:
    """Works out how much it may take, if each folder holds up to `most` bytes."""
    share = job.share
    own = {**{str(folder): name for folder, name in share.own.items()}, plan.scratch: "tmp"}
    sizes = dict.fromkeys(own, 0) | {str(folder): size for folder, size in share.sizes.items()}
    ceilings = [(name, [folder], most) for folder, name in own.items()]
    if share.total is not None:
        ceilings.append(("member", [*sizes], share.total))
    written = (Path(plan.cwd), Path(plan.scratch).parent, *share.own, *job.writable)
    plan.disks = [*{path.stat().st_dev: str(path) for path in written if path.exists()}.values()]
    plan.sizes, plan.ceilings, plan.reserves = sizes, [], share.reserves
    # The warden only looks now and then, while the kernel holds a file to its limit exactly.
    # With a limit of nothing, a job can still read and delete.
    limits = [(plan.file_bytes, "file")]
    limits += ((max(0, spare(disk, share.reserves)), "reserve") for disk in plan.disks)
    for name, folders, ceiling in ceilings:
        used = sum(sizes[folder] for folder in folders)
        limits.append((ceiling if used < ceiling else 0, name))
        plan.ceilings.append((name, folders, ceiling if used < ceiling else used + _SLACK))
    plan.file_bytes, plan.file_limit = min(limits, key=lambda limit: limit[0])
    plan.slack = 0 if plan.file_bytes else _SLACK


def _own_certificates() -> dict[str, str]:
    names = (*CERTIFICATES, "SSL_CERT_DIR")
    return {name: value for name in names if (value := os.environ.get(name, "")).startswith("/")}


def _own_proxies() -> dict[str, str]:
    """For a job outside the sandbox: those that hold no password."""
    names = (*PROXIES, *(name.upper() for name in PROXIES))
    return {n: v for n in names if (v := os.environ.get(n)) and not {"@", "?"} & set(v)}


def _lead_to_gate(plan: JobPlan, job: Job, port: int) -> None:
    assert job.gate
    url = f"http://job:{job.gate.password}@127.0.0.1:{port}"
    direct = "" if job.proxied_loopback else "localhost,127.0.0.1,::1"
    proxies = {"http_proxy": url, "https_proxy": url, "no_proxy": direct}
    plan.env |= proxies | {name.upper(): value for name, value in proxies.items()}
    if job.certificates:
        bundle = str(Path(plan.scratch, "certificates.pem"))
        plan.files[bundle] = job.certificates
        plan.env |= dict.fromkeys((*CERTIFICATES, "npm_config_cafile"), bundle)


def _bubblewrap(plan: JobPlan, view: View, job: Job, proxy_port: int) -> None:
    program = shutil.which("bwrap") or shutil.which("bwrap", path=":".join(SYSTEM_PATH))
    if not program:
        raise AidaemonError("it is not installed")
    options = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    options += ["--proc", "/proc", "--dev", "/dev"]
    paths = view.paths()
    # On disk, since what is written to a tmpfs takes memory that no process is charged for.
    for shared in ("/tmp", "/dev/shm"):
        options += ["--bind", f"{plan.scratch}/shared", shared]
    for link, target in view.links().items():
        options += ["--symlink", target, link]
    for path, writable in {**paths, plan.scratch: True}.items():
        options += ["--bind" if writable else "--ro-bind", path, path]
    for alias, real in job.aliases.items():
        if not any(map(alias.is_relative_to, paths)):
            options += ["--symlink", str(real), str(alias)]
    # The machine's own would give addresses that the job can't reach.
    for name, content in {
        "hosts": f"127.0.0.1 localhost {gethostname()}\n::1 localhost\n".encode(),
        "resolv.conf": b"nameserver 127.0.0.1\nsearch .\n",
    }.items():
        plan.files[f"{plan.scratch}/{name}"] = content
        options += ["--ro-bind", f"{plan.scratch}/{name}", f"/etc/{name}"]
    if job.guarded:
        options += guard.mounts(job.guarded)
        plan.held_links = [*map(str, job.guarded.links)]
    options += guard.hide_from_git(plan, job.repository) if job.repository else []
    # Being read-only doesn't keep a socket from being used.
    for socket in view.sockets(job.guarded.hidden if job.guarded else ()):
        options += ["--ro-bind", os.devnull, socket]
    # Even with no capabilities, root could write to /proc/sys.
    for folder in ("/proc", "/dev", "/"):
        options += ["--remount-ro", folder]
    for name, value in plan.env.items():
        options += ["--setenv", name, value]
    plan.bubblewrap = (program, [*options, "--chdir", plan.cwd])
    plan.processes += 2  # Its own.
    if job.gate:
        plan.ports = sorted({proxy_port, *job.gate.ports}) if job.network else []
        plan.porter = job.on_porter is not None
        plan.processes += plan.porter
    if seccomp.supported():
        plan.seccomp = seccomp.program(seccomp.INTERNET + seccomp.UNIX)


def _landlock(plan: JobPlan, view: View, proxy_port: int) -> None:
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
    if proxy_port:
        # With no namespace, nothing catches a program that ignores the proxy variables.
        plan.env["NODE_USE_ENV_PROXY"] = "1"
    plan.landlock, plan.proxy_port = (version, view.paths() | own), proxy_port
    plan.seccomp = seccomp.program(seccomp.INTERNET if proxy_port else (), version)
    plan.held_calls = seccomp.held_calls(version)
