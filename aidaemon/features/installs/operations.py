"""Finding skills elsewhere, and installing them in two steps: stage and review, then confirm."""

import asyncio
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from aidaemon.config.load import Config
from aidaemon.core.clock import DAY, Clock
from aidaemon.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from aidaemon.core.people import Actor
from aidaemon.engine.following import Jobs, JobState
from aidaemon.engine.skills import SkillRow
from aidaemon.features.installs.pins import Pins, local_edits, require_skills
from aidaemon.skills.install.fetching import Fetching, Package
from aidaemon.skills.install.files import Files, hash_of, hashes, read_folder
from aidaemon.skills.install.hidden import text_of, visible
from aidaemon.skills.install.listing import Entry
from aidaemon.skills.install.lockfile import Pin
from aidaemon.skills.install.ranking import Names, ranked
from aidaemon.skills.install.registries import Registries
from aidaemon.skills.install.remote import Remote, Report, silent
from aidaemon.skills.install.review import SHORT_HASH, Review, overrides, publisher, review_of
from aidaemon.skills.install.scanner import Finding
from aidaemon.skills.install.sources import parse_source
from aidaemon.skills.install.staging import Staged, Staging
from aidaemon.skills.library import Library, refuse_if_locked
from aidaemon.skills.skill import slugify


@dataclass(frozen=True)
class Offer:
    # Give it as the name, to choose this one.
    name: str
    description: str
    version: str
    publisher: str
    source: str
    registry: str
    installed: bool = False
    looks_like: tuple[str, ...] = ()

    @classmethod
    def of(cls, entry: Entry) -> "Offer":
        by, source = publisher(entry.author, entry.source), visible(str(entry.source))
        return cls(entry.name, entry.description, entry.version, by, source, entry.registry)


@dataclass(frozen=True)
class Found:
    offers: list[Offer]
    # Before the limit.
    total: int
    problems: list[str]


@dataclass(frozen=True)
class Prepared:
    """A review, or else a choice, or else only a message."""

    review: Review | None = None
    choices: tuple[Offer, ...] = ()
    message: str = ""


