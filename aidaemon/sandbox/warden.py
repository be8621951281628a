"""A small process that starts one job, holds it to its limits and leaves nothing of it behind.

The plan comes on stdin, and the end of stdin means stop, so a killed daemon stops its jobs too.
Every import here is paid for at each start.
"""

# pathlib and contextlib are too slow to import.
# ruff: noqa: PTH102, PTH123, PTH211, SIM105

import _socket
import marshal
import os
import resource
import select
import struct
import sys
import time

from aidaemon.core import trees
from aidaemon.sandbox import census, kernel
from aidaemon.sandbox.plan import GO, LEFT_BEHIND, LIST_PORTS, JobPlan

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal  # The same, without 7 ms of enums.

TICK_SECS, BACKGROUND_TICK_SECS = 0.025, 0.1
KILL_SECS = 5
THREADS_PER_PROCESS = 32
KILLED = 128 + signal.SIGKILL
NAMES_PORT = 53
MAX_PORTS = 64


def main() -> None:
    report, courier = map(int, sys.argv[-2:])
    for descriptor in (report, courier):
        os.set_inheritable(descriptor, False)
    plan = JobPlan(**marshal.load(sys.stdin.buffer))
    alarm = _wake_on_signals()
    family = census.Census()
    os.mkdir(plan.scratch, 0o700)
    try:
        for folder in plan.folders:
            os.mkdir(folder)
        for link, target in plan.links.items():
            os.symlink(target, link)
        for path, data in plan.files.items():
            with open(path, "wb") as file:
                file.write(data)
        if plan.bubblewrap and plan.ports is not None:
            plan.bubblewrap[1].extend(_open_gate(plan.ports, courier, plan.porter))
        child, listener = _start(plan)
        try:
            code, limit = _watch(plan, child, family, alarm, listener)
        finally:
            _kill(child, family)
    finally:
        trees.remove(plan.scratch)
    os.write(report, limit.encode())
    os._exit(code)


def _wake_on_signals() -> int:
    alarm, bell = os.pipe()
    os.set_blocking(bell, False)
    signal.set_wakeup_fd(bell, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    return alarm


def _open_gate(ports: list[int], courier: int, porter: bool) -> list[str]:
    """Returns the options that hold bubblewrap back until the daemon's sockets are in place."""
    (info, informer), (hold, release) = os.pipe(), os.pipe()
    if os.fork() == 0:
        try:
            os.close(informer)
            if line := _open_in_job(info, ports, courier, porter):
                _be_porter(line, release)
        except OSError as error:
            if ports or porter:
                os.write(2, os.fsencode(f"The sandbox could not be given a network: {error}\n"))
        finally:
            os._exit(0)
    os.close(release)
    for descriptor in (informer, hold):
        os.set_inheritable(descriptor, True)
    return ["--info-fd", str(informer), "--block-fd", str(hold)]


def _open_in_job(info: int, ports: list[int], courier: int, porter: bool) -> _socket.socket | None:
    """From outside, since inside bubblewrap nothing has the right to ports below 1024.

    For a porter, gives its line to the daemon.
    """
    # bubblewrap writes `"child-pid": N` to `info`, among other JSON.
    text = b""
    while b"}" not in text and (more := os.read(info, 4096)):
        text += more
    if not text:
        return None
    pid = int(text.partition(b'"child-pid":')[2].split(b",")[0].strip(b" \n}"))
    kernel.enter_network_of(pid)
    # The namespace has only a loopback, so "every address" is no more than that.
    opened = [_socket.socket(_socket.AF_INET, _socket.SOCK_DGRAM)]
    opened[0].bind(("", NAMES_PORT))
    for port in ports:
        opened.append(_socket.socket())
        opened[-1].bind(("", port))
        opened[-1].listen(128)
    line = _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_SEQPACKET) if porter else ()
    _send(_socket.socket(fileno=courier), b"", [*opened, *line[1:]])
    return line[0] if line else None


