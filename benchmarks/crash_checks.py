"""What a crash run saw from outside the daemon, and whether that is what the daemon promises."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

_PART = re.compile(r"\bm(\d+)p(\d+)\b")


@dataclass(frozen=True)
class Message:
    number: int
    channel: str
    chat: str
    uses_tool: bool = False
    # The paragraphs of its reply. Several make several chunks.
    parts: int = 1

    @property
    def text(self) -> str:
        return f"m{self.number}"


@dataclass
class Chunk:
    text: str
    # How many kills came before it.
    life: int
    # False if the platform took it, and its answer to the daemon was lost.
    confirmed: bool = True

    @property
    def parts(self) -> list[tuple[int, int]]:
        """None, for a notice that a message could not be answered."""
        return [(int(number), int(part)) for number, part in _PART.findall(self.text)]


@dataclass
class Evidence:
    sent: list[Message] = field(default_factory=list)
    arrived: defaultdict[str, list[Chunk]] = field(default_factory=lambda: defaultdict(list))
    tool_runs: Counter[str] = field(default_factory=Counter)
    # Each turn in the database at the end: its text, status and reply.
    turns: list[tuple[str, str, str]] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)


@dataclass
class Verdict:
    # Each check, with what failed it.
    problems: dict[str, list[str]]
    counts: dict[str, int]

    @property
    def failed(self) -> list[str]:
        return [check for check, problems in self.problems.items() if problems]


def judge(evidence: Evidence) -> Verdict:
    stored = Counter(text for text, _, _ in evidence.turns)
    failed = {text: reply for text, status, reply in evidence.turns if status == "failed"}
    doubted = {text for text, _, reply in evidence.turns if "outcome is unknown" in reply}
    lost = [f"{m.text} is not stored" for m in evidence.sent if not stored[m.text]]
    stray = [f"{text} is stored {times} times" for text, times in stored.items() if times > 1]
    disorder: list[str] = []
    repeated: list[Chunk] = []

    for chat in sorted({message.chat for message in evidence.sent}):
        messages = [message for message in evidence.sent if message.chat == chat]
        chunks = evidence.arrived[chat]
        repeats = {
            position + 1: before
            for position, (before, chunk) in enumerate(pairwise(chunks))
            if chunk.text == before.text and (chunk.life > before.life or not before.confirmed)
        }
        seen = [p for at, chunk in enumerate(chunks) if at not in repeats for p in chunk.parts]
        due = [(m.number, p) for m in messages if m.text not in failed for p in range(m.parts)]
        lost += [f"part {p} of m{n} never arrived" for n, p in due if (n, p) not in seen]
        stray += [f"part {p} of m{n} came again" for (n, p), k in Counter(seen).items() if k > 1]
        firsts = dict.fromkeys(seen)
        disorder += [f"m{a[0]} came before m{b[0]} in {chat}" for a, b in pairwise(firsts) if a > b]
        repeated += [before for before in repeats.values() if before.parts]

        # Notices don't name their message, so they can only be counted.
        spare = sum(not chunk.parts for chunk in chunks) - sum(m.text in failed for m in messages)
        excused = [before for before in repeats.values() if not before.parts]
        if spare < 0:
            lost.append(f"{-spare} in {chat} failed, and their sender was not told")
        elif spare > len(excused):
            stray.append(f"{spare} notices too many in {chat}")
        repeated += excused[: max(spare, 0)]

    excused_tools = doubted | failed.keys() | evidence.tool_runs.keys()
    lost += [
        f"the tool of {m.text} never ran"
        for m in evidence.sent
        if m.uses_tool and m.text not in excused_tools
    ]
    given_up = sum("so I gave up" in reply for reply in failed.values())
    return Verdict(
        problems={
            "none lost": lost,
            "order kept": disorder,
            "no tool run twice": [text for text, runs in evidence.tool_runs.items() if runs > 1],
            "repeats only in the window": stray,
            "integrity check clean": evidence.damage,
        },
        counts={
            "messages": len(evidence.sent),
            "answered": sum(status == "done" for _, status, _ in evidence.turns),
            "given up after many interruptions, and told": given_up,
            "failed otherwise, and told": len(failed) - given_up,
            "tool runs": evidence.tool_runs.total(),
            "tools cut off, and told as unknown": len(doubted),
            "chunks arrived": sum(map(len, evidence.arrived.values())),
            "repeated after a kill": sum(chunk.confirmed for chunk in repeated),
            "repeated after a lost confirmation": sum(not chunk.confirmed for chunk in repeated),
        },
    )
