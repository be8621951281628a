"""Reads the text of a skill: as it is stored, and as it stands in a prompt."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from aidaemon.config.schema import Settings
from aidaemon.core.recent import Recent
from aidaemon.skills.arguments import filled
from aidaemon.skills.bundle import bundled_files, with_directories
from aidaemon.skills.header import BrokenSkill
from aidaemon.skills.reader import read_bytes
from aidaemon.skills.skill import Skill
from aidaemon.skills.skillfile import body_of
from aidaemon.store import skills as store
from aidaemon.store.database import Database

_BODIES_KEPT = 32


class SkillTexts:
    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        self._settings = settings
        self._bodies: Recent[str, str] = Recent(_BODIES_KEPT)

    async def content(self, skill: Skill) -> bytes:
        """The file at the version that the catalog describes, whatever has happened to it since."""
        return skill.draft or await self._db.read(store.content_of, skill.key, skill.header.hash)

    async def contents(self, skills: Sequence[Skill]) -> list[bytes]:
        stored = await self._db.read(store.contents_of, [(s.key, s.header.hash) for s in skills])
        return [skill.draft or content for skill, content in zip(skills, stored, strict=True)]

    async def on_disk(self, skill: Skill) -> bytes:
        """Also of a broken or shadowed file, which has no version. Empty if it can't be read."""
        if skill.revision:
            return await self.content(skill)
        with suppress(OSError, BrokenSkill):
            return await asyncio.to_thread(read_bytes, skill.file) if skill.header.hash else b""
        return b""

    async def body(self, skill: Skill) -> str:
        if (body := self._bodies.get(skill.header.hash)) is None:
            body = await asyncio.to_thread(body_of, await self.content(skill))
            self._bodies.put(skill.header.hash, body)
        return body

    async def files(self, skill: Skill) -> list[str]:
        """Those that the model may know of."""
        if skill.folder is None:
            return []
        with_code = self._settings.scripts_in(skill.project) != "off"
        return await asyncio.to_thread(bundled_files, skill, with_code=with_code)

    async def expanded(self, skill: Skill, given: str | None = None) -> str:
        """Its body, with its folders and the arguments `given` in place of their tokens."""
        body = await self.body(skill)
        return await asyncio.to_thread(lambda: filled(skill, with_directories(skill, body), given))

    async def instructions(self, skill: Skill, given: str | None = None) -> str:
        """As they stand in a prompt."""
        body, files = await self.expanded(skill, given), await self.files(skill)
        if not files:
            return body
        return f"{body.rstrip()}\n\nIts files, for read_execute_skill_file: {', '.join(files)}"
