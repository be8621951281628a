"""Debian 12 with its systemd, booted in namespaces. It has no network but its own loopback."""

import fcntl
import hashlib
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tests.harness import Output

_SUITE, _PYTHON = "bookworm", (3, 11)
_PACKAGES = "systemd,dbus,dbus-user-session,libpam-systemd,bubblewrap,sudo,python3,tzdata"
# They would change the kernel, which is shared.
_MASKED = ("sysctl", "binfmt", "modules-load", "random-seed", "pstore", "timesyncd")
_NAMESPACES = ("--pid", "--mount", "--net", "--uts", "--ipc", "--cgroup")
_CHECKOUT = Path(__file__).resolve().parents[2]


def obstacle():
    """Why it can't boot here, if it can't."""
    if sys.platform != "linux" or os.geteuid():
        return "needs root on Linux"
    if sys.version_info[:2] != _PYTHON:
        return "needs Python 3.11, since Debian's runs the packages that are installed here"
    for program in ("debootstrap", "unshare", "nsenter", "setpriv", "findmnt"):
        if not shutil.which(program):
            return f"needs {program}"
    # The second is what a user unit and bubblewrap do.
    for trial in (("unshare", *_NAMESPACES, "--fork", "--mount-proc"), ("unshare", "--user")):
        if subprocess.run([*trial, "true"], capture_output=True).returncode:
            return "needs namespaces"
    if not (own := _own_cgroup()) or not os.access(own, os.W_OK):
        return "needs a writable cgroup2"
    return None


def install():
    """Its root filesystem, which lies within our environment and is made once."""
    if obstacle():
        return None
    recipe = hashlib.sha256(repr((_SUITE, _PACKAGES, _MASKED)).encode()).hexdigest()[:8]
    folder = Path(sys.prefix, f"systemd-{recipe}")
    root, done = folder / "root", folder / "installed"
    folder.mkdir(0o700, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            shutil.rmtree(root, ignore_errors=True)
            # In a namespace, so that it leaves no mount behind if it is interrupted.
            command = ["unshare", "--mount", "debootstrap", "--variant=minbase"]
            command += [f"--include={_PACKAGES}", _SUITE, root, *_mirror()]
            made = subprocess.run(command, capture_output=True, text=True)
            if made.returncode:
                raise RuntimeError(f"debootstrap failed:\n{made.stdout[-2000:]}{made.stderr}")
            shutil.rmtree(root / "var/cache/apt/archives")
            for name in _MASKED:
                (root / f"etc/systemd/system/systemd-{name}.service").symlink_to(os.devnull)
            done.touch()
    return root


def _mirror():
    """The one that apt uses here, or else debootstrap's own."""
    if not shutil.which("apt-get"):
        return []
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian"]
    return subprocess.check_output([*query, "Label: Debian"], text=True).split()[:1]


def _own_cgroup():
    query = ["findmnt", "--types", "cgroup2", "--noheadings", "--output", "TARGET"]
    mounts = subprocess.run(query, capture_output=True, text=True).stdout.split()
    own = Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip()
    return Path(mounts[0], own) if mounts else None


class Machine:
    def __init__(self, pid):
        self._enter = ["nsenter", f"--target={pid}", *_NAMESPACES, "--root", "--wd"]

    def run(self, script, user="root", stdin="", check=True):
        """A shell script, with the variables that a log-in would give it."""
        uid = f"$(id -u {user})"
        login = (
            f"cd ~{user} && exec setpriv --reuid={uid} --regid={uid} --init-groups env "
            f'HOME="$PWD" XDG_RUNTIME_DIR=/run/user/{uid} sh -ec "$0"'
        )
        env = {"PATH": "/opt/aidaemon/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8"}
        command = [*self._enter, "sh", "-c", login, script]
        done = subprocess.run(
            command, input=stdin, env=env, capture_output=True, text=True, timeout=100
        )
        assert not (check and done.returncode), f"{script}\n{done.stdout}{done.stderr}"
        return Output(done.returncode, done.stdout, done.stderr)


def until(check, secs=60):
    deadline = time.monotonic() + secs
    while not (result := check()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.1)
    return result


@contextmanager
def running(folder):
    """Gives the machine once it is up. Nothing that it writes outlasts it."""
    root, cgroup = install(), _own_cgroup() / f"aidaemon-test-{uuid.uuid4().hex[:8]}"
    scratch, log = folder / "scratch", folder / "boot.log"
    scratch.mkdir()
    command = [
        *("sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', cgroup),
        # It ends with this process, even if that is killed.
        *("setpriv", "--pdeathsig=KILL", "unshare", *_NAMESPACES, "--kill-child"),
        *("sh", Path(__file__).with_name("boot.sh")),
        *(root, scratch, _CHECKOUT, sysconfig.get_path("purelib")),
    ]
    with ExitStack() as stack:
        cgroup.mkdir()
        stack.callback(_remove, cgroup)
        out = stack.enter_context(log.open("wb"))
        process = stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out, stderr=out)
        )
        stack.callback(process.kill)

        def systemd():
            assert process.poll() is None, log.read_text()
            with suppress(FileNotFoundError):
                return (cgroup / "init.scope/cgroup.procs").read_text().split()

        pid = min(map(int, until(systemd)))
        stack.callback(_power_off, process, pid)
        machine = Machine(pid)
        state = "systemctl is-system-running"
        until(lambda: machine.run(state, check=False).out.strip() in ("running", "degraded"))
        yield machine


def _power_off(process, pid):
    if process.poll() is None:
        os.kill(pid, signal.SIGRTMIN + 4)
        with suppress(subprocess.TimeoutExpired):
            process.wait(20)


def _remove(cgroup):
    until(lambda: "populated 0" in (cgroup / "cgroup.events").read_text())
    for folder, _, _ in os.walk(cgroup, topdown=False):
        Path(folder).rmdir()
