"""The only server that tests of fetching talk to, and documents for it to serve."""

import io

from aiohttp import web
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject


class Server:
    def __init__(self):
        self.requests = []
        self._handlers = {}

    async def __aenter__(self):
        server = web.Server(self._handle, handler_cancellation=True)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.port = self._runner.addresses[0][1]
        self.host = f"127.0.0.1:{self.port}"
        return self

    async def __aexit__(self, *error):
        await self._runner.cleanup()

    @property
    def paths(self):
        return [request.path for request in self.requests]

    def url(self, path="/", host="127.0.0.1"):
        return f"http://{host}:{self.port}{path}"

    def handle(self, path, handler):
        self._handlers[path] = handler
        return self.url(path)

    def serve(self, path, body="", kind="text/html", headers=None, **more):
        async def handler(request):
            data = body.encode() if isinstance(body, str) else body
            return web.Response(body=data, headers={"Content-Type": kind} | (headers or {}), **more)

        return self.handle(path, handler)

    def redirect(self, path, location):
        return self.serve(path, status=302, headers={"Location": location})

    async def _handle(self, request):
        self.requests.append(request)
        handler = self._handlers.get(request.path)
        return await handler(request) if handler else web.Response(status=404)


def pdf(*pages, password=None):
    def names(**entries):
        return DictionaryObject(
            {
                NameObject(f"/{key}"): NameObject(value) if isinstance(value, str) else value
                for key, value in entries.items()
            }
        )

    writer = PdfWriter()
    font = names(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica")
    for text in pages:
        page, content = writer.add_blank_page(200, 200), StreamObject()
        content.set_data(f"BT /F1 12 Tf 10 100 Td ({text}) Tj ET".encode())
        page.update(names(Resources=names(Font=names(F1=font))))
        page.replace_contents(content)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(file := io.BytesIO())
    return file.getvalue()
