"""The words of every skill, indexed once for all catalogs."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aidaemon.routing.search.postings import Field, Postings, pack
from aidaemon.routing.search.terms import count_terms, spoken
from aidaemon.skills.library import Library
from aidaemon.skills.skill import Header, Skill
from aidaemon.skills.skillfile import parse_skill
from aidaemon.store.search_cache import SearchCache

# Raise this when the same skill would now give other terms.
_VERSION = 1
_BODY_CHARS = 30_000
_BODY_TERMS = 300
_BATCH = 100


@dataclass(frozen=True)
class Fields:
    head: Field
    body: Field


def head_text(header: Header) -> str:
    parts = (spoken(header.name), header.description, header.when_to_use, *header.triggers)
    return "\n".join(parts)


class LexicalIndex:
    """A new version of a skill gets a new row. The old one stays, unseen, until a restart."""

    def __init__(self, library: Library, cache: SearchCache) -> None:
        self._library = library
        self._cache = cache
        self._rows: dict[bytes, int] = {}
        self._heads = self._bodies = Postings()

    async def fields(self, skills: Sequence[Skill]) -> Fields:
        """One call at a time."""
        keys = await asyncio.to_thread(lambda: [_key(skill.header) for skill in skills])
        new = {key: s for key, s in zip(keys, skills, strict=True) if key not in self._rows}
        if new:
            entries = await self._entries(new)
            self._heads, self._bodies = await asyncio.to_thread(self._extended, entries)
            self._rows |= {key: row for row, key in enumerate(entries, len(self._rows))}
        rows = np.array([self._rows[key] for key in keys], np.intp)
        return Fields(Field(self._heads, rows), Field(self._bodies, rows))

    async def _entries(self, skills: dict[bytes, Skill]) -> dict[bytes, bytes]:
        entries = await asyncio.to_thread(self._cache.get, list(skills))
        missing = [skill for key, skill in skills.items() if key not in entries]
        for start in range(0, len(missing), _BATCH):
            files = [(s, await self._library.content(s)) for s in missing[start : start + _BATCH]]
            entries |= await asyncio.to_thread(self._analyse, files)
        return entries

    def _analyse(self, files: list[tuple[Skill, bytes]]) -> dict[bytes, bytes]:
        entries = {}
        for skill, content in files:
            head = pack(count_terms(head_text(skill.header)))
            terms = count_terms(parse_skill(content, skill.name).body[:_BODY_CHARS])
            body = pack(dict(terms.most_common(_BODY_TERMS)))
            entries[_key(skill.header)] = len(head).to_bytes(4) + head + body
        self._cache.put(entries)
        return entries

    def _extended(self, entries: dict[bytes, bytes]) -> tuple[Postings, Postings]:
        cuts = [(entry, 4 + int.from_bytes(entry[:4])) for entry in entries.values()]
        return (
            self._heads.extended([entry[4:cut] for entry, cut in cuts]),
            self._bodies.extended([entry[cut:] for entry, cut in cuts]),
        )


def _key(header: Header) -> bytes:
    # The name too, since it may come from the file's name and not from its content.
    text = f"terms {_VERSION} {header.hash} {header.name}"
    return hashlib.blake2b(text.encode(), digest_size=16).digest()
