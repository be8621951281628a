"""Pure functions only: no address here is looked up or connected to."""

from ipaddress import ip_address

import pytest

from aidaemon.core.errors import ConfigError, InvalidInput
from aidaemon.net.addresses import Policy, is_public, parse_url


@pytest.mark.parametrize(
    "address",
    [
        *("0.0.0.0", "127.8.9.1", "10.0.0.1", "172.16.0.1", "192.168.1.1", "169.254.1.1"),
        *("100.64.0.1", "192.0.0.100", "198.18.0.1", "224.0.0.1", "240.0.0.1", "255.255.255.255"),
        *("::", "::1", "fe80::1", "fc00::1", "fec0::1", "ff0e::1", "2001:db8::1", "2001::1"),
        *("::ffff:10.0.0.1", "::10.0.0.1", "::ffff:0:10.0.0.1", "2002:a00:1::"),
        *("64:ff9b::10.0.0.1", "64:ff9b:1::1"),
    ],
)
def test_not_public(address):
    assert not is_public(ip_address(address))


@pytest.mark.parametrize("address", ["11.2.3.4", "2a00::1", "::ffff:11.2.3.4", "64:ff9b::11.2.3.4"])
def test_public(address):
    assert is_public(ip_address(address))


@pytest.mark.parametrize(
    "host",
    [
        *("2130706433", "0x7f000001", "0177.0.0.1", "127.1", "0x7F.1", "127.0.0.1."),
        *("[::ffff:127.0.0.1]", "[::ffff:7f00:1]", "１２７。０。０。１", "a.test@127.0.0.1"),
    ],
)
def test_every_spelling_of_an_address_is_recognised(host):
    assert parse_url(f"http://{host}/").host == "127.0.0.1"


@pytest.mark.parametrize(
    "url",
    [
        *("", "a.test", "file:///notes", "ftp://a.test", "http://", "http://[::1", "http://a b/"),
        *("http://a.test:0", "http://a.test:99999", "http://1.2.3.4.5", "http://a\0.test"),
    ],
)
def test_only_full_web_urls_parse(url):
    with pytest.raises(InvalidInput, match="http or https"):
        parse_url(url)


@pytest.mark.parametrize(
    ("entry", "address", "permitted"),
    [
        ("NAS.test.", "10.0.0.5", True),
        ("nas.test:8080", "10.0.0.5", True),
        ("nas.test:80", "10.0.0.5", False),
        ("test", "10.0.0.5", False),
        ("10.0.0.5", "10.0.0.5", True),
        ("10.0.0.5:8080", "10.0.0.5", True),
        ("10.0.0.5:81", "10.0.0.5", False),
        ("10.0.0.0/24", "10.0.0.5", True),
        ("10.0.0.0/24", "10.0.1.5", False),
        ("10.0.0.0/24", "fd00::5", False),
        ("fd00::/8", "fd00::5", True),
        ("[fd00::5]:8080", "fd00::5", True),
        ("other.test", "11.2.3.4", True),
    ],
)
def test_allow_hosts(entry, address, permitted):
    assert Policy([entry]).permits("nas.test", 8080, ip_address(address)) is permitted


@pytest.mark.parametrize("entry", ["", "*", "http://nas.test", "10.0.0.0/99", "nas.test:x"])
def test_a_malformed_entry_is_a_config_error(entry):
    with pytest.raises(ConfigError, match=r"network\.allow_hosts"):
        Policy([entry])
