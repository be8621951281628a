"""What an owner must agree to before a call runs, as one question that gives its true reasons."""

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from aidaemon.core.packages import Package, by_manager
from aidaemon.core.people import Grant
from aidaemon.core.repository import UNGUARDED
from aidaemon.core.text import fenced, one_line, span
from aidaemon.core.tools import Question
from aidaemon.features.scripts import store, unconfined
from aidaemon.features.scripts.call import Call
from aidaemon.features.scripts.place import Place
from aidaemon.features.scripts.standing import needs_of
from aidaemon.features.scripts.surroundings import Writers, state_of
from aidaemon.sandbox.job import Job
from aidaemon.sandbox.runner import Sandbox
from aidaemon.store import grants
from aidaemon.store.database import Database

# "Always" is offered for what an owner can judge at a glance: one program and plain words.
_SINGLE_PROGRAM = re.compile(
    r"""\s*([\w.+-]+)(?:[ \t](?:[\w \t@%+=:,./?~*-]|'[^']*'|"[^"$`\\]*")*+)?\s*"""
)
_RUNS_OTHERS = re.compile(
    r"(ba|da|z|k|fi|c|tc)?sh|(python|perl|ruby|php|lua)[\d.]*|node|deno|bun|[gm]?awk|sed|find"
    r"|env|xargs|sudo|doas|su|nohup|nice|time|timeout|watch|exec|eval|command|source|\.|busybox"
)
_REACH = {"network": "with network access", "host": "on the host, outside the sandbox"}
_EXPOSED = (
    f"{unconfined.EXPOSED} That is why you are asked, and why only a schedule can be allowed it "
    "for good."
)
_LANDLOCK = (
    "Only Landlock confines it here. It can connect to aidaemon's proxy and nothing else, so a "
    "program that ignores the proxy variables gets no network."
)
_BACKGROUND = (
    "This is a background job: it goes on after the reply, for up to {}, and keeps all of the "
    "above for that long. Later commands here can change its files and reach its server. "
    "`/jobs` shows and stops it."
)
_COMMAND_FOLLOWS = "\n\nIt wants to run:\n\n"


@dataclass(frozen=True)
class Consent:
    db: Database
    sandbox: Sandbox
    _writers: Writers = field(default_factory=Writers)

    async def on_this_host(self, call: Call) -> Call:
        """For a call that an owner can be asked about. Any other needs a sandbox."""
        return unconfined.without_sandbox(call) if await self.sandbox.is_absent() else call

    async def question(self, call: Call) -> Question | None:
        if call.no_sandbox:
            added = await self.db.read(store.added, call.place.key, call.place.declared.packages)
            return unconfined.question(call, added)
        files, packages = await _files(call), await self._new_packages(call)
        if files and not call.context.home:
            # An earlier call of this turn may have renewed its grant.
            granted = await self.db.read(grants.keys)
            call = replace(call, context=replace(call.context, granted=granted))
        weakness, under_landlock = "", False
        if call.script or call.access != "host":
            writes = call.command and not call.is_from_elsewhere
            repository = await call.context.project_folder() if writes else None
            weakness = await self.sandbox.weakness(repository) if repository else ""
            under_landlock = await self.sandbox.backend() == "landlock"
        points = [*_packages(call.place, packages), *_reach(call, weakness, files)]
        question = _as_one(call, points, under_landlock)
        if question and call.context.unattended and not weakness:
            question = replace(question, needs=needs_of(call))
            return None if question.is_settled_by(call.context.granted) else question
        return question

    @asynccontextmanager
    async def renewing_grant(self, call: Call, job: Job) -> AsyncIterator[None]:
        """What a command writes itself doesn't end its "always", as long as it is sandboxed."""
        with self._writers.among([job.workspace, call.home, *job.writable]) as alone:
            # In a project or in the background, file tools may write at the same time.
            renews = call.access != "host" and not (
                job.repository or call.exposed or call.background or call.no_sandbox
            )
            before = await _files(call) if renews else ""
            yield
            after = before and await _files(call)
            if after and after != before and alone():
                old, new = (_command_grant(call, files).key for files in (before, after))
                await self.db.write(grants.rekey, old, new)

    async def forget(self, key: str) -> None:
        for kind in ("host", "reveal"):
            await self.db.write(grants.remove_all, f"{kind}:{key}:")

    async def _new_packages(self, call: Call) -> list[Package]:
        if not call.packages:
            return []
        own = call.place.declared.packages
        known = (*own, *await self.db.read(store.added, call.place.key, own))
        return [package for package in call.packages if not package.is_among(known)]


async def _files(call: Call) -> str:
    """The state of those that could steer a command with the whole network or the host."""
    if call.script or not call.asks_any_host:
        return ""
    folders = [call.context.workspace.root]
    if not call.leaves_sandbox:
        folders += [call.home, *call.place.writable]
    if repository := await call.context.project_folder():
        folders.append(repository.root)
    return await asyncio.to_thread(state_of, folders, call.command)


def _as_one(call: Call, points: Sequence[Question], under_landlock: bool) -> Question | None:
    """A point with no grants, which "always" would store, is asked each time."""
    place, context = call.place, call.context
    # A yes stores the skill's grant, and so changes the question. Its other points still stand.
    agreed = [text.partition(_COMMAND_FOLLOWS)[0] for text in context.agreed]
    points = [point for point in points if not any(point.text in text for text in agreed)]
    lasting = context.actor.is_owner and not call.exposed and all(p.grants for p in points)
    grants = tuple(grant for point in points for grant in point.grants) if lasting else ()
    texts = [point.text for point in points]
    if place.needs_grant and place.grant.key not in context.granted:
        more = ["For this call it also asks:"] if texts else []
        texts, grants = [_first(call), *more, *texts], (place.grant, *grants)
    if not texts:
        return None
    if under_landlock and call.permit.hosts:
        texts.append(_LANDLOCK)
    if call.background:
        texts.append(_BACKGROUND.format(span(call.seconds)))
    command = call.command and _COMMAND_FOLLOWS + fenced(call.command)
    return Question("\n\n".join(texts) + command, grants)


