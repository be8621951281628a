"""Reads workflows: lists of steps, each for one agent."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aidaemon.core.errors import AidaemonError, InvalidInput
from aidaemon.core.text import did_you_mean, one_line, well_formed
from aidaemon.skills.kinds import KINDS, known_kind
from aidaemon.skills.project.files import OWN_FOLDERS, ProjectReader
from aidaemon.skills.values import names, parse_yaml, scalar, table

MAX_STEPS = 30

_SHIPPED = Path(__file__).resolve().with_name("shipped")
_STEP_KEYS = ("name", "agent", "prompt", "skills")


@dataclass(frozen=True)
class WorkflowStep:
    name: str
    agent: str
    prompt: str
    # None leaves the choice to routing.
    skills: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Workflow:
    name: str
    file: str
    description: str = ""
    kind: str = ""
    steps: tuple[WorkflowStep, ...] = ()
    # A broken one still hides a built-in of its name, which would do something else.
    problem: str = ""


def read_workflows(reader: ProjectReader) -> dict[str, Workflow]:
    """The project's own, and then those that ship."""
    workflows: dict[str, Workflow] = {}
    for own in OWN_FOLDERS:
        folder = reader.folder(f"{own}/workflows")
        for path in reader.walk(folder, 1000) if folder else ():
            name, file = well_formed(path.stem).lower(), well_formed(str(reader.root / path))
            if path.suffix.lower() in (".yaml", ".yml") and name not in workflows:
                try:
                    workflows[name] = _workflow(name, file, reader.text(path))
                except AidaemonError as error:
                    reader.report(path, error)
                    workflows[name] = Workflow(name, file, problem=str(error))
    for path in sorted(_SHIPPED.glob("*.yaml")):
        shipped = _workflow(path.stem, well_formed(str(path)), path.read_text("utf-8"))
        workflows.setdefault(shipped.name, shipped)
    return workflows


def _workflow(name: str, file: str, text: str) -> Workflow:
    value = parse_yaml(text)
    keys = {"steps": value} if isinstance(value, list) else table(value, "A workflow")
    steps, kind = keys.get("steps"), scalar(keys.get("kind"), "`kind`")
    if not isinstance(steps, list) or not 0 < len(steps) <= MAX_STEPS:
        raise InvalidInput(f"A workflow needs `steps`, a list of 1 to {MAX_STEPS}.")
    return Workflow(
        name,
        file,
        scalar(keys.get("description"), "`description`"),
        known_kind(kind) if kind else name if name in KINDS else "",
        tuple(_step(step, f"Step {number}") for number, step in enumerate(steps, 1)),
    )


def _step(value: Any, which: str) -> WorkflowStep:
    keys = table(value, which)
    for key in keys:
        # With `skill` for `skills`, a procedure that must be followed would be left to chance.
        if key not in _STEP_KEYS and (hint := did_you_mean(key, _STEP_KEYS)):
            raise InvalidInput(f"{which} has the unknown key `{one_line(key, 40)}`.{hint}")
    agent, prompt = (scalar(keys.get(key), f"{which}'s `{key}`") for key in ("agent", "prompt"))
    if not (agent and prompt):
        raise InvalidInput(f"{which} needs an `agent` and a `prompt`.")
    name = scalar(keys.get("name", keys.get("id")), f"{which}'s `name`") or agent
    skills = keys.get("skills")
    named = names(skills, f"{which}'s `skills`")
    return WorkflowStep(
        one_line(name, 80), agent.lower(), prompt, named if named or skills == [] else None
    )
