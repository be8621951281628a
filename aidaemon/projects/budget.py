"""Divides a prompt's room between skills, standards and knowledge."""

from dataclasses import dataclass

ACTIVE_CHARS = 64_000


def context_chars(window: int) -> int:
    """For all three together, in a request of at most `window` characters."""
    return min(ACTIVE_CHARS, window // 2)


def room_for_named_skills(window: int) -> int:
    """All but what the other sections, the tools and a short conversation need."""
    return max(window * 3 // 5, window - 50_000)


@dataclass(frozen=True)
class Split:
    """The shares add up to 1. Each part may take all that the others have no use for."""

    skills: float = 0.4
    standards: float = 0.35
    knowledge: float = 0.25

    def room_for_skills(self, total: int, standards_wanted: int, knowledge_wanted: int) -> int:
        kept = min(standards_wanted, int(total * self.standards))
        return total - kept - min(knowledge_wanted, int(total * self.knowledge))

    def room_for_standards(self, total: int, skills_taken: int, knowledge_wanted: int) -> int:
        return total - skills_taken - min(knowledge_wanted, int(total * self.knowledge))
