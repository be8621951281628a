"""All skills at one moment. A catalog never changes, so what is derived from it can be cached."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, TypeVar, cast

from aidaemon.core.errors import Conflict, NotFound
from aidaemon.core.people import Actor
from aidaemon.core.text import did_you_mean, one_line
from aidaemon.skills.skill import Skill, slugify

T = TypeVar("T")
# More than any name has. A reference may be a whole message.
_REFERENCE_CHARS = 2000


class Catalog:
    def __init__(self, skills: Iterable[Skill]) -> None:
        self.skills = tuple(skills)
        self._derived: dict[Callable[[Catalog], Any], Any] = {}
        self._views: dict[tuple[bool, str | None], Catalog] = {}
        self._narrowed: dict[tuple[str, ...], Catalog] = {}

    @cached_property
    def enabled(self) -> tuple[Skill, ...]:
        usable = (skill for skill in self.skills if skill.status == "enabled")
        return tuple(sorted(usable, key=lambda skill: skill.header.slug))

    def seen_by(self, actor: Actor) -> "Catalog":
        """Without personal skills, unless they are the actor's, and without others' own."""
        key = (actor.is_owner_in_private, actor.scope if actor.scope in self._scopes else None)
        if key not in self._views:
            seen = [
                skill
                for skill in self.skills
                if skill.scope in (None, key[1]) and (key[0] or skill.source != "personal")
            ]
            self._views[key] = self if len(seen) == len(self.skills) else Catalog(seen)
        return self._views[key].narrowed(actor.attached)

    def narrowed(self, names: tuple[str, ...] | None) -> "Catalog":
        """With only an agent's attached skills."""
        if names is None:
            return self
        if names not in self._narrowed:
            self._narrowed[names] = Catalog({s.id: s for s in map(self.find, names) if s}.values())
        return self._narrowed[names]

    def find(self, reference: str) -> Skill | None:
        """By id, name, or folder or file name. Every action resolves names through here."""
        return self._index.get(slugify(reference.strip()[:_REFERENCE_CHARS]))

    def find_enabled(self, reference: str) -> Skill | None:
        skill = self.find(reference)
        return skill if skill and skill.status == "enabled" else None

    def get(self, reference: str) -> Skill:
        if skill := self.find(reference):
            return skill
        slug = slugify(reference[:_REFERENCE_CHARS])
        alike = (s.header.slug for s in self.skills if s.header.slug[:1] == slug[:1])
        hint = did_you_mean(slug, alike) or " List the skills to see their names."
        raise NotFound(f'There is no skill called "{one_line(reference, 80)}".{hint}')

    def require_unchanged(self, skill: Skill) -> None:
        """For a skill that was taken from an earlier catalog, and is about to be written."""
        if self.get(skill.id).header.hash != skill.header.hash:
            raise Conflict(f"{skill.name} has just been changed by someone else. Look again.")

    def derived(self, build: Callable[["Catalog"], T]) -> T:
        if build not in self._derived:
            self._derived[build] = build(self)
        return cast(T, self._derived[build])

    def has_derived(self, build: Callable[["Catalog"], Any]) -> bool:
        return build in self._derived

    @cached_property
    def _scopes(self) -> set[str | None]:
        return {skill.scope for skill in self.skills}

    @cached_property
    def _index(self) -> dict[str, Skill]:
        index: dict[str, Skill] = {}
        working = [skill for skill in self.skills if skill.status not in ("shadowed", "broken")]
        for skill in working:
            index[skill.id] = index[skill.header.slug] = skill
        for skill in (*working, *self.skills):
            index.setdefault(slugify(skill.alias), skill)
        return index