def _command_grant(call: Call, files: str) -> Grant:
    """Any argument, and any file such as a git config, can make a program run another."""
    access = "host" if call.access == "host" else "network"
    command = hashlib.sha256(ascii((call.command, call.place.key)).encode()).hexdigest()
    kind, where = ("job", " in the background") if call.background else ("command", "")
    start = f"{kind}:{access}:{command}:"
    return Grant(
        f"{start}{call.place.digest}:{files}",
        f"`{one_line(call.command, 200)}`{where} {_REACH[access]}, until its input files, or the "
        "code or settings around it, change",
        replaces=start,
    )


def _first(call: Call) -> str:
    place = call.place
    assert place.skill
    hosts = place.standing_hosts(call.context.granted)
    revealed = [n for n in place.secrets if n in place.needs.revealed or not place.confined]
    hidden = [name for name in place.secrets if name not in revealed]
    network = "yes, any public host" if place.needs.network else _listed(hosts) or "no"
    given = {
        "Packages to install": place.packages,
        "Changed since it was installed": place.changed[:20],
        "Variables": place.settings,
        "Secrets, of which it gets only placeholders": hidden,
        "The real secrets are sent only to": (*hosts, *place.named_hosts) if hidden else (),
        "Secrets that its scripts get as they are": revealed,
        "Also reads": map(str, place.readable),
        "Also writes": map(str, place.writable),
    }
    return "\n".join(
        [
            f"Allow the scripts and commands of the {place.skill.source} skill {place.skill.name}? "
            "A yes holds until its files, or these terms, change. More needs its own approval.\n",
            f"- Files: `{place.skill.folder or place.skill.file}` (hash {place.hash[:12]})",
            f"- Network: {network}"
            if place.confined
            else "- The sandbox is off, so they can do all that the daemon can",
            *(f"- {title}: {text}" for title, items in given.items() if (text := _listed(items))),
        ]
    )


def _packages(place: Place, packages: Sequence[Package]) -> Iterator[Question]:
    if packages:
        names = (f"- {manager}: {_listed(names)}" for manager, names in by_manager(packages))
        where = "in the sandbox" if place.confined else "unconfined, since the sandbox is off"
        yield Question(
            f"Install these for {place.title}? They and what they depend on are built and run "
            f"{where}. While they install, their code can reach any public host.\n\n"
            + "\n".join(names)
        )


def _reach(call: Call, weakness: str, files: str) -> Iterator[Question]:
    if not call.command:
        return
    points = [*_access(call, weakness, files), *_hosts(call), *_secrets(call)]
    yield from points
    # With scripts = "allow", nobody is asked about what a skill declares.
    waived = call.script and call.place.mode == "allow" and not (call.hosts or call.reveal)
    if call.exposed and (points or (call.permit.hosts and not waived)):
        reach = "any public host" if call.any_host else _listed(call.reached_hosts)
        yield Question(_EXPOSED if points else f"Let this reach {reach}? {_EXPOSED}")
    # The skill's own code was approved for these. A command is the model's.
    paths = () if call.script else (*call.place.readable, *call.place.writable)
    if call.exposed and paths:
        yield Question(f"Let this command use {_listed(map(str, paths))}? {_EXPOSED}")


def _access(call: Call, weakness: str, files: str) -> Iterator[Question]:
    access = "host" if call.access == "host" else "network"
    reach = _REACH[access] + (", to any public host" if access == "network" else "")
    if weakness or (access == "host" and call.context.repository):
        # With no "always": each such job could plant what runs outside the sandbox.
        where = reach if call.asks_any_host else "in the project"
        yield Question(f"Run this {where}? {UNGUARDED} {weakness}".strip())
    elif call.asks_any_host:
        single = None if call.script else _SINGLE_PROGRAM.fullmatch(call.command)
        if not (single and files) or _RUNS_OTHERS.fullmatch(single[1]):
            yield Question(f"Run this {reach}?")
            return
        grant = _command_grant(call, files)
        own = call.context.actor.is_owner and not call.exposed
        if not (own and grant.key in call.context.granted):
            yield Question(f"Run this {reach}?", (grant,))


def _hosts(call: Call) -> Iterator[Question]:
    new = [host for host in call.asked_hosts if host not in call.allowed_hosts]
    if new and call.access != "host":
        secrets = _listed(call.placeholders)
        yield Question(
            f"Let {call.place.title} reach {_listed(new)}?"
            + (secrets and f" Where it sends {secrets}, the real value goes to these hosts."),
            tuple(map(call.place.host_grant, new)),
        )


def _secrets(call: Call) -> Iterator[Question]:
    new = [name for name in call.revealed if name in call.reveal and not call.may_hold(name)]
    if new and call.place.confined:
        yield Question(
            f"Hand over the secret {_listed(new)} as it is? The job then holds the real value, "
            "and can save it, or pass it on to the model and to any host that it reaches.",
            tuple(map(call.place.reveal_grant, new)) if call.script else (),
        )


def _listed(items: Iterable[str]) -> str:
    return ", ".join(f"`{item}`" for item in items)
