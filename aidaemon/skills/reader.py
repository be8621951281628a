"""Reads the headers of the files that were found, skipping those that haven't changed."""

import hashlib
import os
import re
from dataclasses import replace
from pathlib import Path

from aidaemon.core import codec
from aidaemon.core.encoding import decode_text
from aidaemon.core.errors import InvalidInput
from aidaemon.core.text import well_formed
from aidaemon.skills import manifest
from aidaemon.skills.header import BrokenSkill, load_yaml
from aidaemon.skills.scope import read_scope
from aidaemon.skills.skill import PLUGIN_VARIABLE, TITLE_KEY, Header, skill_id, slugify
from aidaemon.skills.skillfile import MAX_SKILL_BYTES, parse_skill
from aidaemon.skills.sources import POLICY, Found, unreadable
from aidaemon.skills.values import table

# Raise this when the same file would now give another Header.
_READER_VERSION = 6
_SKILL_PREFIX = re.compile(r"\Askill[-_. ]+(?=\w)", re.IGNORECASE)
_USUAL_BYTES = 2**16
_MAX_POLICY_BYTES = 64_000


class HeaderCache:
    def __init__(self, stored: dict[str, tuple[str, str]]) -> None:
        self._headers = {
            file: (signature, codec.load(Header, parsed))
            for file, (signature, parsed) in stored.items()
            if signature.startswith(f"{_READER_VERSION}/")
        }
        self.unsaved: list[tuple[str, str, str]] = []

    def header(self, found: Found) -> Header:
        if found.error:
            return _broken(found, found.error)
        signature = f"{_READER_VERSION}/{found.signature}"
        known_signature, known = self._headers.get(found.file, ("", None))
        if known and found.signature and signature == known_signature:
            return known
        try:
            header = parse_header(found, read_bytes(found.file))
            if found.policy and _only_by_name(found.policy):
                header = replace(header, manual=True)
        except OSError as error:
            return _broken(found, unreadable(error))
        except BrokenSkill as error:
            return _broken(found, str(error))
        self._headers[found.file] = (signature, header)
        self.unsaved.append((found.file, signature, codec.dump(Header, header)))
        return header

    def keep_only(self, files: set[str]) -> list[str]:
        gone = list(self._headers.keys() - files)
        for file in gone:
            del self._headers[file]
        return gone


def read_bytes(file: str) -> bytes:
    """One byte past the limit is enough to refuse a file."""
    if os.path.basename(file) in manifest.MANIFESTS:  # noqa: PTH119 (Path is slow)
        return manifest.joined(Path(file))
    with open(file, "rb") as stream:  # noqa: PTH123
        # Room for the limit takes longer to set aside than a usual file takes to read.
        start = stream.read(_USUAL_BYTES)
        rest = stream.read(MAX_SKILL_BYTES + 1 - len(start)) if len(start) == _USUAL_BYTES else b""
    return start + rest


def content_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def parse_header(found: Found, content: bytes) -> Header:
    name = well_formed(found.alias)
    name = _SKILL_PREFIX.sub("", name) if found.format == "document" else name
    placed = manifest.own_line if found.format == "skill.yaml" else str
    try:
        parsed = parse_skill(content, name, titled=found.format in ("skill.yaml", "document"))
    except BrokenSkill as error:
        whole = len(content) <= MAX_SKILL_BYTES
        return _broken(found, placed(str(error)), content_hash(content) if whole else "")
    applies_to, standards, faults = read_scope(parsed.header)
    slug, problems = slugify(parsed.name), (*map(placed, parsed.warnings), *faults)
    if found.format in ("SKILL.md", "skill.yaml") and slugify(found.alias) != slug:
        folder = well_formed(found.alias)
        problems += (f"Its name is {parsed.name} but its folder is {folder}; both work.",)
    title = parsed.metadata.get(TITLE_KEY)
    return Header(
        id=skill_id(slug),
        slug=slug,
        name=" ".join(title.split())
        if isinstance(title, str) and slugify(title) == slug
        else parsed.name,
        hash=content_hash(content),
        description=parsed.description,
        triggers=parsed.triggers,
        examples=parsed.examples,
        when_to_use=parsed.when_to_use,
        version=parsed.version,
        manual=parsed.manual,
        metadata=parsed.metadata,
        problems=problems,
        applies_to=applies_to,
        standards=standards,
        body_chars=len(parsed.body),
        takes_arguments=parsed.arguments is not None,
        argument_names=parsed.arguments or (),
        uses_plugin=PLUGIN_VARIABLE in parsed.body,
    )


def _broken(found: Found, problem: str, digest: str = "") -> Header:
    name = well_formed(found.alias)
    slug = slugify(name)
    return Header(skill_id(slug), slug, name, digest, problems=(well_formed(problem),), broken=True)


def _only_by_name(file: str) -> bool:
    """A file that makes no sense sets no policy."""
    with Path(file).open("rb") as stream:
        data = stream.read(_MAX_POLICY_BYTES)
    try:
        policy = table(table(load_yaml(decode_text(data), 1), POLICY).get("policy"), "`policy`")
    except InvalidInput:
        return False
    return str(policy.get("allowimplicitinvocation")).lower() in ("false", "no", "off")
