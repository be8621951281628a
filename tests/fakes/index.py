"""A package index for pip and a registry for npm, on loopback."""

import io
import json
import tarfile
import zipfile

from aiohttp import web

_BACKEND = """
import os, shutil
def build_wheel(folder, config_settings=None, metadata_directory=None):
    {code}
    shutil.copy("{name}", folder)
    return "{name}"
"""


def _zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return buffer.getvalue()


def _wheel(name, version, files, requires=(), entry=""):
    info = f"{name}-{version}.dist-info"
    header = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    files = files | {
        f"{info}/METADATA": "\n".join([*header, *(f"Requires-Dist: {r}" for r in requires)]),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any",
        f"{info}/entry_points.txt": f"[console_scripts]\n{entry}",
        f"{info}/RECORD": "",
    }
    return f"{name}-{version}-py3-none-any.whl", _zipped(files)


class FakeIndex:
    def __init__(self):
        self.url = ""
        self.files = {}
        self.node = {}
        # The Authorization headers that it takes. With none, it is open.
        self.credentials = set()
        self.before_download = None
        self.downloads = []
        self.app = web.Application(middlewares=[self._check])
        self.app.router.add_get("/simple/{name}/", self._links)
        self.app.router.add_get("/files/{name}", self._file)
        self.app.router.add_get("/npm/{name}", self._versions)

    def wheel(self, name, code="", version="1.0", **more):
        file, data = _wheel(name, version, {f"{name}.py": code} | more.pop("files", {}), **more)
        self.files[file] = data

    def source(self, name, while_building):
        file, data = _wheel(name, "1.0", {f"{name}.py": ""})
        system = '[build-system]\nrequires = []\nbuild-backend = "make"\nbackend-path = ["."]'
        backend = _BACKEND.format(code=while_building, name=file)
        inside = {"pyproject.toml": system, "make.py": backend, file: data}
        self.files[f"{name}-1.0.zip"] = _zipped({f"{name}-1.0/{p}": c for p, c in inside.items()})

    def node_package(self, name, code, **fields):
        self.node[name] = manifest = {"name": name, "version": "1.0.0", **fields}
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
            for path, text in {"package.json": json.dumps(manifest), "index.js": code}.items():
                info = tarfile.TarInfo(f"package/{path}")
                info.size = len(text.encode())
                archive.addfile(info, io.BytesIO(text.encode()))
        self.files[f"{name}.tgz"] = buffer.getvalue()

    @web.middleware
    async def _check(self, request, handler):
        if self.credentials and request.headers.get("Authorization") not in self.credentials:
            raise web.HTTPUnauthorized
        return await handler(request)

    async def _links(self, request):
        own = (file for file in self.files if file.startswith(f"{request.match_info['name']}-"))
        links = "".join(f'<a href="/files/{file}">{file}</a>' for file in own)
        return web.Response(text=links, content_type="text/html")

    async def _file(self, request):
        self.downloads.append(request.match_info["name"])
        if self.before_download:
            await self.before_download()
        return web.Response(body=self.files[request.match_info["name"]])

    async def _versions(self, request):
        if not (manifest := self.node.get(name := request.match_info["name"])):
            raise web.HTTPNotFound
        version = manifest | {"dist": {"tarball": f"{self.url}/files/{name}.tgz"}}
        body = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
        return web.json_response(body)
