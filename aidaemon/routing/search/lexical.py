"""The words of every skill, indexed once for all catalogs."""

import asyncio
import struct
from collections.abc import AsyncIterator, Iterator, Sequence
from itertools import accumulate, count, islice, pairwise
from typing import NamedTuple

import numpy as np

from aidaemon.routing.search.phrases import Phrases, in_order
from aidaemon.routing.search.postings import Field, Postings, hashes_of, packed
from aidaemon.routing.search.terms import all_words, spoken, stem
from aidaemon.routing.search.vocabulary import Vocabulary
from aidaemon.skills.library import Library
from aidaemon.skills.skill import Skill
from aidaemon.skills.skillfile import body_of
from aidaemon.store.search_cache import SearchCache, key_of

# Raise this when the same skill would now give other terms.
_VERSION = "3"
_BODY_CHARS = 30_000
_READ_AT_ONCE, _LOADED_AT_ONCE = 200, 2500
# A message waits for the bodies of up to so many new skills.
_FEW = 1000
_NO_BODY = b"head of "
# A cached entry is the size of each field's part, and then the parts.
_SIZES = struct.Struct("<5I")

Keyed = dict[bytes, Skill]


class Fields(NamedTuple):
    name: Field
    # The name, description, when_to_use and triggers.
    head: Field
    body: Field
    # Every word of the head, and the meaningful ones of the body.
    head_phrases: Phrases
    body_phrases: Phrases


class LexicalIndex:
    """A new version of a skill gets a new row. The old one stays, unseen, until a restart."""

    def __init__(self, library: Library, cache: SearchCache) -> None:
        self._library = library
        self._cache = cache
        self._rows: dict[bytes, int] = {}
        self._postings = [Postings()] * 3
        self._heads: list[bytes] = []
        self._bodies: list[bytes] = []

    async def fields(self, skills: Sequence[Skill], hurried: bool) -> tuple[Fields, Keyed]:
        """If `hurried` and many are new, those go without their bodies, and are returned too.

        One call of this or `add` at a time.
        """
        keys, new = await asyncio.to_thread(self._keys, skills)
        for some in _batches(new, _LOADED_AT_ONCE):
            await self.add(await asyncio.to_thread(self._cache.get, list(some)))
        new = {key: skill for key, skill in new.items() if key not in self._rows}
        # Nothing would tell a caller to wait for a project's own.
        later = {key: skill for key, skill in new.items() if not skill.project}
        if not hurried or len(later) <= _FEW:
            later = {}
        async for entries in self.entries({k: s for k, s in new.items() if k not in later}):
            await self.add(entries)
        words = Vocabulary()
        for some in _batches(later, _LOADED_AT_ONCE):
            await self.add(await asyncio.to_thread(self._without_bodies, some, words))
        if later:
            keys = [_NO_BODY + key if key in later else key for key in keys]
        return await asyncio.to_thread(self._fields, keys), later

    async def entries(self, skills: Keyed) -> AsyncIterator[dict[bytes, bytes]]:
        words = Vocabulary()
        for some in _batches(skills, _READ_AT_ONCE):
            contents = await self._library.contents(batch := list(some.values()))
            yield await asyncio.to_thread(self._analyse, batch, contents, words)

    async def add(self, entries: dict[bytes, bytes]) -> None:
        if new := {key: entry for key, entry in entries.items() if key not in self._rows}:
            extended = await asyncio.to_thread(self._extended, list(new.values()))
            self._postings, heads, bodies = extended
            self._heads += heads
            self._bodies += bodies
            self._rows.update(zip(new, count(len(self._rows))))

    def _keys(self, skills: Sequence[Skill]) -> tuple[list[bytes], Keyed]:
        """Those of all, and the skills that have no row yet."""
        keys = [skill.derived(_key) for skill in skills]
        return keys, {key: s for key, s in zip(keys, skills, strict=True) if key not in self._rows}

    def _fields(self, keys: list[bytes]) -> Fields:
        rows = np.fromiter(map(self._rows.__getitem__, keys), np.intp)
        name, head, body = (Field(postings, rows) for postings in self._postings)
        return Fields(name, head, body, Phrases(self._heads, rows), Phrases(self._bodies, rows))

    def _analyse(
        self, skills: list[Skill], contents: list[bytes], words: Vocabulary
    ) -> dict[bytes, bytes]:
        files = zip(skills, map(body_of, contents), strict=True)
        entries = {_key(skill): _entry(skill, body, words) for skill, body in files}
        self._cache.put(entries)
        return entries

    def _without_bodies(self, skills: Keyed, words: Vocabulary) -> dict[bytes, bytes]:
        keyed = ((_NO_BODY + key, skill) for key, skill in skills.items())
        return {key: _brief_entry(skill, words) for key, skill in keyed if key not in self._rows}

    def _extended(self, entries: list[bytes]) -> tuple[list[Postings], list[bytes], list[bytes]]:
        """The postings with these added, and their own heads and bodies in order."""
        *by_field, heads, bodies = zip(*map(_parts, entries), strict=True)
        postings = [old.extended(new) for old, new in zip(self._postings, by_field, strict=True)]
        return postings, list(map(bytes, heads)), list(map(bytes, bodies))


def _batches(skills: Keyed, size: int) -> Iterator[Keyed]:
    rest = iter(skills.items())
    while batch := dict(islice(rest, size)):
        yield batch


def _key(skill: Skill) -> bytes:
    # The name too, since it may come from the file's name and not from its content.
    return key_of("terms", _VERSION, skill.header.hash, skill.name)


def _entry(skill: Skill, body: str, words: Vocabulary) -> bytes:
    name, head = _head(skill)
    terms = words.hashes(body[:_BODY_CHARS])
    phrases = in_order(hashes_of(map(stem, all_words(head)))), in_order(terms)
    return _joined(words.postings(name), words.postings(head), terms and packed(terms), *phrases)


def _brief_entry(skill: Skill, words: Vocabulary) -> bytes:
    """Serves until its body is indexed. It has no phrases, since a message is waiting."""
    return _joined(*map(words.postings, _head(skill)), b"", b"", b"")


def _head(skill: Skill) -> tuple[str, str]:
    header, name = skill.header, spoken(skill.name)
    return name, "\n".join((name, header.description, header.when_to_use, *header.triggers))


def _joined(*parts: bytes) -> bytes:
    return b"".join([_SIZES.pack(*map(len, parts)), *parts])


def _parts(entry: bytes) -> Iterator[bytes]:
    for start, end in pairwise(accumulate(_SIZES.unpack_from(entry), initial=_SIZES.size)):
        yield entry[start:end]
