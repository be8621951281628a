"""The Available Skills section: every skill while they fit, else the most used."""

from collections.abc import Iterable, Mapping

from aidaemon.core.text import counted, one_line
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.skill import Skill

FULL_CHARS = 16_000
SHORT_CHARS = 4_000

_SHORT_DESCRIPTION_CHARS = 160
_ROOM_FOR_COUNT = 200


class Listing:
    """Derived once from a catalog, so that the start of the prompt stays byte for byte the same."""

    def __init__(self, catalog: Catalog) -> None:
        self._skills = catalog.automatic
        self._whole = _lines_within(map(entry, self._skills), FULL_CHARS)
        self._uses: Mapping[str, int] | None = None
        self._by_use: list[Skill] = []

    def text(self, limit: int, uses: Mapping[str, int]) -> str:
        whole = "\n".join(self._whole)
        if len(self._whole) == len(self._skills) and len(whole) <= limit:
            return whole
        if uses is not self._uses:
            self._uses = uses
            ahead = [
                skill
                for skill in self._skills
                if skill.always
                or skill.project
                or skill.source == "builtin"
                or skill.header.id in uses
            ]
            self._by_use = sorted(
                # No line is shorter than five characters, so no more of the rest could be shown.
                {s.header.id: s for s in (*ahead, *self._skills[: SHORT_CHARS // 5])}.values(),
                key=lambda skill: (
                    not skill.always,
                    not skill.project,
                    -uses.get(skill.key, 0),
                    skill.source != "builtin",
                ),
            )
        entries = (entry(skill, _SHORT_DESCRIPTION_CHARS) for skill in self._by_use)
        shown = _lines_within(entries, min(limit, SHORT_CHARS) - _ROOM_FOR_COUNT)
        if rest := len(self._skills) - len(shown):
            shown.append(
                f"Not listed: {counted(rest, 'more skill')}. To search them, call manage_skills "
                'with the action "list" and a query.'
            )
        return "\n".join(shown)


def entry(skill: Skill, limit: int | None = None) -> str:
    mark = " (personal)" if skill.source == "personal" else ""
    return f"- {skill.name}: {one_line(skill.description, limit)}{mark}"


def _lines_within(lines: Iterable[str], room: int) -> list[str]:
    kept = []
    for line in lines:
        room -= len(line) + 1
        if room < -1:
            break
        kept.append(line)
    return kept
