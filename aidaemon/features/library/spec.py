"""The Agent Skills specification, as strictly as its reference validator reads it.

We load far more than this allows; other assistants may not.
"""

from collections.abc import Iterator
from typing import Any

import yaml

from aidaemon.core.text import normalized
from aidaemon.skills.header import LOADER

_FIELDS = ("name", "description", "license", "compatibility", "metadata", "allowed-tools")
_LONGEST = {"name": 64, "description": 1024, "compatibility": 500}
_NOT_STRICT = {
    yaml.FlowSequenceStartToken: "a [bracketed] list",
    yaml.FlowMappingStartToken: "a {braced} table",
    yaml.AnchorToken: "an anchor",
    yaml.TagToken: "a tag",
}


def violations(content: bytes, folder_name: str) -> list[str]:
    """For a file that our own reader has accepted."""
    try:
        text = content.decode()
    except UnicodeDecodeError:
        return ["Save it as UTF-8."]
    parts = text.split("---", 2)
    if parts[0] or len(parts) < 3:
        return ["Start it with a header between two lines of ---, with no byte order mark."]
    try:
        for token in yaml.scan(parts[1], LOADER):
            if kind := _NOT_STRICT.get(type(token)):
                line = token.start_mark.line + 1
                return [f"Line {line} has {kind}. Write it as indented lines, or in quotes."]
        if repeated := next(_repeated_keys(yaml.compose(parts[1], LOADER)), None):
            return [f"The key {repeated} is there twice. Keep one."]
        header = yaml.load(parts[1], LOADER)
    except yaml.YAMLError:
        return ["Its header is not valid YAML, or holds ---. Put values with colons in quotes."]
    return list(_field_problems(header if isinstance(header, dict) else {}, folder_name))


def _repeated_keys(node: yaml.Node | None) -> Iterator[str]:
    if isinstance(node, yaml.MappingNode):
        keys = [str(key.value) for key, _ in node.value]
        yield from (key for key in keys if keys.count(key) > 1)
        for _, value in node.value:
            yield from _repeated_keys(value)


def _field_problems(header: dict[str, Any], folder_name: str) -> Iterator[str]:
    if extra := [key for key in header if key not in _FIELDS]:
        yield f"The specification has no key {', '.join(extra)}. Move it under metadata."
    for key, longest in _LONGEST.items():
        value = header.get(key, "")
        if not isinstance(value, str) or (key != "compatibility" and not value.strip()):
            yield f"Give it a {key}, as plain text."
        elif len(value) > longest:
            yield f"Its {key} has {len(value):,} characters. Cut it to {longest:,}."
    if isinstance(name := header.get("name"), str) and name.strip():
        name = normalized("NFKC", name.strip())
        if name != name.lower() or not all(part.isalnum() for part in name.split("-")):
            yield "Write its name in lower-case letters and digits, with single hyphens between."
        if name != normalized("NFKC", folder_name):
            yield f"Its name is {name} and its folder {folder_name}. Make them the same."
