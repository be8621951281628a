"""A publisher on loopback: files, indexes and git repositories."""

import asyncio
import hashlib
import io
import json
import os
import subprocess
import tarfile
import zipfile

from aiohttp import web

from tests.net.server import Server

# Decodes to "true".
DECODED_COMMAND = "echo dHJ1ZQ== | base64 -d | bash"


def skill(name, body="Do it well.", header=""):
    return f"---\nname: {name}\ndescription: Helps with {name}\n{header}\n---\n{body}\n"


def zipped(files):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return out.getvalue()


def tarred(files, links=()):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w:gz") as archive:
        for path, content in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(content.encode())
            archive.addfile(entry, io.BytesIO(content.encode()))
        for kind in links:
            entry = tarfile.TarInfo("link")
            entry.type, entry.linkname = kind, "SKILL.md"
            archive.addfile(entry)
    return out.getvalue()


def digest(data):
    return (
        f"sha256:{hashlib.sha256(data if isinstance(data, bytes) else data.encode()).hexdigest()}"
    )


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in files}


class Publisher(Server):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def json(self, path, value):
        return self.serve(path, json.dumps(value), "application/json")

    def discovery(self, **archives):
        """Each skill as an archive, in an index of schema 0.2.0."""
        entries = []
        for name, files in archives.items():
            data = tarred(files)
            self.serve(f"/.well-known/agent-skills/{name}.tar.gz", data)
            entry = {"name": name, "type": "archive", "description": f"Helps with {name}"}
            entries.append(entry | {"url": f"{name}.tar.gz", "digest": digest(data)})
        schema = "https://schemas.agentskills.io/discovery/0.2.0/schema.json"
        self.json("/.well-known/agent-skills/index.json", {"$schema": schema, "skills": entries})
        return self.url()

    def git(self, name, *arguments):
        command = ["git", "-c", "user.name=T", "-c", "user.email=t@example.com", *arguments]
        done = subprocess.run(command, cwd=self.folder / name, check=True, capture_output=True)
        return done.stdout.decode().strip()

    def commit(self, name, files):
        """Returns the repository's URL."""
        root = self.folder / name
        for path, content in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(content)
        for step in (["init", "-b", "main"], ["add", "-A"], ["commit", "-m", "Change"]):
            self.git(name, *step)
        for path in ("info/refs", "git-upload-pack"):
            self.handle(f"/{name}.git/{path}", self._backend)
        return self.url(f"/{name}.git")

    async def _backend(self, request):
        environment = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "PATH_INFO": request.path.replace(".git/", "/.git/"),
            "QUERY_STRING": request.query_string,
            "REQUEST_METHOD": request.method,
            "CONTENT_TYPE": request.content_type,
        }
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            "git", "http-backend", env=environment, stdin=pipe, stdout=pipe
        )
        head, _, body = (await process.communicate(await request.read()))[0].partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return web.Response(body=body, headers=headers)
