"""The library as another agent may read it. Nothing here runs, learns or asks a chat model."""

import asyncio
import os
from dataclasses import dataclass
from pathlib import Path

from aidaemon.config.load import Config
from aidaemon.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from aidaemon.core.people import Actor
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import did_you_mean, one_line, page, well_formed
from aidaemon.engine.skills import SKILLS_ARE_OFF
from aidaemon.features.scripts import SkillFiles
from aidaemon.llm.encoders import FEW_SKILLS
from aidaemon.routing.search.engine import Search
from aidaemon.skills import bundle
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.library import Library
from aidaemon.skills.skill import Skill, slugify

_DESCRIPTION_CHARS = 300
_PAGE_CHARS = 40_000


@dataclass(frozen=True)
class Shelf:
    config: Config
    library: Library
    finder: Search
    redactor: Redactor

    async def search(self, actor: Actor, query: str, limit: int) -> str:
        catalog = await self._catalog(actor)
        if not query.strip():
            raise InvalidInput("The query is empty. Say what the task is.")
        results = await self.finder.find(query, catalog, actor.scope, limit)
        # Among many skills, search tells only whether any is near, and not which.
        is_many = len(catalog.automatic) > FEW_SKILLS
        hits = results.ranking if is_many and results.candidates else results.candidates
        # A hit's reason stays here, since it may quote one of the owner's past requests.
        near = {hit.skill.header.slug: self._line(hit.skill) for hit in hits[:limit]}
        lines = [*near.values()] or ["No skill matches. Try other words."]
        # Search is strict with a few skills, since the daemon's own model sees them all listed.
        ranked = (hit.skill.header.slug for hit in results.ranking)
        others = [name for name in ranked if name not in near][: limit - len(near)]
        if others and not (is_many or results.small_talk):
            lines.append(f"Unlikely to fit: {', '.join(others)}")
        return "\n".join(lines)

    async def load(self, actor: Actor, name: str, offset: int = 0) -> str:
        skill = await self._skill(actor, name)
        text = (await self.library.expanded(skill)).strip()
        if files := await self.library.files(skill):
            virtual = str(bundle.virtual_directory(skill))
            called = f" (below: {virtual})" if virtual in text else ""
            text = f"Folder: {skill.folder}{called}\nFiles: {', '.join(files)}\n\n{text}"
        return await asyncio.to_thread(self._page, text, offset)

    async def read(self, actor: Actor, name: str, path: str, offset: int = 0) -> str:
        skill = await self._skill(actor, name)
        return await asyncio.to_thread(lambda: self._page(self._file(skill, path), offset))

    async def _catalog(self, actor: Actor) -> Catalog:
        actor.require_owner("serve the library")
        if not self.library.enabled:
            raise Conflict(SKILLS_ARE_OFF)
        return await self.library.seen_by(actor)

    async def _skill(self, actor: Actor, name: str) -> Skill:
        catalog = await self._catalog(actor)
        if (skill := catalog.find_enabled(name)) is None:
            name = one_line(name, 80)
            offered = (skill.header.slug for skill in catalog.automatic)
            hint = await asyncio.to_thread(did_you_mean, slugify(name), offered)
            raise NotFound(f'No usable skill is called "{name}".{hint or " Search for one."}')
        if skill.header.manual:
            raise Forbidden(f"{skill.header.slug} is not for a model to load.")
        return skill

    def _line(self, skill: Skill) -> str:
        description = one_line(self.redactor.known(skill.description), _DESCRIPTION_CHARS)
        return f"{skill.header.slug}: {description}"

    def _file(self, skill: Skill, path: str) -> str:
        # The daemon's own model may also read the plugin around a skill.
        folder, inside = bundle.locate(skill, path)
        own = bundle.folder_of(skill)
        within = own.inside(str(folder.root / inside))
        root = Path(os.path.realpath(own.root))
        # A skill's folder may be a link to one that also holds these.
        private = (p.resolve() for p in (self.config.path, self.config.state_dir) if p)
        is_ours = any((root / within).is_relative_to(p) for p in private if p.is_relative_to(root))
        if is_ours or any(part.startswith(".") for part in within.parts):
            raise Forbidden(f"{within} may hold secrets, so it is not shown.")
        return SkillFiles(self.config).read(skill, str(within))

    def _page(self, text: str, offset: int) -> str:
        text = well_formed(self.redactor.known(text))
        if offset and offset >= len(text):
            raise InvalidInput(f"It has only {len(text):,} characters. Give a lower offset.")
        return page(text, offset, _PAGE_CHARS)
