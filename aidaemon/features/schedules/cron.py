"""Rewrites the cron lines that cronsim doesn't take as ones that it does."""

import re

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_DAYS = "sun mon tue wed thu fri sat"
# Each field's values, and their names.
_FIELDS = (
    (range(60), ""),
    (range(24), ""),
    (range(1, 32), ""),
    (range(1, 13), _MONTHS),
    (range(7), _DAYS),
)
_RANGE = re.compile(r"(\w+)-(\w+)(?:/([1-9]\d*))?")


def cron_line(text: str) -> str | None:
    """None for what is no cron line. `text` is in lower case."""
    if text.startswith("@"):
        if text not in _NICKNAMES:
            raise ValueError(f"those with an @ are {', '.join(_NICKNAMES)} and @every")
        return _NICKNAMES[text]
    fields = text.split()
    if len(fields) != len(_FIELDS) or text[0] not in "*0123456789":
        return None
    return " ".join(
        ",".join(_unwrapped(part, values, names) for part in field.split(","))
        for field, (values, names) in zip(fields, _FIELDS, strict=True)
    )


def _unwrapped(part: str, values: range, names: str) -> str:
    """A range that runs over the end, such as fri-mon or 22-2, as a list."""
    known = {f"{value:0{width}}": value for value in values for width in (1, 2)}
    known |= dict(zip(names.split(), values, strict=False))
    known |= {"7": 7} if names == _DAYS else {}
    given = _RANGE.fullmatch(part)
    if not (given and given[1] in known and given[2] in known):
        return part
    first, last = known[given[1]], known[given[2]]
    if first <= last:
        return part
    run = [*range(first, values.stop), *range(values.start, last + 1)]
    return ",".join(map(str, run[:: int(given[3] or 1)]))
