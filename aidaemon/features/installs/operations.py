"""Finding skills elsewhere, and installing them in two steps: stage and review, then confirm."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from aidaemon.core.errors import Conflict, Forbidden, InvalidInput
from aidaemon.core.people import Actor
from aidaemon.core.text import clip, fenced
from aidaemon.engine.feed import Report
from aidaemon.engine.skills import SkillRow
from aidaemon.features.installs.offers import EXACT, Choice, Entry, Offer, Shelf, ranked
from aidaemon.features.installs.pins import installed_from, require_skills
from aidaemon.features.installs.review import Finding, Review, diff_folders
from aidaemon.features.installs.sources import parse_source
from aidaemon.features.installs.staging import Staging
from aidaemon.features.installs.standing import Standing, standing_of
from aidaemon.skills.folders import Files, hash_of, read_folder
from aidaemon.skills.hidden import text_of, visible
from aidaemon.skills.library import Library
from aidaemon.skills.lockfile import Pin
from aidaemon.skills.skill import Skill, slugify
from aidaemon.skills.targets import refuse_if_locked

if TYPE_CHECKING:
    from aidaemon.features.installs.fetch.downloader import Downloader
    from aidaemon.features.installs.fetch.package import Download
    from aidaemon.features.installs.fetch.registries import Registries

_MAX_DIFF_CHARS = 3000


@dataclass(frozen=True)
class Offers:
    offers: list[Offer]
    # Before the limit.
    total: int
    problems: list[str]
    # When the oldest of the listings was fetched.
    fetched_at: float
    stale: bool


@dataclass(frozen=True)
class Prepared:
    """A review, or else a choice, or else only a message."""

    review: Review | None = None
    choices: tuple[Offer, ...] = ()
    message: str = ""


@dataclass(frozen=True)
class Installs:
    library: Library
    staging: Staging
    downloader: Callable[[Report], "Downloader"]
    registries: Callable[[Report], "Registries"]

    async def browse(
        self,
        actor: Actor,
        report: Report,
        query: str = "",
        limit: int = 20,
        refresh: bool = False,
        *,
        offset: int = 0,
        offline: bool = False,
    ) -> Offers:
        """`offline` asks no registry, and gives what was last heard."""
        require_skills(actor, self.library)
        registries = self.registries(report)
        listing = await registries.listing(registries.urls if refresh else (), offline=offline)
        shelf = Shelf(listing.entries, await installed_from(self.library))

        def search() -> Offers:
            entries = ranked(listing.entries, query)
            offers = list(shelf.offers(entries[offset : offset + limit]))
            return Offers(offers, len(entries), listing.problems, listing.fetched_at, listing.stale)

        return await asyncio.to_thread(search)

    async def add(
        self,
        actor: Actor,
        report: Report,
        source: str,
        name: str = "",
        *,
        local: bool = False,
        shadow: bool = False,
        anyway: bool = False,
        ticket: str = "",
    ) -> Prepared:
        """`local` is only for what the owner typed. `shadow` lets it hide a built-in namesake.

        With `anyway` no namesake stops the review, and the caller shows its `standing`.
        """
        require_skills(actor, self.library)
        got = await self.downloader(report).package(parse_source(source, local=local), name)
        if isinstance(got, list):
            message = f"It holds {len(got):,} skills or plugins. Choose one."
            return Prepared(choices=tuple(map(Offer.of, got)), message=message)
        await self._check_name(got, shadow, anyway)
        return Prepared(await self.staging.add(got, report, ticket))

    async def install(
        self,
        actor: Actor,
        report: Report,
        name: str,
        *,
        shadow: bool = False,
        anyway: bool = False,
        ticket: str = "",
    ) -> Prepared:
        """NAME, NAME@REGISTRY, an offer's reference, ClawHub's @OWNER/SLUG, or PLUGIN:SKILL."""
        # No registry can take over a name on ClawHub by listing it.
        if name.startswith("@") and not EXACT.fullmatch(name):
            return await self.add(actor, report, name, shadow=shadow, anyway=anyway, ticket=ticket)
        require_skills(actor, self.library)
        found, listing, pick = await self.registries(report).find(name)
        if len(found) > 1:
            choices = (_choice(Offer.of(entry), entry, pick) for entry in found)
            return Prepared(None, tuple(choices), "Several entries have that name. Choose one.")
        entry = found[0]
        got = await self.downloader(report).package(entry.source, pick, name=entry.name)
        if isinstance(got, list):
            inside = (replace(Offer.of(e), name=f"{entry.name}:{e.name}") for e in got)
            choices = (_choice(offer, entry, offer.reference) for offer in inside)
            return Prepared(None, tuple(choices), f"It holds {len(got):,} skills. Choose one.")
        await self._check_name(got, shadow, anyway)
        # The registry that is down may be the one that the owner had in mind.
        notes = [Finding("warn", "registry-down", problem) for problem in listing.problems]
        listed = [other.name for other in listing.entries]
        review = await self.staging.add(got, report, ticket, entry, listed=listed, notes=notes)
        return Prepared(review)

    async def update(
        self, actor: Actor, report: Report, name: str, *, force: bool = False, ticket: str = ""
    ) -> Prepared:
        """`force` gives up local edits, which stay as a revision."""
        require_skills(actor, self.library)
        skill = (await self.library.catalog()).get(name)
        refuse_if_locked(skill)
        slug = skill.header.slug
        pin = (await self.library.installed.pins()).get(slug)
        if not (pin and skill.folder and skill.source == "library"):
            raise Conflict(f"{skill.name} was not installed from a source, so it has no updates.")
        old = await asyncio.to_thread(read_folder, skill.folder)
        if hash_of(old) != pin.hash and not force:
            raise Conflict(await self._local_edits(skill, pin, old))
        source, entry = replace(pin.source, digest=""), None
        registries = self.registries(report)
        if pin.registry in registries.urls:
            entry = await registries.current(pin.registry, pin.listed_as, pin.source)
            # A plugin's entry names its repository, and the pin the skill inside.
            same_place = entry.source.url == source.url or entry.source.kind == source.kind == "git"
            source = replace(entry.source, path=source.path) if same_place else entry.source
        got = await self.downloader(report).package(source, name=slug, search=True)
        if isinstance(got, list) or slugify(got.skill.name) != slug:
            raise Conflict(f"The source of {skill.name} now holds another skill. Add that anew.")
        if hash_of(got.files) == hash_of(old) == pin.hash:
            return Prepared(message=f"{skill.name} is up to date.")
        moved = Finding("warn", "moved", visible(f"It used to come from {pin.source}."))
        notes = [moved] if str(got.source) != str(pin.source) else []
        if edits := clip(", ".join(pin.changes(old)), 500):
            news = " The source has nothing new." if hash_of(got.files) == pin.hash else ""
            message = f"This replaces the edits made here: {edits}. They are kept as a revision."
            notes.append(Finding("warn", "edited", visible(message + news)))
        return Prepared(await self.staging.add(got, report, ticket, entry, old=old, notes=notes))

    async def review(self, actor: Actor, ticket: str) -> Review | None:
        require_skills(actor, self.library)
        staged = await asyncio.to_thread(self.staging.get, ticket)
        return staged.review if staged else None

    async def keep_choice(self, actor: Actor, choice: Choice) -> str:
        """Gives a ticket, by which one can come back for another of its skills."""
        require_skills(actor, self.library)
        return await asyncio.to_thread(self.staging.keep_choice, choice)

    async def choice(self, actor: Actor, ticket: str) -> Choice | None:
        require_skills(actor, self.library)
        if not (choice := await asyncio.to_thread(self.staging.choice, ticket)):
            return None
        own = {visible(str(at)): name for at, name in (await installed_from(self.library)).items()}
        return replace(choice, offers=tuple(o.beside(own.get(o.source, "")) for o in choice.offers))

    async def standing(self, actor: Actor, review: Review) -> Standing:
        require_skills(actor, self.library)
        return await standing_of(self.library, review.name, review.replaces)

    async def texts(self, actor: Actor, ticket: str) -> dict[str, str]:
        """Every staged file that is text, with hidden characters spelled out."""
        require_skills(actor, self.library)
        _, files = await asyncio.to_thread(self.staging.open, ticket)
        texts = ((path, text_of(data)) for path, data in files.items())
        return await asyncio.to_thread(lambda: {visible(p): visible(t) for p, t in texts if t})

    async def confirm(self, actor: Actor, ticket: str, hash: str, override: str = "") -> SkillRow:
        """Install the staged bytes. Findings that block need `override` to name the hash too."""
        require_skills(actor, self.library)
        staged, files = await asyncio.to_thread(self.staging.open, ticket)
        review, slug, pin = staged.review, staged.slug, staged.pin
        if hash != review.hash:
            raise Conflict("What is staged has another hash than the one approved. Start again.")
        if review.refuses(override):
            raise Forbidden(
                f"{review.name} is blocked by its findings. If you have read them and trust it, "
                f"run the command again with --override {review.short_hash}."
            )
        skill = await self.library.install(slug, files, pin, actor.person, review.replaces)
        await self.discard(actor, ticket)
        return SkillRow.of(skill)

    async def discard(self, actor: Actor, ticket: str) -> None:
        require_skills(actor, self.library)
        await asyncio.to_thread(self.staging.discard, ticket)

    async def _check_name(self, package: "Download", shadow: bool, anyway: bool) -> None:
        if not package.skill.name.isprintable():
            raise InvalidInput("The skill's name holds invisible characters. Use another source.")
        if not anyway:
            (await standing_of(self.library, package.skill.name)).require_clear(shadow)

    async def _local_edits(self, skill: Skill, pin: Pin, now: Files) -> str:
        """Why an update stops."""
        changes, slug = clip(", ".join(pin.changes(now)), 500), skill.header.slug
        text = (
            f"{skill.name} was edited after it was installed: {changes}. Nothing was changed. "
            f"`aidaemon skills update {slug} --force` replaces the edits, and keeps them as a "
            "revision. So does an update from its page in the console."
        )
        if installed := await self.library.installed.as_installed(slug, pin.hash):
            edits = await asyncio.to_thread(diff_folders, installed, now)
            text += f"\n\n{fenced(clip(edits, _MAX_DIFF_CHARS))}"
        return text


def _choice(offer: Offer, entry: Entry, pick: str) -> Offer:
    reference = f"{entry.reference}:{pick}" if pick else entry.reference
    return replace(offer, reference=reference, ambiguous=True)
