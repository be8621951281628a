"""Turns a file's bytes into text, whichever program saved it."""

import codecs
import re
from contextlib import suppress

_CJK = "[\u3040-\u30ff\u4e00-\u9fff]"
# Each code page with a pattern for the non-ASCII words that are usual in it.
_CODE_PAGES = {
    "cp1252": "(?i)(?=.*[a-z]|.$)[a-zß-öø-þœµºª²]+",
    "cp1250": "(?i)(?=.*[a-z])[a-záäąćčďéęěíľłńňóôöőřśšťúüůűýźżž]+",
    "cp1251": "[А-ЯЁІЇЄ]?[а-яёіїє]+|[А-ЯЁІЇЄ]+",
    "cp932": rf"(?:{_CJK}|[a-zA-Z])+",
    "gbk": rf"(?:{_CJK}|[a-zA-Z])+",
}


class BadInput(Exception):
    """Its message names the cause and the fix."""


def decode(data: bytes, encoding: str | None, notes: list[str]) -> str:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise BadInput("this is a workbook or an archive. Save the sheet as CSV and send that.")
    encoding = encoding or _unicode(data)
    if not encoding:
        encoding = _code_page(data)
        notes.append(f"not UTF-8, so read as {encoding}. If letters look wrong, use --encoding.")
    try:
        text = data.decode(encoding, "replace").replace("\ufeff", "").rstrip("\0\x1a")
    except LookupError:
        raise BadInput(f"there is no encoding {encoding}. Try utf-8 or cp1252.") from None
    if len(re.findall("[\0-\x08\x0e-\x1a]", text[:10_000])) > len(text[:10_000]) / 100:
        raise BadInput("this is binary data, not text. Save it as CSV and send that.")
    text = re.sub(r"\r+\n?", "\n", text.replace("\0", ""))
    # A table pasted from a chat may still be in its code fence.
    return re.sub(r"(?m)^```\w*$", "", text)


def _unicode(data: bytes) -> str | None:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    even, odd = data[:2000:2].count(0), data[1:2000:2].count(0)
    if abs(even - odd) > len(data[:2000]) / 10:
        return "utf-16-be" if even > odd else "utf-16-le"
    with suppress(UnicodeDecodeError):
        data.decode()
        return "utf-8"
    return None


def _code_page(data: bytes) -> str:
    sample = b"\n".join([line for line in data.splitlines() if not line.isascii()][:200])

    def fit(page: str) -> float:
        words = re.findall(r"(?:[^\W\d]|[\ufffd\ue000-\uf8ff])+", sample.decode(page, "replace"))
        foreign = [word for word in words if not word.isascii()]
        usual = sum(bool(re.fullmatch(_CODE_PAGES[page], word)) for word in foreign)
        return usual / len(foreign) if foreign else 1

    return max(_CODE_PAGES, key=fit)