class Installs:
    def __init__(self, config: Config, library: Library, clock: Clock) -> None:
        self._config = config
        self._library = library
        self._clock = clock
        self._remote = Remote(config.settings)
        keep_secs = DAY + config.settings.turns.approval_expiry_secs
        self._staging = Staging(config.state_dir / "staging", keep_secs)
        self._jobs = Jobs()
        self.pins = Pins(library, self._fetching, self._staging)

    async def close(self) -> None:
        await self._jobs.close()

    async def start(self, actor: Actor, operation: str, **arguments: Any) -> str:
        """Run one that downloads as a job, for `follow` to give its progress and its result."""
        require_skills(actor, self._library)
        known: list[Any] = [self.browse, self.add, self.install, self.update, self.pins.sync]
        if not (work := next((w for w in known if w.__name__ == operation), None)):
            raise NotFound(f"There is no job called {operation}.")
        return self._jobs.start(lambda report: work(actor, **arguments, report=report))

    async def follow(self, actor: Actor, job: str) -> JobState:
        require_skills(actor, self._library)
        return await self._jobs.follow(job)

    async def browse(
        self,
        actor: Actor,
        query: str = "",
        limit: int = 20,
        refresh: bool = False,
        report: Report = silent,
    ) -> Found:
        require_skills(actor, self._library)
        registries = self._registries(report)
        listing = await registries.listing(registries.urls if refresh else ())
        pins = await self._library.shelf.pins()
        installed = {(pin.source.url, pin.source.path) for pin in pins.values()}

        def search() -> Found:
            names = Names(entry.name for entry in listing.entries)
            entries = ranked(listing.entries, query)
            offers = [
                replace(
                    Offer.of(entry),
                    installed=(entry.source.url, entry.source.path) in installed,
                    looks_like=tuple(names.like(entry.name)),
                )
                for entry in entries[:limit]
            ]
            return Found(offers, len(entries), listing.problems)

        return await asyncio.to_thread(search)

    async def add(
        self,
        actor: Actor,
        source: str,
        name: str = "",
        *,
        local: bool = False,
        shadow: bool = False,
        ticket: str = "",
        report: Report = silent,
    ) -> Prepared:
        """`local` is only for what the owner typed. `shadow` lets it hide a built-in namesake."""
        require_skills(actor, self._library)
        got = await self._fetching(report).package(parse_source(source, local=local), name)
        if isinstance(got, list):
            message = f"It holds {len(got):,} skills or plugins. Choose one."
            return Prepared(choices=tuple(map(Offer.of, got)), message=message)
        await self._refuse_clash(got, shadow)
        return await self._stage(got, ticket, report)

    async def install(
        self,
        actor: Actor,
        name: str,
        *,
        shadow: bool = False,
        ticket: str = "",
        report: Report = silent,
    ) -> Prepared:
        """NAME, NAME@REGISTRY, ClawHub's @OWNER/SLUG, or a marketplace's PLUGIN:SKILL."""
        if name.startswith("@"):
            return await self.add(actor, name, shadow=shadow, ticket=ticket, report=report)
        require_skills(actor, self._library)
        found, listing, pick = await self._registries(report).find(name)
        if len({entry.registry for entry in found}) > 1:
            suffix = f":{pick}" if pick else ""
            choices = (replace(Offer.of(e), name=f"{e.name}{suffix}@{e.registry}") for e in found)
            return Prepared(None, tuple(choices), "Several registries list that name. Choose one.")
        entry = found[0]
        got = await self._fetching(report).package(entry.source, pick, name=entry.name)
        if isinstance(got, list):
            where = "".join(name.partition("@")[1:])
            choices = (replace(Offer.of(e), name=f"{entry.name}:{e.name}{where}") for e in got)
            return Prepared(None, tuple(choices), f"It holds {len(got):,} skills. Choose one.")
        await self._refuse_clash(got, shadow)
        # The registry that is down may be the one that the owner had in mind.
        notes = [Finding("warn", "registry-down", problem) for problem in listing.problems]
        known = [other.name for other in listing.entries]
        return await self._stage(got, ticket, report, entry, known, notes=notes)

    async def update(
        self,
        actor: Actor,
        name: str,
        *,
        force: bool = False,
        ticket: str = "",
        report: Report = silent,
    ) -> Prepared:
        """`force` gives up local edits, which stay as a revision."""
        require_skills(actor, self._library)
        skill = (await self._library.catalog()).get(name)
        refuse_if_locked(skill)
        slug = skill.header.slug
        pin = (await self._library.shelf.pins()).get(slug)
        if not (pin and skill.folder and skill.source == "library"):
            raise Conflict(f"{skill.name} was not installed from a source, so it has no updates.")
        old = await asyncio.to_thread(read_folder, skill.folder)
        if hash_of(old) != pin.hash and not force:
            raise Conflict(await local_edits(self._library, skill, pin, old))
        source, entry = replace(pin.source, digest=""), None
        registries = self._registries(report)
        if pin.registry in registries.urls:
            entry = await registries.current(pin.registry, pin.listed_as)
            # A plugin's entry names its repository, and the pin the skill inside.
            same_place = entry.source.url == source.url or entry.source.kind == source.kind == "git"
            source = replace(entry.source, path=source.path) if same_place else entry.source
        got = await self._fetching(report).package(source, name=slug, search=True)
        if isinstance(got, list) or slugify(got.skill.name) != slug:
            raise Conflict(f"The source of {skill.name} now holds another skill. Add that anew.")
        if hash_of(got.files) == hash_of(old) == pin.hash:
            return Prepared(message=f"{skill.name} is up to date.")
        moved = Finding("warn", "moved", visible(f"It used to come from {pin.source}."))
        notes = [moved] if str(got.source) != str(pin.source) else []
        return await self._stage(got, ticket, report, entry, old=old, notes=notes)

    async def review(self, actor: Actor, ticket: str) -> Review | None:
        require_skills(actor, self._library)
        staged = await asyncio.to_thread(self._staging.get, ticket)
        return staged.review if staged else None

    async def texts(self, actor: Actor, ticket: str) -> dict[str, str]:
        """Every staged file that is text, with hidden characters spelled out."""
        _, files = await self._staged(actor, ticket)
        texts = ((path, text_of(data)) for path, data in files.items())
        return await asyncio.to_thread(lambda: {visible(p): visible(t) for p, t in texts if t})

    async def confirm(self, actor: Actor, ticket: str, hash: str, override: str = "") -> SkillRow:
        """Install the staged bytes. Findings that block need `override` to name the hash too."""
        staged, files = await self._staged(actor, ticket)
        review, short = staged.review, staged.review.hash[:SHORT_HASH]
        if hash != review.hash:
            raise Conflict("What is staged has another hash than the one approved. Start again.")
        if review.blocked and not overrides(override, review):
            raise Forbidden(
                f"{review.name} is blocked by its findings. If you have read them and trust it, "
                f"run the command again with --override {short}."
            )
        slug, pin = staged.slug, staged.pin
        skill = await self._library.install(slug, files, pin, actor.person, review.replaces)
        await self.discard(actor, ticket)
        return SkillRow.of(skill)

    async def discard(self, actor: Actor, ticket: str) -> None:
        require_skills(actor, self._library)
        await asyncio.to_thread(self._staging.discard, ticket)

    async def _staged(self, actor: Actor, ticket: str) -> tuple[Staged, Files]:
        require_skills(actor, self._library)
        if not (staged := await asyncio.to_thread(self._staging.get, ticket)):
            raise NotFound("Nothing is staged under that ticket any more. Start again.")
        return staged, await asyncio.to_thread(self._staging.files, staged.review)

    async def _refuse_clash(self, package: Package, shadow: bool) -> None:
        catalog, slug = await self._library.catalog(), slugify(package.skill.name)
        if not package.skill.name.isprintable():
            raise InvalidInput("The skill's name holds invisible characters. Use another source.")
        folder = self._library.target_for(slug, catalog).parent
        other = catalog.find(slug)
        if other and (other.source == "library" or not shadow):
            fix = (
                "Update or remove that one."
                if other.source == "library"
                else ("To use this one in its place, add --shadow on the command line.")
            )
            raise Conflict(f"There is a {other.source} skill called {other.name} already. {fix}")
        if folder.exists():
            raise Conflict(f"{folder} is in the way. Move it, or give skills.dir another folder.")

    async def _stage(
        self,
        package: Package,
        ticket: str,
        report: Report,
        entry: Entry | None = None,
        known: Sequence[str] = (),
        old: Files | None = None,
        notes: Sequence[Finding] = (),
    ) -> Prepared:
        report("Scanning")
        catalog, ticket = await self._library.catalog(), ticket or secrets.token_hex(16)
        names = [] if old else [*known, *(skill.name for skill in catalog.skills)]

        def stage() -> Prepared:
            review = review_of(package, ticket, entry, names, old, self._library.machine)
            review = replace(review, findings=[*review.findings, *notes])
            listed = (entry.registry, entry.name) if entry else ("", "")
            pin = Pin(package.source, package.revision, review.hash, hashes(package.files), *listed)
            self._staging.save(Staged(slugify(package.skill.name), review, pin), package.files)
            return Prepared(review)

        return await asyncio.to_thread(stage)

    def _fetching(self, report: Report) -> Fetching:
        return Fetching(self._remote, self._staging.folder, report)

    def _registries(self, report: Report) -> Registries:
        urls, cache = self._config.settings.skills.registries, self._config.cache_dir / "registries"
        return Registries(urls, cache, self._clock, self._fetching(report))
