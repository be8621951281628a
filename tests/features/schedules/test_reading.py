import json

import pytest

from aidaemon.core.errors import InvalidInput
from aidaemon.features.schedules.watches import reading
from aidaemon.features.schedules.watches.differences import MAX_CHANGE_CHARS


@pytest.fixture(autouse=True)
def no_limits(monkeypatch):
    """They would bind the process that runs the tests."""
    monkeypatch.setattr(reading, "limit", lambda *_: None)


def change(*versions, kind="text/html"):
    sight = None
    for version in versions:
        sight = reading.read_download(version.encode(), kind, "https://shop.example/", sight)
    return sight.change


def rss(*titles, built="Mon"):
    items = "".join(
        f"<item><title>{title}</title><link>/{title[0]}</link><pubDate>{built}</pubDate>"
        f"<description>&lt;p&gt;About&nbsp;it &lt;/p&gt;</description></item>"
        for title in titles
    )
    head = f'<?xml version="1.0"?><!-- made <b>{built}</b> --><rss version="2.0"><channel>'
    return f"{head}<lastBuildDate>{built}</lastBuildDate>{items}</channel></rss>"


def atom(*titles, built="Mon"):
    entries = "".join(
        f'<entry><id>{title[0]}</id><title>{title}</title><link rel="edit" href="/edit"/>'
        f'<link href="/{title[0]}"/><updated>{built}</updated><summary>About it</summary></entry>'
        for title in titles
    )
    return f'<feed xmlns="http://www.w3.org/2005/Atom"><updated>{built}</updated>{entries}</feed>'


def json_feed(*titles, built="Mon"):
    items = [{"id": t[0], "title": t, "url": f"/{t[0]}", "summary": "About it"} for t in titles]
    return json.dumps({"version": "https://jsonfeed.org/version/1.1", "x": built, "items": items})


def test_scripts_nonces_and_markup_are_no_change():
    before = '<script>n=1</script><h2>Kettle</h2><p>Price: 49 <a href="/buy?n=1">Buy</a></p>'
    after = (
        '<script>n=2</script><h3 class="x">Kettle</h3><input type="hidden" value="2"><!-- 2 -->'
        '<ul><li>Price:\n <b>49</b></li><li><a href="/buy?n=2"><i>Buy</i></a></li></ul>'
    )
    assert change(before, after) == ""
    assert "39" in change(before, after.replace("49", "39"))


def test_a_sign_is_no_markup():
    assert change("<p>5 degrees</p>", "<p>-5 degrees</p>").endswith("- 5 degrees\n+ -5 degrees")


def test_a_change_comes_with_its_context_and_without_the_rest():
    page = "".join(f"<p>Item {n}</p><p>Costs {n}9</p>" for n in range(500))
    shown = change(page, page.replace("Costs 49<", "Costs 39<"))
    assert "  Item 4\n- Costs 49\n+ Costs 39\n  Item 5" in shown
    assert len(shown) < 200


def test_a_word_in_a_long_paragraph_is_found():
    page = "<p>" + "Lorem ipsum. " * 2000 + "Now {} euros. " + "Dolor sit. " * 2000
    shown = change(page.format(49), page.format(39))
    assert ("Now 49 euros" in shown, "Now 39 euros" in shown, len(shown) < 1100) == (True,) * 3


@pytest.mark.parametrize("kept", ["", "<p>same {}</p>"])
def test_a_huge_change_is_bounded_and_shows_both_sides(kept):
    old, new = (
        "".join(f"<p>{word} {n} {word * 99}</p>{kept.format(n)}" for n in range(300))
        for word in ("old", "new")
    )
    shown = change(old, new)
    assert ("- old 0" in shown, "+ new 0" in shown) == (True, True)
    assert len(shown) < MAX_CHANGE_CHARS * 1.2


def test_a_change_beyond_what_is_kept_is_still_one():
    start = "x\n" * reading.MAX_KEPT_CHARS
    assert "too far down" in change(start[:300_010] + "1", start[:300_010] + "2", kind="text/plain")


def test_json_is_compared_by_its_values():
    assert change('{"a":1,"b":2}', '{"b": 2, "a": 1}', kind="application/json") == ""
    assert '-  "b": 2\n+  "b": 3' in change('{"a":1,"b":2}', '{"a":1,"b":3}', kind="text/plain")


@pytest.mark.parametrize(
    ("feed", "kind"),
    [(rss, "text/html"), (atom, "application/atom+xml"), (json_feed, "text/plain")],
)
def test_only_new_entries_change_a_feed(feed, kind):
    first = feed("One", "Two")
    assert change(first, feed("Two", "One", built="Tue"), kind=kind) == ""
    assert change(first, feed(), first, kind=kind) == ""
    assert change(first, feed("Q&A", "One"), kind=kind) == (
        "The feed has 1 new item.\n+ Q&A <https://shop.example/Q>\n  About it"
    )


def test_a_flood_of_entries_is_bounded():
    shown = change(rss(), rss(*(f"Entry {n}" for n in range(3000))))
    assert (len(shown) < MAX_CHANGE_CHARS + 100, shown.endswith("more.]")) == (True, True)


@pytest.mark.parametrize(
    ("versions", "problem"),
    [
        (["<title>503 Service Unavailable</title><p>Sorry</p>"], "error page"),
        (["<title>Just a moment...</title>"], "error page"),
        (["<html><script>render()</script></html>"], "no text"),
        ([rss("One"), "<html><p>Back soon</p></html>"], "no longer a feed"),
        ([rss("One", "Two")[:-30]], "cut off"),
    ],
)
def test_what_is_no_real_answer_is_an_error(versions, problem):
    with pytest.raises(InvalidInput, match=problem):
        change(*versions)
