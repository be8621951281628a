"""Loopback servers for the proxy to reach, and real clients to send through it."""

import asyncio
import base64
import os
import socket
import ssl
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from aiohttp import web

from aidaemon.net.proxy.authority import Authority
from aidaemon.net.proxy.permit import Permit, Secret
from aidaemon.net.proxy.server import Proxy

HOLDER = "AIDAEMON_SECRET_0123abcd"
VALUE = 'sk-real/"va+lue&=1'
KEY = Secret("API_KEY", HOLDER, VALUE, ("api.test",))


@dataclass
class Seen:
    target: str
    query: dict
    headers: dict
    body: bytes
    peer: tuple


class World:
    """Every name under .test is at 127.0.0.1, unless `addresses` says otherwise."""

    def __init__(self, folder, stack: AsyncExitStack):
        self.folder, self.stack = folder, stack
        self.seen, self.looked_up, self.handlers = [], [], {}
        self.addresses = {}
        self.authority = Authority()
        self.ca_file = folder / "servers.pem"
        self.ca_file.write_bytes(self.authority.pem)

    async def resolve(self, host):
        self.looked_up.append(host)
        if host.endswith(".test") or host in self.addresses:
            return self.addresses.get(host, ["127.0.0.1"])
        raise OSError("no such name")

    def tls(self, host):
        file = self.folder / f"{host}.pem"
        file.write_bytes(self.authority.issue(host, b"password"))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(file, password="password")
        return context

    async def site(self, scheme="http", host="api.test"):
        """The URL of a new server, which repeats what it is sent."""
        runner = web.ServerRunner(
            web.Server(self._handle, handler_cancellation=True), shutdown_timeout=0.1
        )
        await runner.setup()
        self.stack.push_async_callback(runner.cleanup)
        context = self.tls(host) if scheme == "https" else None
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start()
        return f"{scheme}://{host}:{runner.addresses[0][1]}"

    async def raw(self, handler, context=None):
        """The port of a new TCP server."""

        async def serve(reader, writer):
            # The loop keeps only a weak reference to a task that waits for ever.
            self.stack.callback(asyncio.current_task().cancel)
            try:
                await handler(reader, writer)
            except (OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
                pass
            finally:
                writer.close()

        server = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=context)
        self.stack.callback(server.close)
        return server.sockets[0].getsockname()[1]

    async def job(self, *hosts, allow=("127.0.0.1",), **permit):
        proxy = Proxy(allow, self.resolve)
        permit = Permit(hosts, **{"ca_file": str(self.ca_file)} | permit)
        bundle = self.folder / "bundle.pem"
        bundle.write_bytes(await proxy.certificates(permit.ca_file))
        return Job(await self.stack.enter_async_context(proxy.open(permit)), bundle, self.stack)

    async def _handle(self, request):
        if handler := self.handlers.get(request.path):
            return await handler(request)
        body = await request.content.read()
        peer = request.transport.get_extra_info("peername")
        self.seen.append(Seen(request.raw_path, request.query, request.headers, body, peer))
        lines = [request.raw_path, *(f"{k}: {v}" for k, v in request.headers.items()), ""]
        echo = {"X-Echo": request.headers.get("Authorization", "")}
        return web.Response(body="\n".join(lines).encode() + body, headers=echo)


class Job:
    def __init__(self, passage, bundle, stack):
        self.passage, self.bundle, self.stack = passage, bundle, stack
        listener = socket.create_server(("127.0.0.1", 0))
        self.port = listener.getsockname()[1]
        passage.serve_proxy(listener)
        self.url = f"http://job:{passage.password}@127.0.0.1:{self.port}"
        token = base64.b64encode(f"job:{passage.password}".encode()).decode()
        self.credentials = f"Proxy-Authorization: Basic {token}\r\n"

    @property
    def context(self):
        context = ssl.create_default_context(cafile=self.bundle)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    async def run(self, *command):
        """All that a program prints."""
        trust = ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO")
        process = await asyncio.create_subprocess_exec(
            *command,
            env={"PATH": os.environ["PATH"], "HOME": os.environ["HOME"]}
            | dict.fromkeys(("http_proxy", "https_proxy"), self.url)
            | dict.fromkeys(trust, str(self.bundle)),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        return (await process.communicate())[0].decode(errors="replace")

    async def curl(self, *arguments):
        return await self.run("curl", "-sS", "--max-time", "60", *arguments)

    async def send(self, text):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        self.stack.callback(lambda: writer.transport.abort())
        writer.write(text.encode())
        return reader, writer

    async def connect(self, authority, then=""):
        """The proxy's answer, and the two ends of the tunnel."""
        reader, writer = await self.send(
            f"CONNECT {authority} HTTP/1.1\r\nHost: x\r\n{self.credentials}\r\n{then}"
        )
        return (await reader.readuntil(b"\r\n\r\n")).decode(), reader, writer


@asynccontextmanager
async def new_world(folder, monkeypatch, caplog):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.endswith(("_CA_BUNDLE", "_CA_CERTS")):
            monkeypatch.delenv(name)
    # The machine's roots take long to load, and vouch for none of these servers.
    (folder / "machine.pem").write_bytes(Authority().pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(folder / "machine.pem"))
    monkeypatch.setenv("SSL_CERT_DIR", str(folder / "no-roots"))
    async with AsyncExitStack() as stack:
        yield World(folder, stack)
    ours = [r for r in caplog.get_records("call") if r.name.startswith(("aidaemon", "asyncio"))]
    assert [record.getMessage() for record in ours] == []
