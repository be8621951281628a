"""Proposals for new skills, and for improvements to those there are."""

from dataclasses import dataclass, field
from sqlite3 import Connection
from typing import Literal

from aidaemon.store import codec

Status = Literal["pending", "accepted", "rejected"]


@dataclass(frozen=True)
class Proposal:
    kind: Literal["new-skill", "skill-improvement"]
    title: str
    skill: str
    # A whole skill file, or the text to append.
    text: str
    proposer: str
    # Why it waits.
    reason: str = ""
    evidence: tuple[str, ...] = ()
    # For each check, what it found; empty if it passed.
    checks: dict[str, str] = field(default_factory=dict)
    # Of the skill's file when the improvement was proposed.
    base_hash: str = ""
    # What it came from, such as a procedure, so that one is not proposed twice.
    origin: str = ""
    # A built-in skill is then copied into that project.
    project: str = ""


@dataclass(frozen=True)
class Candidate:
    id: int
    status: Status
    scope: str
    proposal: Proposal
    created_at: float


def add(db: Connection, scope: str, proposal: Proposal, now: float) -> Candidate:
    cursor = db.execute(
        "INSERT INTO candidates (scope, proposal, created_at) VALUES (?, ?, ?)",
        (scope, codec.dump(Proposal, proposal), now),
    )
    return Candidate(cursor.lastrowid or 0, "pending", scope, proposal, now)


def get(db: Connection, candidate_id: int) -> Candidate | None:
    return next(iter(_select(db, "id = ?", candidate_id)), None)


def listed(db: Connection, status: Status | None = None) -> list[Candidate]:
    return _select(db, "status = coalesce(?, status)", status)


def revise(db: Connection, candidate_id: int, proposal: Proposal) -> None:
    text = codec.dump(Proposal, proposal)
    db.execute("UPDATE candidates SET proposal = ? WHERE id = ?", (text, candidate_id))


def decide(db: Connection, candidate_id: int, status: Status, person: str) -> None:
    db.execute(
        "UPDATE candidates SET status = ?, decided_by = ? WHERE id = ?",
        (status, person, candidate_id),
    )


def _select(db: Connection, where: str, *parameters: object) -> list[Candidate]:
    rows = db.execute(
        f"SELECT id, status, scope, proposal, created_at FROM candidates WHERE {where} ORDER BY id",
        parameters,
    )
    return [Candidate(r[0], r[1], r[2], codec.load(Proposal, r[3]), r[4]) for r in rows]
