"""A turn's trace in plain words, for /why."""

from collections.abc import Sequence
from datetime import datetime, tzinfo

from aidaemon.core.assignments import Signals
from aidaemon.core.text import counted, duration, one_line
from aidaemon.core.trace import ModelCall, Recalled, SkillChoice, ToolUse, Trace
from aidaemon.core.turns import Branch, Turn

_MOST_SKILLS = 12
_OUTCOMES = {"ok": "worked", "error": "failed", "denied": "was denied", "unknown": "was cut off"}
_PURPOSES = {"confirm": "confirmed skills", "answer": "answered"}


def explain(turn: Turn, branches: Sequence[Branch], timezone: tzinfo) -> str:
    trace = turn.trace
    if trace.dropped:
        return "That message is too old: its trace was dropped after retention.trace_days."
    offered = [skill for skill in trace.skills if skill.outcome == "offered"]
    left_out = [skill for skill in trace.skills if skill.outcome in ("rejected", "dropped")]
    sections = {
        "Work": _work(trace.work) if trace.work else [],
        "Active skills": _skills(trace.active_skills) or [_no_skill(trace)],
        "Near misses, offered to the model": _skills(offered),
        "Left out": _skills(left_out),
        "Recalled": [_recalled(one, timezone) for one in trace.recalled],
        "Tools": [_tool(use) for use in trace.tool_calls],
        "Delegates": [_branch(branch) for branch in branches],
        "Model calls": [_call(call) for call in trace.model_calls],
        # The others quote providers and name files of the host.
        "Notes": trace.notes if turn.message.actor.is_owner_in_private else trace.warnings,
    }
    parts = [f'About your message "{one_line(turn.message.text, 80)}":']
    for title, lines in sections.items():
        if lines:
            parts.append("\n".join([f"**{title}**", *(f"- {line}" for line in lines)]))
    total, routing = duration(trace.total_ms), duration(trace.routing_ms or 0)
    parts.append(
        f"The prompt held {counted(trace.facts, 'fact')}. The turn took {total}, "
        f"of which choosing skills took {routing}."
    )
    return "\n\n".join(parts)


def _branch(branch: Branch, depth: int = 1) -> str:
    turn, trace = branch.turn, branch.turn.trace
    skills = ", ".join(skill.name for skill in trace.active_skills)
    facts = [
        trace.ending or "not finished",
        counted(len(trace.tool_calls), "tool call"),
        counted(trace.tokens, "token"),
        duration(trace.total_ms),
        *([f"with {skills}"] if skills else []),
    ]
    below = (f"\n{'  ' * depth}- {_branch(child, depth + 1)}" for child in branch.children)
    return f'"{one_line(turn.message.text, 80)}": {", ".join(facts)}.{"".join(below)}'


def _work(work: Signals) -> list[str]:
    facts = {
        "Project": work.project,
        "Agent": work.agent,
        "Kind": f"{work.kind}, because {work.kind_reason}",
        "Stacks": ", ".join(work.stacks),
        "Files": one_line(", ".join(work.paths), 500),
        "Standards": ", ".join(work.standards),
        "Knowledge": "; ".join(work.knowledge),
        "No room for": "; ".join(work.left_out),
    }
    return [f"{title}: {text}." for title, text in facts.items() if text]


def _skills(choices: list[SkillChoice]) -> list[str]:
    lines = [
        f"{skill.name} (version {skill.version}, {skill.source}): {skill.reason}."
        for skill in choices[:_MOST_SKILLS]
    ]
    rest = len(choices) - len(lines)
    return [*lines, f"And {rest:,} more."] if rest else lines


def _recalled(one: Recalled, timezone: tzinfo) -> str:
    when = datetime.fromtimestamp(one.at, timezone)
    return f"{when:%Y-%m-%d}, {one.who}: {one_line(one.text, 80)}"


def _no_skill(trace: Trace) -> str:
    return "None." if trace.skills else "None: no skill was named, and none matched."


def _tool(use: ToolUse) -> str:
    return f"{use.name} {_OUTCOMES[use.outcome]} ({duration(use.ms)})"


def _call(call: ModelCall) -> str:
    about = "about " if call.estimated else ""
    return (
        f"{call.model} {_PURPOSES.get(call.purpose, call.purpose)} in {duration(call.ms)}: "
        f"{about}{call.prompt_tokens:,} tokens in, {call.completion_tokens:,} out"
    )
