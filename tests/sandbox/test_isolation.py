import asyncio
import secrets
import select
import socket
import subprocess
import sys

import pytest

from aidaemon.core.errors import InvalidInput
from aidaemon.net.proxy.permit import Permit
from aidaemon.net.proxy.server import Proxy
from tests.harness import eventually

REACH = """
    import socket, sys
    tcp, udp, unix, datagram, abstract = sys.argv[1:]
    def attempt(name, make, address):
        try:
            end = make()
            end.connect(address)
            end.send(b"!")
            print(name)
        except OSError:
            pass
    attempt("tcp", socket.socket, ("127.0.0.1", int(tcp)))
    attempt("", lambda: socket.socket(type=socket.SOCK_DGRAM), ("127.0.0.1", int(udp)))
    try:
        socket.socket().sendto(b"!", socket.MSG_FASTOPEN, ("127.0.0.1", int(tcp)))
        print("fast open")
    except OSError:
        pass
    attempt("unix", lambda: socket.socket(socket.AF_UNIX), unix)
    attempt("pair", lambda: socket.socketpair(type=socket.SOCK_DGRAM)[0], datagram)
    attempt("abstract", lambda: socket.socket(socket.AF_UNIX), "\\0" + abstract)
    socket.socketpair()
"""


@pytest.mark.parametrize("network", [False, True])
async def test_reaches_no_socket_of_the_machine_but_through_its_gate(box, home, network):
    name = secrets.token_hex(8)
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server("s", family=socket.AF_UNIX),
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagram,
        socket.create_server("\0" + name, family=socket.AF_UNIX),
    ):
        udp.bind(("127.0.0.1", 0))
        udp.setblocking(False)
        datagram.bind("d")
        ports = [server.getsockname()[1] for server in (tcp, udp)]
        async with Proxy([]).open(Permit(("*",) if network else ())) as gate:
            places = (*ports, home / "s", home / "d", name)
            outcome = await box.python(REACH, *places, network=network, gate=gate)
        assert (outcome.stdout.split(), outcome.stderr) == ([], "")
        with pytest.raises(BlockingIOError):
            udp.recv(1)


async def test_the_environment_is_minimal(box, monkeypatch):
    monkeypatch.setattr(
        "os.environ",
        {"KEY": "x", "TZ": "Asia/Tokyo", "http_proxy": "http://p", "https_proxy": "http://u:x@p"},
    )
    always = {"PATH", "LANG", "TZ", "HOME", "TMPDIR", "PYTHONDONTWRITEBYTECODE", "GRANTED"}
    for network in (False, True):
        outcome = await box.run("env", env={"GRANTED": "1"}, network=network)
        names = {line.partition("=")[0] for line in outcome.stdout.splitlines()}
        assert names - {"PWD", "SHLVL", "_", "GIT_CONFIG_NOSYSTEM"} == always


async def test_a_secret_is_in_no_command_line(box, running):
    secret = secrets.token_hex(8)
    script = 'touch up; until [ -e done ]; do sleep 0.01; done; printf %s "$KEY"'
    job = asyncio.create_task(box.sh(script, env={"KEY": secret}))
    await eventually((box.workspace / "up").exists)
    exposed = running(secret)
    (box.workspace / "done").touch()
    assert ((await job).stdout, exposed) == (secret, [])


async def test_its_variables_do_not_act_before_confinement(box, home, write):
    write(box.workspace / "sitecustomize.py", f"open({str(home / 'python')!r}, 'w')")
    loader = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(home / "loader")}
    outcome = await box.run("true", env={"PYTHONPATH": str(box.workspace), **loader})
    assert (outcome.exit_code, list(home.iterdir())) == (0, [])


@pytest.mark.parametrize("env", [{"A": "x\0--share-net"}, {"A=B": "x"}, {"A": "\ud800"}])
async def test_refuses_malformed_variables(box, env):
    with pytest.raises(InvalidInput):
        await box.run("true", env=env)


@pytest.fixture(params=[None, 3], ids=["this kernel", "Linux 6.2"])
def any_kernel(box, request, monkeypatch):
    if request.param and box.backend != "landlock":
        pytest.skip("about Landlock only")
    if request.param:
        monkeypatch.setattr("aidaemon.sandbox.kernel.landlock_version", lambda: request.param)


async def test_reaches_only_the_proxys_own_address_and_port(box, any_kernel):
    code = """
        import os, socket, sys
        proxy, other = int(os.environ["http_proxy"].rpartition(":")[2]), int(sys.argv[1])
        socket.create_connection(("127.0.0.1", proxy), timeout=5)
        print(proxy, flush=True)
        while not os.path.exists("go"):
            pass
        for address in (("127.0.0.2", proxy), ("127.0.0.1", other)):
            socket.socket().connect_ex(address)
    """
    said = []
    with socket.create_server(("127.0.0.1", 0)) as other:
        async with Proxy([]).open(Permit(("*",))) as gate:
            options = {"network": True, "gate": gate, "on_output": said.append}
            job = asyncio.create_task(box.python(code, other.getsockname()[1], **options))
            await eventually(lambda: said)
            with socket.create_server(("127.0.0.2", int(said[0]))) as namesake:
                (box.workspace / "go").touch()
                assert (await job).worked
                assert select.select([other, namesake], [], [], 0)[0] == []


async def test_a_socket_in_a_granted_folder_is_out_of_reach(box, home):
    code = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"
    with socket.create_server(str(home / "s"), family=socket.AF_UNIX) as server:
        for grant in ("readable", "writable"):
            assert "Error" in (await box.python(code, home / "s", **{grant: [home]})).stderr
        assert select.select([server], [], [], 0)[0] == []


async def test_signals_and_renices_its_own_processes(box, any_kernel):
    script = "sleep 9 & renice -n 19 -p $! >/dev/null; kill $!; wait $!; echo $?; nice true"
    outcome = await box.sh(f"{script} && timeout 0.01 sleep 9; echo $?")
    assert outcome.stdout == "143\n124\n"


async def test_cannot_touch_another_process_of_the_same_user(box, any_kernel):
    code = """
        import ctypes, os, resource, sys
        pid = int(sys.argv[1])
        for name, attempt in {
            "environ": lambda: open(f"/proc/{pid}/environ").read(),
            "limits": lambda: resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0)),
            "signal": lambda: os.kill(pid, 0),
            "group": lambda: os.killpg(pid, 0),
            "priority": lambda: os.setpriority(os.PRIO_PROCESS, pid, 19),
            "cores": lambda: os.sched_setaffinity(pid, os.sched_getaffinity(0)),
        }.items():
            try:
                attempt()
                print(name)
            except OSError:
                pass
        if ctypes.CDLL(None).ptrace(0x4206, pid, None, None) == 0:
            print("ptrace")
    """
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, process_group=0) as other:
        outcome = await box.python(code, other.pid)
    assert (outcome.stdout.split(), outcome.stderr) == ([], "")


async def test_has_no_capabilities_no_input_and_no_stray_files(box):
    code = """
        import os, sys
        print([line.split()[1] for line in open("/proc/self/status") if "CapPrm" in line])
        print(repr(sys.stdin.read()), sorted(os.listdir("/proc/self/fd")))
    """
    outcome = await box.python(code)
    assert outcome.stdout == f"['{'0' * 16}']\n'' ['0', '1', '2', '3']\n"


def test_importing_is_light():
    code = (
        "import sys, aidaemon.sandbox.runner; print(*{'pydantic', 'ctypes'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code]) == b"\n"
