import pytest

from aidaemon.core.errors import InvalidInput
from aidaemon.features.web.fetch import PageReader
from aidaemon.net.extract import MAX_CHARS, extract
from aidaemon.net.guard import Response
from tests.net.server import pdf

URL = "https://site.test/docs/page"


def response(body, kind):
    return Response(URL, 200, {"Content-Type": kind}, body)


def test_a_page_keeps_its_structure_and_puts_its_content_first():
    html = b"""<title>Tea &amp; cake</title><style>p {}</style>
    <nav><a href="/">Home</a></nav>
    <main><h1>Brewing</h1><script>track()</script><!-- note -->
    <p>Use <b>hot</b>
       water, see <a href="../a b?x=1&amp;y=2">this</a>.<span hidden>secret</span>
    <ul><li>One<li><li><a href="javascript:go()">Two</a></ul>
    <table><tr><th>Tea<th>Minutes<tr><td>Green<td>2</table>
    <pre>if hot:\n    pour()</pre><p style="display: none">unseen</p></main>"""
    assert extract(html, "text/html", URL) == (
        "Title: Tea & cake\n\n# Brewing\n\n"
        "Use **hot** water, see this <https://site.test/a%20b?x=1&y=2>.\n\n- One\n- Two\n\n"
        "| Tea | Minutes |\n| --- | --- |\n| Green | 2 |\n\n```\nif hot:\n    pour()\n```\n\n"
        "---\n\nHome <https://site.test/>"
    )


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ('<base href="/v2/"><a href="x">X</a>', "X <https://site.test/v2/x>"),
        ('<a href="http://[">X</a> <a href>Y</a>', "X Y"),
        ("<body role=main>All</body>", "All"),
        ("<html role=main>All</html>", "All"),
        ("<span>" * 5000 + "Deep", "Deep"),
        ("", ""),
        ("<body hidden>All", ""),
        ('<a href="/" title="tip">a_b*</a><img hidden alt="no">', "a_b* <https://site.test/>"),
        ("<table><tr><td colspan=2>A<tr><td>B<td>C", "| A |  |\n| --- | --- |\n| B | C |"),
        ("<table><tr><td><h1>Laid out</h1><pre>a\n b</pre>", "# Laid out\n\n```\na\n b\n```"),
    ],
    ids=range(10),
)
def test_odd_pages(html, text):
    assert extract(html.encode(), "text/html", URL) == text


def test_what_is_too_deep_for_markdown_still_hides_what_is_unseen():
    html = "<blockquote><ul><li>" * 100 + "<!--secret--><p title=secret>Deep<i hidden>secret"
    text = extract(html.encode(), "text/html", URL)
    assert "Deep" in text
    assert "secret" not in text


@pytest.mark.parametrize(
    ("body", "kind", "text"),
    [
        ("<p>Чай".encode("koi8-r"), "text/html; charset=KOI8-R", "Чай"),
        ('<meta charset="shift_jis"><p>お茶①'.encode("cp932"), "text/html", "お茶①"),
        ("<p>5 €".encode("cp1252"), "text/html; charset=iso-8859-1", "5 €"),
        ("<p>thé".encode("utf-8-sig"), "text/html; charset=iso-8859-1", "thé"),
        ("<p>du thé".encode("cp1252"), "text/html", "du thé"),
        ("<p>Чай".encode() + b"\xe9", "text/html; charset=utf-8", "Чай\ufffd"),
        ("<p>thé".encode(), "text/html; charset=base64", "thé"),
        (b"<!DOCTYPE html><p>tea", "", "tea"),
        (b"<html>  as it is", "text/plain", "<html>  as it is"),
        (b'{"a":  "<b>"}', "application/json", '{"a":  "<b>"}'),
    ],
)
def test_charsets_and_types(body, kind, text):
    assert extract(body, kind, URL) == text


@pytest.mark.parametrize("password", [None, ""])
def test_a_pdf_is_read_whatever_its_label(password):
    text = extract(pdf("One", "Two", password=password), "application/octet-stream", URL)
    assert text == "[Page 1]\nOne\n\n[Page 2]\nTwo"


@pytest.mark.parametrize(
    ("body", "kind", "problem"),
    [
        (b"GIF89a", "image/gif", "not a web page"),
        (bytes(range(256)), "application/zip", "not a web page"),
        (bytes(range(256)), "text/plain; charset=latin1", "not a web page"),
        (pdf(""), "application/pdf", "scan"),
        (pdf("One", password="pw"), "application/pdf", "password"),
    ],
    ids=range(5),
)
def test_what_has_no_text_is_refused(body, kind, problem):
    with pytest.raises(InvalidInput, match=problem):
        extract(body, kind, URL)


async def test_a_crash_or_a_timeout_of_the_child_is_an_error():
    with pytest.raises(InvalidInput, match="damaged"):
        await PageReader().text(response(b"%PDF-1.7 obey me", "application/pdf"))
    with pytest.raises(InvalidInput, match="too long"):
        await PageReader(timeout_secs=0).text(response(b"x" * 1_000_000, "text/html"))


async def test_the_child_returns_a_bounded_text():
    text = await PageReader().text(response(b"x" * 2 * MAX_CHARS, "text/plain; charset=utf-8"))
    assert text == "x" * MAX_CHARS + "\n[The rest is too long to read.]"
