"""What changed between two texts."""

import difflib
from collections.abc import Sequence


def difference(before: str, after: str, before_name: str, after_name: str) -> str:
    """A unified diff."""
    old, new = before.splitlines(), after.splitlines()
    lines = []
    for hunk in _Matcher(None, old, new).get_grouped_opcodes():
        first, last = hunk[0], hunk[-1]
        lines.append(f"@@ -{_span(first[1], last[2])} +{_span(first[3], last[4])} @@")
        for change, old_start, old_end, new_start, new_end in hunk:
            same = change == "equal"
            lines += [f"{' ' if same else '-'}{line}" for line in old[old_start:old_end]]
            lines += [f"+{line}" for line in new[new_start:new_end] if not same]
    return "\n".join([f"--- {before_name}", f"+++ {after_name}", *lines]) if lines else ""


class _Matcher(difflib.SequenceMatcher[str]):
    """Its search can take cubic time. Past a budget, the rest is shown as replaced."""

    a: Sequence[str]
    b2j: dict[str, list[int]]
    _steps_left = 2_000_000

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> difflib.Match:
        self._steps_left -= sum(len(self.b2j.get(line, ())) + 1 for line in self.a[alo:ahi])
        if self._steps_left < 0:
            return difflib.Match(alo, blo, 0)
        return super().find_longest_match(alo, ahi, blo, bhi)


def _span(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"