def _be_porter(line: _socket.socket, release: int) -> None:
    """Answers the daemon, until that hangs up or the job ends. The job can't see this process."""
    os.closerange(0, 3)
    while request := line.recv(1):
        data, made = b"", []
        try:
            if request[0] == GO:
                os.write(release, b"!")
            elif request[0] == LIST_PORTS:
                ports = sorted(census.listening())[:MAX_PORTS]
                data = struct.pack(f"{len(ports)}H", *ports)
            else:
                made = [_socket.socket(request[0])]
        except OSError:
            pass  # The answer is empty.
        _send(line, data, made)


def _send(line: _socket.socket, data: bytes, sockets: list[_socket.socket]) -> None:
    """They are handed over, and so closed here."""
    descriptors = struct.pack(f"{len(sockets)}i", *(one.fileno() for one in sockets))
    line.sendmsg([b"!" + data], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)])
    for one in sockets:
        one.close()


def _start(plan: JobPlan) -> tuple[int, int | None]:
    """The child, and under Landlock the descriptor on which its held calls arrive."""
    if sys.platform == "linux":
        kernel.adopt_orphans()
    gate, opener = _socket.socketpair()
    child = os.fork()
    if child == 0:
        try:
            opener.close()
            if gate.recv(1):
                _become(plan, gate)
        except OSError as error:
            os.write(2, os.fsencode(f"Cannot start {plan.argv[0]}: {error}\n"))
            os._exit(127 if isinstance(error, FileNotFoundError) else 126)
        finally:
            os._exit(126)
    # RLIMIT_NPROC spares root and counts a user's other processes; tracing does neither.
    # It would break sudo and debuggers, so jobs on the host go without.
    if plan.bubblewrap or plan.landlock:
        try:
            kernel.trace(child)
        except OSError:
            pass  # Where it is forbidden, processes are still counted at each tick.
    gate.close()
    opener.send(b"!")
    if not plan.landlock:
        return child, None
    # What it does for the job, it does with no more rights than the job has.
    kernel.drop_privileges()
    sent = opener.recvmsg(1, _socket.CMSG_LEN(4))[1]
    return child, int.from_bytes(sent[0][2], sys.byteorder) if sent else None


def _become(plan: JobPlan, gate: _socket.socket) -> None:
    os.setsid()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.chdir(plan.cwd)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        # If the machine runs out of memory, the job goes before the daemon does.
        os.write(os.open("/proc/self/oom_score_adj", os.O_WRONLY), b"1000")
        # Where the kernel shares the cores among sessions, only a session's own niceness counts.
        if niceness := os.getpriority(os.PRIO_PROCESS, 0):
            os.write(os.open("/proc/self/autogroup", os.O_WRONLY), b"%d" % niceness)
    except OSError:
        pass
    if plan.bubblewrap and os.getuid() == 0:
        try:
            kernel.protect_devices()
        except OSError:
            pass  # Not the machine's real root.
    if plan.held_links:
        kernel.hold_links(plan.held_links)
    if plan.bubblewrap:
        # The options hold the job's variables, so they go in a file and not in argv.
        program, options = plan.bubblewrap
        packed = _memory_file(b"".join(os.fsencode(option) + b"\0" for option in options))
        calls = ["--seccomp", _memory_file(plan.seccomp)] if plan.seccomp else []
        # The shell gives a missing program its usual exit code.
        command = ["/bin/sh", "-c", 'exec "$@"', "sandbox", *plan.argv]
        _limit_files(plan)
        os.execve(program, [program, "--args", packed, *calls, "--", *command], {})
    if plan.landlock:
        version, paths = plan.landlock
        kernel.drop_privileges()
        kernel.landlock(version, {**paths, f"/proc/{os.getpid()}": False})
        listener = kernel.filter_calls(plan.seccomp).to_bytes(4, sys.byteorder)
        gate.sendmsg([b"!"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, listener)])
    _limit_files(plan)
    os.execvpe(plan.argv[0], plan.argv, plan.env)


