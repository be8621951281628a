"""Plans what goes into the state folder. Each step calls the operation that a person would."""

import hashlib
import json
import re
import tempfile
import textwrap
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO

import tzlocal

from aidaemon.core.errors import AidaemonError
from aidaemon.core.text import counted, one_line, well_formed
from aidaemon.core.words import words
from aidaemon.features.history import Imports, Recall, Said, in_batches
from aidaemon.features.installs import Installs, Review, render
from aidaemon.features.memory import MAX_PERSONA_CHARS, MAX_VALUE_CHARS, Memory, Persona
from aidaemon.features.moving.found import Found, Schedule
from aidaemon.features.moving.steps import Step
from aidaemon.features.schedules import MAX_NAME_CHARS, MAX_SCHEDULES, Schedules
from aidaemon.skills.checklist import lines
from aidaemon.skills.skill import slugify
from aidaemon.ui.session import Session, Unreachable

_KEY_WORDS, _KEY_CHARS = 6, 60
# A shorter one, such as "ollama", is a placeholder that a skill may well mention.
_REAL_SECRET_CHARS = 12
# Those that the move adds to the config, by skill and name.
Variables = Mapping[str, Mapping[str, object]]


@dataclass(frozen=True)
class Contents:
    here: Session
    found: Found
    secrets: list[str]
    hide: Callable[[str], str]
    # Holds what is staged until the move is over.
    stack: ExitStack

    def persona(self) -> Iterator[Step]:
        if not (text := self._clean(self.found.persona)):
            return
        now, size = self.here.call(Persona.show), counted(len(text), "character")
        step = partial(Step, "persona", Path(now.path).name)
        if now.text or (now.problem and now.revision != ""):
            yield step("here", "There is a persona.")
        elif len(text) > MAX_PERSONA_CHARS:
            yield step("left", f"It has {size}, and the limit is {MAX_PERSONA_CHARS:,}.")
        else:
            save = partial(self.here.call, Persona.save, text, now.stamp)
            yield step("new", f"{size}: {one_line(text, 70)}", save)

    def facts(self) -> Iterator[Step]:
        known = self.here.call(Memory.facts)
        values = {one_line(fact.value) for fact in known}
        labels = {_label(fact.category, fact.key) for fact in known}
        for category, key, text in self._keyed_facts():
            step = partial(Step, "fact", f"{category}: {key}")
            if one_line(text) in values:
                yield step("here")
            elif _label(category, key) in labels:
                yield step("here", "A fact with that key says something else.")
            else:
                add = partial(self.here.call, Memory.add, category, key, text)
                yield step("new", "" if text == key else one_line(text, 200), add)

    def _keyed_facts(self) -> Iterator[tuple[str, str, str]]:
        labels, texts = set(), set()
        for fact in self.found.facts:
            for text in _pieces(self._clean(fact.text)):
                if one_line(text) in texts:
                    continue
                start = self._clean(fact.key) or " ".join(text.split()[:_KEY_WORDS])
                key = one_line(start, _KEY_CHARS)
                if _label(fact.category, key) in labels:
                    key += f" {hashlib.sha256(text.encode()).hexdigest()[:6]}"
                labels.add(_label(fact.category, key))
                texts.add(one_line(text))
                yield fact.category, key, text

    def skills(self, report: Callable[[str], None], variables: Variables) -> Iterator[Step]:
        taken = set()
        for folder in self.found.skills:
            report(f"Reviewing {folder.name}")
            try:
                step = self._skill(folder, variables)
            except Unreachable:
                raise
            except AidaemonError as error:
                step = Step("skill", folder.name, "left", str(error))
            if step.do and slugify(step.name) in taken:
                step = Step("skill", str(folder), "left", "Another one there has the same name.")
            taken.add(slugify(step.name))
            yield step

    def _skill(self, folder: Path, variables: Variables) -> Step:
        call, path = self.here.call, str(folder.resolve())
        review = call(Installs.add, lambda _: None, path, local=True, anyway=True).review
        if not review:
            return Step("skill", folder.name, "left", "It holds several skills.")
        self.stack.callback(call, Installs.discard, review.ticket)
        step = partial(Step, "skill", review.name)
        standing = call(Installs.standing, review)
        if other := standing.namesake:
            return step("here", f"A {other.source} skill has that name." if standing.hides else "")
        if standing.obstacle:
            return step("left", standing.obstacle)
        real = [secret for secret in self.secrets if len(secret) >= _REAL_SECRET_CHARS]
        for file, text in call(Installs.texts, review.ticket).items():
            if any(secret in text for secret in real):
                fix = "Take it out, import again, and give it with `aidaemon secrets set`."
                return step("left", f"Its {file} holds one of your secrets. {fix}")
        if review.blocked:
            fix = f"Its findings block it. To decide yourself: `aidaemon skills add {folder}`"
            return step("left", "\n".join([fix, *map(str, review.findings)]))
        install = partial(call, Installs.confirm, review.ticket, review.hash)
        review = _with_variables(review, variables.get(slugify(review.name), {}))
        return step("new", _in_short(review), install, render(review))

    def schedules(self) -> Iterator[Step]:
        known = {one.name.casefold() for one in self.here.call(Schedules.list)}
        room, names = MAX_SCHEDULES - len(known), Counter[str]()
        for one in self.found.schedules:
            # With room for the number that tells namesakes apart.
            name = one_line(self._clean(one.name), MAX_NAME_CHARS - 6) or "Imported"
            names[name.casefold()] += 1
            name += f" ({number})" if (number := names[name.casefold()]) > 1 else ""
            if name.casefold() in known:
                yield Step("schedule", name, "here")
            elif one.maker and one.maker not in self.found.owners:
                why = f"It was made by {one.maker}, who is not known as the owner."
                yield Step("schedule", name, "left", why)
            elif room <= 0:
                yield Step("schedule", name, "left", f"The limit is {MAX_SCHEDULES} schedules.")
            else:
                yield (step := self._schedule(name, one))
                room -= step.status == "new"

    def _schedule(self, name: str, one: Schedule) -> Step:
        zone = one.timezone or tzlocal.get_localzone_name() or ""
        prompt, text = self._clean(one.prompt), self._clean(one.text)
        try:
            self.here.call(Schedules.vet, one.when, zone, prompt or text)
        except Unreachable:
            raise
        except AidaemonError as error:
            return Step("schedule", name, "left", str(error))
        detail = f"Paused. {one.when} ({zone}): {one_line(prompt or text, 200)}\n{one.note}"
        create = partial(self.here.call, Schedules.create, name, one.when, prompt, text, zone)
        return Step("schedule", name, "new", detail.strip(), partial(create, paused=True))

    def history(self, report: Callable[[str], None]) -> Iterator[Step]:
        """It waits in a file with no name, so that memory stays flat and the plan is what comes."""
        spool = self.stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        total = new = 0
        for batch in in_batches(self._messages()):
            total += len(batch)
            report(f"Read {counted(total, 'message')}")
            if fresh := self.here.call(Imports.count_new, batch):
                new += fresh
                spool.write(json.dumps(batch) + "\n")
        if new:
            whose = ", ".join(["this machine", *sorted(self.found.owners)])
            detail = f"The owner's private chats, from {whose}."
            keep = partial(self._keep, spool)
            yield Step("history", counted(new, "message"), "new", detail, keep)
        if total > new:
            yield Step("history", counted(total - new, "message"), "here")

    def _messages(self) -> Iterator[Said]:
        for source in self.found.history:
            with self.found.reading("history", "the rest"):
                for said in source:
                    if text := self._clean(said.text):
                        yield said._replace(conversation=well_formed(said.conversation), text=text)

    def _keep(self, spool: IO[str]) -> None:
        spool.seek(0)
        for line in spool:
            name, batch = uuid.uuid4().hex, [Said(*said) for said in json.loads(line)]
            self.here.call(Imports.stage, name, batch)
            self.here.call(Imports.finish, name, len(batch))
        if not self.here.is_served:
            self.here.call(Recall.index_words)

    def _clean(self, text: str) -> str:
        return self.hide(text).strip()


def _label(category: str, key: str) -> tuple[str, ...]:
    return (*words(category), "/", *(words(key) or [key]))


def _pieces(text: str) -> list[str]:
    """Paragraphs, if the whole is more than a fact can hold."""
    if len(text) <= MAX_VALUE_CHARS:
        return [text] if text else []
    paragraphs = re.split(r"\n\s*\n", text)
    wrap = partial(textwrap.wrap, width=MAX_VALUE_CHARS, replace_whitespace=False)
    return [piece.strip() for paragraph in paragraphs for piece in wrap(paragraph)]


def _with_variables(review: Review, coming: Mapping[str, object]) -> Review:
    """The review knows only what is here before the move."""
    needs = (
        replace(need, present=True, note="this import brings it", command="")
        if need.kind == "variable" and coming.get(need.name)
        else need
        for need in review.needs
    )
    return replace(review, needs=tuple(needs))


def _in_short(review: Review) -> str:
    head = f"{counted(len(review.files), 'file')}: {one_line(review.description, 100)}"
    needs = lines(review.needs) if review.needs else ()
    return "\n".join([head, *review.permissions, *needs, *map(str, review.findings)])
