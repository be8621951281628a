"""One move: the plan, the question, the work, and what to do next."""

import sys
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import get_args

from aidaemon.channels import PLATFORMS
from aidaemon.core.errors import AidaemonError
from aidaemon.core.pasted import without_pasted_secrets
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import counted, one_line, printable, well_formed
from aidaemon.features.moving.contents import Contents
from aidaemon.features.moving.found import Found, Kind
from aidaemon.features.moving.hiding import secrets_in
from aidaemon.features.moving.settings import ConfigFile
from aidaemon.features.moving.steps import Step
from aidaemon.skills.skill import slugify
from aidaemon.ui.output import confirm, progress, show, show_json
from aidaemon.ui.session import Session, Unreachable

_HEADINGS = {
    "new": "Will be added",
    "here": "Here already, and left as it is",
    "left": "Can't come",
}
_NOUNS = {"mcp": "MCP server"}
_VARIABLES = ("skills", "env")


class Move:
    def __init__(self, here: Session, name: str, title: str, source: Path, found: Found) -> None:
        self._here, self._title, self._source, self._found = here, title, source, found
        in_settings = (secret for value in found.settings.values() for secret in secrets_in(value))
        self._secrets = [*found.secrets, *in_settings]
        self._redactor = Redactor([*self._secrets, *here.config.secrets])
        self._config = ConfigFile(here.config, name, Redactor(self._secrets))

    def run(self, *, yes: bool, dry_run: bool, full: bool, as_json: bool) -> bool:
        """Gives whether nothing failed."""
        # All but the JSON goes to standard error then.
        with ExitStack() as stack, redirect_stdout(sys.stderr if as_json else sys.stdout):
            steps = self._plan(stack)
            if not (as_json and (yes or dry_run)):
                self._show_plan(steps, full)
            work = [step for step in steps if step.do]
            if not work:
                show("There is nothing to add.")
            elif dry_run:
                show("Nothing was changed. Leave out --dry-run to go ahead.")
            elif confirm(f"This adds {_tally(work)}.", yes):
                self._carry_out(work)
            else:
                raise AidaemonError("Not confirmed, so nothing was changed.")
            advice = list(self._advice([step for step in steps if step.status == "added"]))
            if advice:
                show("\nNext:\n" + "\n".join(f"{n}. {line}" for n, line in enumerate(advice, 1)))
        if as_json:
            items = [self._item(step, full) for step in steps]
            show_json({"source": str(self._source), "items": items, "next": advice})
        return all(step.status != "failed" for step in steps)

    def _plan(self, stack: ExitStack) -> list[Step]:
        found = self._found
        self._settle_owners()
        contents = Contents(self._here, found, self._secrets, self._safe, stack)
        settings = dict(zip(found.settings, self._config.steps(found.settings), strict=True))
        variables = {
            slugify(place[2]): value
            for place, value in found.settings.items()
            if place[:2] == _VARIABLES and settings[place].do and isinstance(value, Mapping)
        }
        with progress() as report:
            steps = list(contents.skills(lambda line: report(self._safe(line)), variables))
            steps += [*contents.persona(), *contents.facts(), *contents.schedules()]
            steps += contents.history(report)
        coming = {slugify(step.name) for step in steps if step.kind == "skill" and step.do}
        for place, step in settings.items():
            # A namesake here is another program, and must not be handed its secrets.
            if step.do and place[:2] == _VARIABLES and slugify(place[2]) not in coming:
                step = Step("setting", step.name, "left", "Its skill is not among those added.")
            steps.append(step)
        steps += [Step(one.kind, one.name, "left", one.why) for one in found.left]
        return sorted(steps, key=lambda step: get_args(Kind).index(step.kind))

    def _settle_owners(self) -> None:
        """Where the config here lists a channel's people, it says whose chats are the owner's."""
        for name in PLATFORMS:
            if roles := getattr(self._here.config.settings, name).roles:
                owners = self._found.owners
                owners -= {account for account in owners if account.startswith(f"{name}:")}
                owners |= {f"{name}:{user}" for user, role in roles.items() if role == "owner"}

    def _show_plan(self, steps: list[Step], full: bool) -> None:
        show(f"From {self._title}, in {self._source}, which is only read.")
        for status, heading in _HEADINGS.items():
            if chosen := [step for step in steps if step.status == status]:
                show(f"\n{heading}:")
            for step in chosen:
                self._show_step(step, full)
        if coming := [
            s.name for s in steps if s.do and s.kind == "setting" and s.name in PLATFORMS
        ]:
            show(f"\n{self._warning(coming)}")
        show("")

    def _show_step(self, step: Step, full: bool = False) -> None:
        item = self._item(step, full)
        # Also through a pipe, to `tee` or a pager, nothing may wipe a line of the plan.
        show(printable(f"  {step.kind:<9}{item['name']}"))
        if item["detail"]:
            show(textwrap.indent(printable(item["detail"]), " " * 13))

    def _item(self, step: Step, full: bool) -> dict[str, str]:
        name, detail = self._safe(step.name), self._safe((full and step.review) or step.detail)
        return {"kind": step.kind, "name": one_line(name), "status": step.status, "detail": detail}

    def _safe(self, text: str) -> str:
        return without_pasted_secrets(well_formed(text), self._redactor)

    def _carry_out(self, work: list[Step]) -> None:
        """Each step is whole by itself, so a run that is cut short can simply be run again."""
        with progress() as report:
            for number, step in enumerate(work, 1):
                report(f"Adding {number:,} of {len(work):,}: {step.kind}")
                try:
                    if step.do:
                        step.do()
                    step.status = "added"
                except Unreachable:
                    raise
                except AidaemonError as error:
                    step.status, step.detail, step.review = "failed", str(error), ""
        if added := [step for step in work if step.status == "added"]:
            show(f"Added {_tally(added)}.")
        if failed := [step for step in work if step.status == "failed"]:
            show("Failed. Mend the cause, and import again:")
        for step in failed:
            self._show_step(step)

    def _shared_channels(self, coming: list[Step]) -> list[str]:
        """Also those that came in an earlier run, which may have ended before it could say so."""
        names = {step.name for step in coming if step.kind == "setting"}
        for name, section in self._here.config.settings.platforms.items():
            if set(secrets_in(dict(section))) & set(secrets_in(self._found.settings.get((name,)))):
                names.add(name)
        return [name for name in PLATFORMS if name in names]

    def _warning(self, channels: list[str]) -> str:
        return (
            f"Stop {self._title}, and its service, before aidaemon starts or reloads. They "
            f"share a token on {' and '.join(channels)}, and each would take the other's "
            "messages."
        )

    def _advice(self, added: list[Step]) -> Iterator[str]:
        kinds = {step.kind for step in added}
        if channels := self._shared_channels(added):
            yield self._warning(channels)
        for name in channels:
            is_new = any(step.name == name for step in added)
            if is_new and not any(owner.startswith(f"{name}:") for owner in self._found.owners):
                yield (
                    f"Nobody is the owner on {name} yet. Put your id in {name}.owner_ids, and "
                    "import again for your chats and schedules from there."
                )
        if kinds & {"setting", "mcp"}:
            start = (
                "reload the daemon (`systemctl --user reload aidaemon`) or restart it"
                if self._here.is_served
                else "`aidaemon run`, or `aidaemon service install`"
            )
            yield f"Read {self._config.path}, and run `aidaemon doctor`. Then {start}."
        if servers := [self._safe(step.name) for step in added if step.kind == "mcp"]:
            yield (
                f"From then on these MCP servers are in use: {one_line(', '.join(servers))}. "
                "Their commands run outside the sandbox, so first take out any that you don't want."
            )
        if "schedule" in kinds:
            yield (
                f"Once {self._title} no longer runs them, start each schedule with "
                "`aidaemon schedules resume NAME`."
            )
        if "skill" in kinds:
            yield "`aidaemon skills list` shows the skills, and which of them still need something."


def _tally(steps: list[Step]) -> str:
    """All of the history is one step, whose name counts its messages."""
    kinds = Counter(_NOUNS.get(step.kind, step.kind) for step in steps if step.kind != "history")
    parts = [counted(count, noun) for noun, count in kinds.items()]
    return ", ".join(parts + [step.name for step in steps if step.kind == "history"])