def _limit_files(plan: JobPlan) -> None:
    for kind, most in ((resource.RLIMIT_FSIZE, plan.file_bytes), (resource.RLIMIT_CORE, 0)):
        ceiling = resource.getrlimit(kind)[1]
        limit = most if ceiling == resource.RLIM_INFINITY else min(most, ceiling)
        resource.setrlimit(kind, (limit, limit))


def _memory_file(data: bytes) -> str:
    handle = os.memfd_create("sandbox", 0)
    os.pwrite(handle, data, 0)
    return str(handle)


def _watch(
    plan: JobPlan, child: int, family: census.Census, alarm: int, listener: int | None
) -> tuple[int, str]:
    """The job's exit code, and the limit that ended it, if one did."""
    tick = BACKGROUND_TICK_SECS if plan.background else TICK_SECS
    due = time.monotonic() + tick
    meter, events = census.DiskMeter(plan, tick), select.poll()
    for descriptor in (0, alarm) if listener is None else (0, alarm, listener):
        events.register(descriptor, select.POLLIN)
    while True:
        ready = dict(events.poll(1000 * meter.pause()))
        if 0 in ready or (alarm in ready and signal.SIGTERM in os.read(alarm, 4096)):
            return KILLED, ""
        if listener is not None and ready.get(listener, 0) & select.POLLIN:
            from aidaemon.sandbox import deputy

            deputy.answer(listener, plan, family)
        waiting, changes = {}, _changes() or []
        for pid, status in changes:
            if os.WIFSTOPPED(status):
                if os.WSTOPSIG(status) == signal.SIGXFSZ:
                    return KILLED, plan.file_limit
                waiting[pid] = status
            elif pid == child:
                code = os.waitstatus_to_exitcode(status)
                return (128 - code if code < 0 else code), _left(plan, child, family, changes)
        if limit := meter.exceeded():
            return KILLED, limit
        if time.monotonic() >= due:
            meter.pids = family.members()
            if limit := _exceeded(plan, meter.pids):
                return KILLED, limit
            due = time.monotonic() + tick
        if any(map(kernel.is_fork, waiting.values())) and len(family.members()) > plan.processes:
            return KILLED, "processes"
        for pid, status in waiting.items():
            kernel.resume(pid, status)


def _left(plan: JobPlan, child: int, family: census.Census, changes: list[tuple[int, int]]) -> str:
    """Under bubblewrap they die with it, so some may be among the changes that told of its end."""
    killed = {pid for pid, status in changes if status == signal.SIGKILL}
    ours = 1 + plan.porter if plan.bubblewrap else 0
    return LEFT_BEHIND if len((family.members() | killed) - {child}) > ours else ""


def _exceeded(plan: JobPlan, pids: set[int]) -> str:
    if len(pids) > plan.processes:
        return "processes"
    if sum(map(census.threads, pids)) > plan.processes * THREADS_PER_PROCESS:
        return "threads"
    # The second is exact but slow, so it is taken only if the first is over the limit.
    measures = (census.memory, census.memory_share)
    return "memory" if all(sum(map(m, pids)) > plan.memory_bytes for m in measures) else ""


def _changes() -> list[tuple[int, int]] | None:
    """The tasks that have ended or stopped; None once there are no children at all."""
    changes = []
    try:
        while (change := os.waitpid(-1, os.WNOHANG))[0]:
            changes.append(change)
    except ChildProcessError:
        return changes or None
    return changes


def _kill(group: int, family: census.Census) -> None:
    """Orphans become our children, so having none left proves that the job is gone."""
    deadline = time.monotonic() + KILL_SECS
    _end(-group)
    while _changes() is not None and time.monotonic() < deadline:
        for pid in family.members():
            _end(pid)
        time.sleep(0.0005)


def _end(pid: int) -> None:
    try:
        os.kill(pid, signal.SIGKILL)
    except (ProcessLookupError, PermissionError):
        pass
