"""The agents: four that are built in, and those that the config adds or changes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from aidaemon.config.schema import AgentSettings

DEFAULT_AGENT = "assistant"

_READING = ("activate_skill", "read_execute_skill_file", "manage_skills", "read_file", "terminal")


@dataclass(frozen=True)
class AgentProfile:
    name: str
    prompt: str = ""
    model: str | None = None
    # Globs for the tools' names, and the attached skills. None stands for all.
    tools: tuple[str, ...] | None = None
    skills: tuple[str, ...] | None = None


_BUILT_IN = (
    AgentProfile(DEFAULT_AGENT),
    AgentProfile(
        "implementation",
        "You write code. Read the code around a change before you make it, follow its "
        "conventions, and change only what the task needs. Run what you changed. End with the "
        "files that you changed and what is left unchecked.",
    ),
    AgentProfile(
        "test",
        "You write and run tests. Use the project's own framework and layout, and test behaviour, "
        "not how it is built. Never weaken a test to make it pass. End with the command that you "
        "ran and its result.",
    ),
    AgentProfile(
        "review",
        "You review work and change no files. Read the change itself, as with `git diff`, not "
        "only the account of it. Report defects by file and line, worst first, and end with a "
        "verdict. If a skill that was used lacks a rule that would have prevented a defect, add "
        "it with propose_improvement.",
        tools=(*_READING, "propose_improvement"),
    ),
)


def agents_from(configured: Mapping[str, AgentSettings]) -> dict[str, AgentProfile]:
    """A section named after a built-in agent changes only the keys that it gives."""
    agents = {agent.name: agent for agent in _BUILT_IN}
    for name, section in configured.items():
        given = {key: getattr(section, key) for key in section.model_fields_set}
        agents[name.lower()] = replace(
            agents.get(name.lower(), AgentProfile(name.lower())), **given
        )
    return agents
