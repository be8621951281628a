import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aidaemon.core.errors import InvalidInput
from aidaemon.net.proxy.permit import Patterns, Permit, host_pattern, hosts_in
from tests.net.passages import KEY


@pytest.mark.parametrize(
    "typed, pattern",
    [
        (" API.Foo.com. ", "api.foo.com"),
        ("https://api.foo.com/v1?a=b", "api.foo.com"),
        ("https://foo.com:443", "foo.com:443"),
        ("https://good.com:x@foo.com#@bar.com", "foo.com"),
        ("foo.com:8443/v1", "foo.com:8443"),
        ("*.Foo.com:8443", "*.foo.com:8443"),
        ("*.foo.co.uk", "*.foo.co.uk"),
        ("Bücher.example", "xn--bcher-kva.example"),
        ("0x7f.1", "127.0.0.1"),
        ("::1", "[::1]"),
        ("http://[0:0::1]:8080/", "[::1]:8080"),
        ("[::ffff:127.0.0.1]", "127.0.0.1"),
        ("*", "*"),
    ],
)
def test_spellings(typed, pattern):
    assert host_pattern(typed) == host_pattern(pattern) == pattern


@pytest.mark.parametrize(
    "typed",
    [
        *("", "*.com", "*.co.uk", "*.", "a.*.com", "*foo.com", "*.1.2.3.4", "*:80", "a..b"),
        *("foo.com:0", "foo.com:70000", "foo.com:x", "two words", "a.com\nb.com", "me@foo.com"),
        *("https://a.com\\@b.com", "10.0.0.0/8", "1.2.3.4.5", "[zz]", "[1.2]", "$HOST", "-x.com"),
        pytest.param("a." * 500_000, id="long"),
    ],
)
def test_what_is_no_host(typed):
    with pytest.raises(InvalidInput):
        host_pattern(typed)


@given(st.text("a1.:*/[]@ü。-_x0"))
def test_a_pattern_is_plain_and_final(text):
    try:
        pattern = host_pattern(text)
    except InvalidInput:
        return
    assert set(pattern) <= set("abcdefghijklmnopqrstuvwxyz0123456789.:*[]-_")
    assert host_pattern(pattern) == pattern


def test_matching():
    patterns = Patterns(["*.foo.com", "bar.com:8443", "[::1]"])
    for place in [("a.b.foo.com", 1), ("bar.com", 8443), ("bar.com", None), ("::1", 80)]:
        assert patterns.match(*place)
    for place in [("foo.com", 1), ("xfoo.com", 1), ("bar.com", 443), ("a.bar.com", 8443)]:
        assert not patterns.match(*place)


def test_hosts_in_a_text():
    text = """
        See https://A.com. Then [docs](https://b.com/x), **https://c.com**, <a>https://d.com</a>
        curl "http://localhost:3000/$ID" https://me:${TOKEN}@e.com/r.git https://a.com/again
        访问https://f.com，然后 ["https://g.com","me@mail.com"] http://[::1]:81 https://h.com: yes
        https://{host}/x https://$HOST https://api.${REGION}.x.com https://api.<region>.x.com
        https://*.x.com https://x.com:$PORT http://localhost:PORT https://your-team.x.com
        https://API_HOST/v1 "https://api." + domain, https://%s.x.com https://... ftp://x.com
    """
    assert hosts_in(text) == [
        *("a.com", "b.com", "c.com", "d.com", "localhost:3000", "e.com", "f.com", "g.com"),
        *("[::1]:81", "h.com"),
    ]


@pytest.mark.parametrize("piece", ["http://", "http://a:", "a", "http://" + "." * 400])
def test_hosts_in_a_long_text(piece):
    assert hosts_in("http://x.com " + piece * (500_000 // len(piece)))[0] == "x.com"


def test_a_permit_prints_no_secret():
    assert "sk-real" not in repr(Permit(secrets=(KEY,), upstream="http://me:sk-real@proxy"))


def test_heavy_imports_wait():
    program = "import sys, aidaemon.net.proxy.server; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"cryptography", "aiohttp"} & set(loaded)
