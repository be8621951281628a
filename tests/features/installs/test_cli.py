import asyncio
import ipaddress
import os
import re
import shutil
import signal
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web as http
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from typer.testing import CliRunner

from aidaemon.cli import app
from aidaemon.core.errors import AidaemonError
from aidaemon.core.people import OWNER
from aidaemon.features.library.versions import Versions
from tests.features.installs.publishing import DECODED_COMMAND, contents, skill, zipped
from tests.harness import Output, eventually

V1 = {"SKILL.md": skill("brew"), "go.sh": "echo one\n"}
V2 = V1 | {"go.sh": "echo two\n"}
# Kills the process as it is about to move the new folder into the place of the old.
KILLER = """
import os, sys
def hook(event, arguments):
    if event == "os.rename" and str(arguments[0]).endswith("/new"):
        os.kill(os.getpid(), 9)
sys.addaudithook(hook)
"""


async def skills(site, *arguments):
    """The command in a thread, where a process of its own would add only start-up time."""
    line = ["--config", str(site.config_file), "skills", *arguments]
    done = await asyncio.to_thread(CliRunner().invoke, app, line)
    if not isinstance(error := done.exception, AidaemonError | SystemExit | None):
        raise error
    return Output(done.exit_code, done.stdout, f"{done.stderr}{error or ''}")


async def test_browse_install_update_roll_back_verify_and_sync(site, web, configure):
    configure(web.commit("kit", V1))
    assert (await skills(site, "browse", "brew", "--json")).json[0]["name"] == "brew"
    await site.start()
    assert "Installed brew" in (await skills(site, "install", "brew", "--yes")).out
    assert (await site.say("$brew please"))["skills"][0]["name"] == "brew"
    web.commit("kit", V2)
    assert "+echo two" in (await skills(site, "update", "--yes")).out
    await skills(site, "rollback", "brew")
    assert contents(site.library / "brew") == V1
    (site.library / "brew/go.sh").write_text("echo ono\n")
    verified = await skills(site, "verify")
    assert (verified.code, "go.sh (changed)" in verified.out) == (1, True)

    await site.stop()
    shutil.copy(site.library / "skills.lock.json", "copied.json")
    shutil.rmtree(site.state)
    unasked = await skills(site, "sync", "copied.json")
    assert (unasked.code, "Add --yes" in unasked.out, site.library.exists()) == (1, True, False)
    synced = await skills(site, "sync", "copied.json", "--yes", "--json")
    assert (synced.code, synced.json[0]["status"], "Hash: " in synced.err) == (0, "installed", True)
    assert contents(site.library / "brew") == V1


async def test_yes_does_not_override_a_block(site, home):
    (home / "brew.md").write_text(skill("brew", DECODED_COMMAND))
    refused = await skills(site, "add", "brew.md", "--yes")
    assert (refused.code, "BLOCK SKILL.md:6" in refused.out) == (1, True)
    override = re.search(r"--override \w+", refused.err)[0].split()
    assert (await skills(site, "add", "brew.md", "--yes", *override)).code == 0


async def test_a_terminal_offers_a_choice_and_then_the_full_review(site, web, configure):
    files = {"a/SKILL.md": skill("bake"), "b/SKILL.md": skill("devops"), "b/go.sh": "echo one\n"}
    url, pipe = web.serve("/kit.zip", zipped(files)), asyncio.subprocess.PIPE
    keyboard, terminal = os.openpty()
    with os.fdopen(keyboard, "wb", buffering=0) as keys, os.fdopen(terminal) as stdin:
        keys.write(b"devops\ny\n")
        command = ("skills", "add", url, "--full", "--shadow")
        out, _ = await (await site.exec(*command, stdin=stdin, stdout=pipe)).communicate()
    assert re.search(
        r"(?s)Helps with bake.*go.sh <==\n```\necho one.*Installed devops", out.decode()
    )


@pytest.mark.parametrize("with_daemon", [False, True])
async def test_a_long_download_shows_progress(site, web, configure, with_daemon):
    go_on, data = asyncio.Event(), zipped(V1)

    async def slow(request):
        response = http.StreamResponse(headers={"Content-Length": str(len(data))})
        await response.prepare(request)
        await response.write(data[:10])
        await go_on.wait()
        await response.write(data[10:])
        return response

    if with_daemon:
        await site.start()
    pipe = asyncio.subprocess.PIPE
    url = web.handle("/brew.zip", slow)
    process = await site.exec("skills", "add", url, "--yes", stdout=pipe, stderr=pipe)
    assert f"Downloading from {web.host}" in (await process.stderr.readline()).decode()
    go_on.set()
    assert b"Installed brew" in (await process.communicate())[0]


async def test_ctrl_c_stops_the_daemons_download(site, web, configure):
    dropped = asyncio.Event()

    async def endless(request):
        response = http.StreamResponse()
        try:
            await response.prepare(request)
            while True:
                await response.write(b"x")
                await asyncio.sleep(0.01)
        finally:
            dropped.set()

    await site.start()
    url = web.handle("/brew.zip", endless)
    process = await site.exec("skills", "add", url, "--yes", stderr=asyncio.subprocess.PIPE)
    await eventually(lambda: web.requests)
    process.send_signal(signal.SIGINT)
    await process.communicate()
    await dropped.wait()
    assert (process.returncode, (site.library / "brew").exists()) == (130, False)


@pytest.mark.slow
async def test_a_kill_in_mid_install_leaves_a_whole_skill(site, web, start, home, monkeypatch):
    await (await start()).do("add", web.serve("/brew.zip", zipped(V1)))
    web.serve("/brew.zip", zipped(V2))
    (home / "sitecustomize.py").write_text(KILLER)
    monkeypatch.setenv("PYTHONPATH", str(home), prepend=os.pathsep)
    site.forks = False
    assert (await site.cli("skills", "update", "brew", "--yes")).code == -9
    owner = await start()
    assert (await owner.standings(), contents(site.library / "brew")) == ({"brew": "ok"}, V2)
    await owner.app.operations.offered(Versions).rollback(OWNER, "brew")
    assert (await owner.standings(), contents(site.library / "brew")) == ({"brew": "ok"}, V1)


def certificate(file):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), timedelta(days=1)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed = builder.add_extension(loopback, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    file.write_bytes(signed.public_bytes(pem) + private)
    return str(file)


async def test_https_is_not_downgraded_by_a_redirect(site, web, configure, home, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", file := certificate(home / "test.pem"))
    site.forks = False
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    plain = web.serve("/brew.md", skill("brew"))

    async def redirect(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(f"HTTP/1.1 302 Found\r\nLocation: {plain}\r\n\r\n".encode())
        writer.close()

    async with await asyncio.start_server(redirect, "127.0.0.1", 0, ssl=context) as server:
        secure = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        configure(secure, web.url())
        refused = await site.cli("skills", "add", f"{secure}/brew.md", "--yes")
    assert "from https to http" in refused.err
    assert web.requests == []
