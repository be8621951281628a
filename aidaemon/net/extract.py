"""Finds the text in a download. It runs in a child process, which `web_fetch` starts."""

import codecs
import io
import re
from contextlib import suppress

from aidaemon.core.child_main import limit
from aidaemon.core.encoding import decode_text
from aidaemon.core.errors import InvalidInput

MAX_CHARS = 1_000_000
_MEMORY_BYTES = 2**30
# The daemon gives up sooner. This ends a parser that is stuck when its daemon is killed.
_CPU_SECS = 60

_CHARSET = re.compile(r"""(?:charset|encoding)\s*=\s*["']?([\w:.-]+)""", re.IGNORECASE)
_DECLARATION = re.compile(r"<(?:meta|\?xml)\s[^>]*", re.IGNORECASE)
_HTML_START = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html|head|body)", re.IGNORECASE)
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# Pages that declare the first are written in the second, and browsers read them so.
_SUPERSETS = {
    "iso8859-1": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}
_BINARY = "That is not a web page, text or a PDF, so it has no text to read."


def read(body: bytes, content_type: str, url: str) -> str:
    limit(_MEMORY_BYTES, _CPU_SECS)
    text = extract(body, content_type, url)
    return f"{text[:MAX_CHARS]}\n[The rest is too long to read.]" if len(text) > MAX_CHARS else text


def extract(body: bytes, content_type: str, url: str) -> str:
    kind = content_type.partition(";")[0].strip().lower()
    # By content, because servers label PDFs as anything, and error pages as PDFs.
    if body[:1024].lstrip().startswith(b"%PDF-"):
        return _pdf_text(body)
    if kind.startswith(("image/", "audio/", "video/", "font/")) and not kind.endswith("+xml"):
        raise InvalidInput(_BINARY)
    is_page = is_html(body, content_type)
    declarations = [content_type]
    if is_page or kind.endswith("xml"):
        declarations += _DECLARATION.findall(body[:4096].decode("latin-1"))
    try:
        # As in a browser: a byte-order mark counts first, then what the page declares.
        text = decode_text(body, None if body.startswith(_MARKS) else _declared(declarations))
    except InvalidInput:
        raise InvalidInput(_BINARY) from None
    if not is_page:
        return text
    from aidaemon.net.markup import html_text

    return html_text(text, url)


def is_html(body: bytes, content_type: str) -> bool:
    kind = content_type.partition(";")[0].strip().lower()
    return kind in ("text/html", "application/xhtml+xml") or (
        not kind.startswith("text/") and bool(_HTML_START.match(body))
    )


def _declared(declarations: list[str]) -> str | None:
    for label in _CHARSET.findall(" ".join(declarations)):
        with suppress(LookupError, UnicodeError):
            codec = codecs.lookup(label).name
            b"a".decode(codec, "replace")  # Python also has codecs, such as base64, for no text.
            return _SUPERSETS.get(codec, codec)
    return None


def _pdf_text(body: bytes) -> str:
    from pypdf import PdfReader

    document = PdfReader(io.BytesIO(body))
    if document.is_encrypted and not document.decrypt(""):
        raise InvalidInput("The PDF needs a password. Look for an open copy.")
    pages, size = [], 0
    for number, page in enumerate(document.pages, 1):
        if text := page.extract_text().strip():
            pages.append(f"[Page {number}]\n{text}")
        if (size := size + len(text)) > MAX_CHARS:
            break
    if not pages:
        raise InvalidInput("The PDF holds no text; it may be a scan. Look for another copy.")
    return "\n\n".join(pages)
