"""Turns the bytes of a user's text file into text, whichever editor saved it."""

import codecs
import re
from collections import Counter
from contextlib import suppress

from aidaemon.core.errors import InvalidInput

# UTF-32 comes first because its little-endian mark starts with that of UTF-16.
_BYTE_ORDER_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_ESCAPED_BYTE = re.compile(r"[\udc80-\udcff]")
_NON_ASCII = re.compile(r"[^\x00-\x7f]")
_WORD = re.compile(r"[^\W\d_]{2,}")
_PUNCTUATION = frozenset("‘’‚“”„«»–—…•·€£§©®™°±×÷¿¡\xa0\xad，。、：；！？（）「」《》")

# charset-normalizer needs a few paragraphs to tell code pages apart, and a skill may have one
# accented word. So the usual languages are recognised first, by their letters.
_ACCENTED_ALPHABETS = (
    ("cp1252", "àâæçéèêëîïôœùûü"),  # French
    ("cp1252", "äöüßé"),  # German
    ("cp1252", "áéíñóúüºª"),  # Spanish
    ("cp1252", "áàâãçéêíóôõúºª"),  # Portuguese
    ("cp1252", "àèéìòóù"),  # Italian
    ("cp1252", "åäæöøé"),  # Nordic
    ("cp1250", "ąćęłńóśźż"),  # Polish
    ("cp1250", "áäčďéěíľňóôřšťúůýž"),  # Czech and Slovak
    ("cp1250", "áéíóöőúüű"),  # Hungarian
    ("cp1254", "âçğıİöşü"),  # Turkish
)
_KANA = "".join(map(chr, range(0x3041, 0x30FD)))
_EVERYDAY_HANZI = bytes(
    byte for lead in range(0xB0, 0xD8) for trail in range(0xA1, 0xFF) for byte in (lead, trail)
).decode("gb2312", "ignore")
# Each code page with its commonest letters, and the least share of a text that they make up.
_COMMON_LETTERS = (
    ("cp932", _KANA, 0.2),
    ("euc_jp", _KANA, 0.3),
    ("cp1251", "оеаинтсрвлкі", 0.5),
    ("cp949", "이다는을를에의가하고지로서기은한리사요니스트어인대수자시적위드및", 0.15),
    ("gb18030", _EVERYDAY_HANZI, 0.85),
    ("cp950", "的一是不了在有我這個們中來上大為和用要時以可會文程式查", 0.1),
    ("cp1251", "ОЕАИНТСРВЛКоеаинтсрвлк", 0.6),
    ("koi8_r", "оеаинтсрвлк", 0.6),
    ("cp866", "оеаинтсрвлк", 0.7),
    ("cp1255", "יוהלארתמב", 0.6),
    ("cp1256", "اليمونرتة", 0.55),
    ("cp1251", "абвгдеёжзийклмнопрстуфхцчшщъыьэюяєії", 0.65),
    ("cp1253", "αοιετνσςηάέίό", 0.6),
)


def decode_text(data: bytes) -> str:
    """Return the text with LF line ends and no byte-order mark; refuse binary data."""
    # Joining files leaves repeated marks; DOS tools and interrupted writes pad the end.
    text = _decode(data).lstrip("\ufeff").rstrip("\x1a\0")
    if "\0" in text or _is_noise(text) or (not text and b"\0" in data):
        raise _not_text()
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _decode(data: bytes) -> str:
    for marks, codec in _BYTE_ORDER_MARKS:
        if data.startswith(marks):
            text = data.decode(codec, "replace")
            if text.count("\ufffd") > max(1, len(text) / 100):
                raise _not_text()
            return text
    if b"\0" in data and (wide := _unmarked_utf16(data)):
        return wide
    try:
        return data.decode()
    except UnicodeDecodeError:
        if _is_noise(data.rstrip(b"\0").decode("latin-1")):
            raise _not_text() from None
        return _damaged_utf8(data) or _legacy(data.removeprefix(codecs.BOM_UTF8))


def _unmarked_utf16(data: bytes) -> str | None:
    """Spaces, digits and line ends give a zero byte each, all on the same side of the pair."""
    even, odd = data[0::2].count(0), data[1::2].count(0)
    if abs(even - odd) < max(2, len(data) / 100, min(even, odd)):
        return None
    text = _try_decode(data, "utf-16-be" if even > odd else "utf-16-le")
    return None if _is_noise(text) else text


def _damaged_utf8(data: bytes) -> str | None:
    """Read UTF-8 into which a few bytes were pasted from a Windows code page."""
    text = data.decode("utf-8", "surrogateescape")
    if len(_ESCAPED_BYTE.findall(text)) * 3 > len(_NON_ASCII.findall(text)):
        return None
    return _ESCAPED_BYTE.sub(
        lambda stray: stray[0].encode("utf-8", "surrogateescape").decode("cp1252", "replace"), text
    )


def _legacy(data: bytes) -> str:
    for codec, alphabet in _ACCENTED_ALPHABETS:
        text = _try_decode(data, codec)
        if text and _share(text, alphabet + alphabet.upper()) > 0.97 and _is_latin(text):
            return text
    for codec, letters, least_share in _COMMON_LETTERS:
        text = _try_decode(data, codec)
        if text and _share(text, letters) >= least_share and not _is_jumbled(text):
            return text
    return _detect(data)


def _detect(data: bytes) -> str:
    from charset_normalizer import from_bytes  # Slow to import, and rarely needed.

    # Left to choose among a hundred code pages, it picks ones that no editor writes.
    likely = [f"cp{page}" for page in (*range(1250, 1259), 874, 932, 949, 950)]
    best = from_bytes(data, cp_isolation=[*likely, "gb18030", "mac_roman"]).best()
    return str(best) if best else data.decode("cp1252", "replace")


def _try_decode(data: bytes, codec: str) -> str:
    with suppress(UnicodeDecodeError):
        return data.decode(codec)
    return ""


def _share(text: str, letters: str) -> float:
    """The part of the text's non-ASCII characters, punctuation aside, that are these letters."""
    counts = Counter(char for char in _NON_ASCII.findall(text) if char not in _PUNCTUATION)
    found = sum(count for char, count in counts.items() if char in letters)
    return found / counts.total() if counts else 1.0


def _is_latin(text: str) -> bool:
    """Latin words mix accents with plain letters; other scripts misread as Latin do not."""
    accented = [word for word in _WORD.findall(text) if not word.isascii()]
    mixed = sum(min(word).isascii() for word in accented)
    return mixed >= 0.8 * len(accented)


def _is_jumbled(text: str) -> bool:
    """Other scripts misread as Cyrillic have capitals in the middle of their words."""
    return len(re.findall("[а-я][А-Я]", text)) > len(text) / 100


def _is_noise(text: str) -> bool:
    return len(_CONTROL.findall(text)) > max(1, len(text) / 50)


def _not_text() -> InvalidInput:
    return InvalidInput("the file holds binary data, not text. Save it as plain text in UTF-8.")
