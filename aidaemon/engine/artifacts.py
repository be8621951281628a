"""Copies of the files made for a user, kept for a while behind signed links."""

import hmac
import os
import shutil
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from aidaemon.config.schema import ArtifactSettings
from aidaemon.core import trees
from aidaemon.core.clock import DAY, Clock
from aidaemon.core.errors import NotFound
from aidaemon.core.folder import Folder
from aidaemon.core.secrets import is_same
from aidaemon.core.trace import Artifact
from aidaemon.engine.site import Site
from aidaemon.store.workspaces import free_names, media_type

FOLDER = "artifacts"
ROUTE = "/assets/tools"
MAX_BYTES = 50_000_000

_ORIGINALS = "originals"


class Artifacts:
    def __init__(
        self,
        state_dir: Path,
        settings: ArtifactSettings,
        clock: Clock,
        sure_clock: Clock,
        site: Site,
    ) -> None:
        self._root = state_dir / FOLDER
        self._settings = settings
        self._clock = clock
        self._sure_clock = sure_clock
        self._base_url = site.url
        self._key = hmac.digest(site.token.encode(), b"artifact links", "sha256")
        self._unpruned_bytes = 0
        self._pruning = threading.Lock()

    def keep(self, tool_id: str, workspace: Folder, paths: Sequence[str]) -> tuple[Artifact, ...]:
        place = f"{tool_id}/{uuid.uuid4()}"
        kept = []
        with self._new(place) as folder:
            for path in paths:
                data = workspace.read(path, MAX_BYTES)
                name = next(name for name in free_names(path) if not (folder.root / name).exists())
                folder.write(name, data)
                url, file = self.link(f"{place}/{name}"), str(folder.root / name)
                kept.append(Artifact(name, url, media_type(name), len(data), file))
        return tuple(kept)

    def set_aside(self, tool_id: str, data: bytes) -> Path:
        """A copy that is for no user, and is deleted as the others are."""
        with self._new(f"{tool_id}/{uuid.uuid4()}") as folder:
            folder.write("copy", data)
        return folder.root / "copy"

    def keep_original(self, digest: str, data: bytes) -> None:
        """An attachment as it came. It is deleted as the others are."""
        with self._new(f"{_ORIGINALS}/{digest}") as folder:
            folder.write("copy", data)

    def original(self, digest: str) -> bytes:
        return self.find(f"{_ORIGINALS}/{digest}/copy").read_bytes()

    @contextmanager
    def _new(self, place: str) -> Iterator[Folder]:
        # Copies can come much faster than the timer that prunes them.
        if self._unpruned_bytes > self._settings.max_total_mb * 1e6 / 10:
            self._unpruned_bytes = 0
            self.prune()
        try:
            yield Folder(self._root / place, "the artifacts")
        except BaseException:
            trees.remove(self._root / place)
            raise
        self._unpruned_bytes += trees.size(self._root / place)

    def link(self, path: str) -> str:
        expires = str(int(self._clock() + self._settings.link_hours * 3600))
        query = f"expires={expires}&signature={self._signature(path, expires)}"
        return f"{self._base_url}{ROUTE}/{quote(path)}?{query}"

    def link_is_good(self, path: str, expires: str, signature: str) -> bool:
        return is_same(signature, self._signature(path, expires)) and int(expires) > self._clock()

    def find(self, path: str) -> Path:
        file = self._root / Folder(self._root, "the artifacts").inside(path)
        # Path.is_file raises on a name that is too long.
        if not os.path.isfile(file):  # noqa: PTH113
            raise NotFound("There is no such file. Files are deleted after artifacts.keep_days.")
        return file

    def prune(self) -> None:
        """Delete what is too old, and then the oldest while there is too much."""
        oldest = self._sure_clock() - self._settings.keep_days * DAY
        room = self._settings.max_total_mb * 1e6
        with self._pruning:
            runs = [(run.stat().st_mtime, run) for run in self._root.glob("*/*") if run.is_dir()]
            for made_at, run in sorted(runs, reverse=True):
                room -= sum(file.stat().st_size for file in run.iterdir())
                if made_at < oldest or room < 0:
                    shutil.rmtree(run)

    def _signature(self, path: str, expires: str) -> str:
        return hmac.new(self._key, ascii((path, expires)).encode(), "sha256").hexdigest()[:32]
