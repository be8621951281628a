"""All skills at one moment. A catalog never changes, so what is derived from it can be cached."""

from collections.abc import Callable, Iterable
from functools import cached_property
from operator import attrgetter
from typing import Any, Self, TypeVar, cast

from aidaemon.core.errors import Conflict, NotFound
from aidaemon.core.people import Actor
from aidaemon.core.stamps import check_stamp
from aidaemon.core.text import did_you_mean, one_line, well_formed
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
        usable = [skill for skill in self.skills if skill.status == "enabled"]
        return tuple(sorted(usable, key=attrgetter("header.slug")))

    @cached_property
    def automatic(self) -> list[Skill]:
        """The enabled ones that needn't be named."""
        return [skill for skill in self.enabled if not skill.header.manual]

    def prepared(self) -> Self:
        """With what every message needs worked out, which in a large one is work for a thread."""
        _ = self.automatic, self._index, self._audiences
        return self

    def seen_by(self, actor: Actor) -> "Catalog":
        """Without personal skills, unless they are the actor's, and without others' own."""
        scopes, has_personal = self._audiences
        in_private = actor.is_owner_in_private or not has_personal
        key = (in_private, actor.scope if actor.scope in scopes else None)
        if in_private and scopes <= {key[1]}:
            return self.narrowed(actor.attached)
        if key not in self._views:
            seen = [
                skill
                for skill in self.skills
                if skill.scope in (None, key[1]) and (key[0] or skill.source != "personal")
            ]
            self._views[key] = Catalog(seen)
        return self._views[key].narrowed(actor.attached)

    def narrowed(self, names: tuple[str, ...] | None) -> "Catalog":
        """With only an agent's attached skills."""
        if names is None:
            return self
        if names not in self._narrowed:
            self._narrowed[names] = Catalog({s.id: s for s in map(self.find, names) if s}.values())
        return self._narrowed[names]

    def find(self, reference: str) -> Skill | None:
        """By id, name, folder or file name, or full path. Every action resolves names here."""
        if reference.startswith("/") and (skill := self.at(reference)):
            return skill
        return self._index.get(slugify(reference.strip()[:_REFERENCE_CHARS]))

    def at(self, file: str) -> Skill | None:
        """The one in exactly this file, even if it's broken or shadowed."""
        return self._by_file.get(well_formed(file))

    def is_spare(self, skill: Skill) -> bool:
        """Whether the versions, settings and secrets under its name are another file's."""
        used = self.find(skill.id)
        if used is None or used.file == skill.file:
            return False
        # A broken copy in the library is still what the built-in beneath it only stands in for.
        overrides = skill.source == "library" and used.source != "library"
        return skill.status == "shadowed" or (used.key == skill.key and not overrides)

    def find_enabled(self, reference: str) -> Skill | None:
        skill = self.find(reference)
        return skill if skill and skill.status == "enabled" else None

    def get(self, reference: str) -> Skill:
        if skill := self.find(reference):
            return skill
        if reference.startswith("/") and reference.count("/") > 1:
            raise NotFound(f"There is no skill at {one_line(reference, 300)}. It may have moved.")
        slug = slugify(reference[:_REFERENCE_CHARS])
        slugs = (skill.header.slug for skill in self.skills)
        alike = (other for other in slugs if other[:1] == slug[:1] or slug in other)
        hint = did_you_mean(slug, alike) or " List the skills to see their names."
        raise NotFound(f'There is no skill called "{one_line(reference, 80)}".{hint}')

    def require_unchanged(self, skill: Skill) -> Skill:
        """For a skill that was taken from an earlier catalog, and is about to be written."""
        now = self.at(skill.file)
        if now is None or now.stamp != skill.stamp or (skill.revision and not now.revision):
            raise Conflict(f"{skill.name} has just been changed by someone else. Look again.")
        return now

    def as_shown(self, reference: str, stamp: str | None) -> Skill:
        skill = self.get(reference)
        check_stamp(stamp, skill.stamp, skill.name)
        return skill

    def derived(self, build: Callable[["Catalog"], T]) -> T:
        if build not in self._derived:
            self._derived[build] = build(self)
        return cast(T, self._derived[build])

    def has_derived(self, build: Callable[["Catalog"], Any]) -> bool:
        return build in self._derived

    @cached_property
    def _audiences(self) -> tuple[set[str], bool]:
        """Those who have skills of their own, and whether any skill is personal."""
        scopes = {skill.scope for skill in self.skills if skill.scope is not None}
        return scopes, "personal" in map(attrgetter("source"), self.skills)

    @cached_property
    def _by_file(self) -> dict[str, Skill]:
        return {s.file if s.file.isascii() else well_formed(s.file): s for s in self.skills[::-1]}

    @cached_property
    def _index(self) -> dict[str, Skill]:
        index: dict[str, Skill] = {}
        working = [skill for skill in self.skills if skill.status not in ("shadowed", "broken")]
        for skill in working:
            index[skill.header.id] = index[skill.header.slug] = skill
        for skill in (*working, *self.skills):
            # Most are named as their folder is.
            if skill.alias not in index:
                index.setdefault(slugify(skill.alias), skill)
        return index
