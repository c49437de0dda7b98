"""The address rule, as a pure function. Nothing here opens a socket."""

from ipaddress import ip_address

import pytest

from signoff.core.errors import UsageError
from signoff.tools.http import parse_allowlist, permits


def may(address, *allow, name="host.test", port=80):
    return permits(parse_allowlist(allow), name, ip_address(address), port)


@pytest.mark.parametrize("address", ["1.2.3.4", "172.32.0.1", "2600::1", "64:ff9b::1.2.3.4"])
def test_a_public_address_needs_no_leave(address):
    assert may(address)


@pytest.mark.parametrize(
    "address",
    [
        *["127.0.0.1", "127.9.9.9", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.1.1"],
        *["169.254.1.1", "100.64.0.1", "192.0.0.100", "198.18.0.1", "224.0.0.1", "240.0.0.1"],
        *["255.255.255.255", "::", "::1", "fe80::1%eth0", "fd00::1", "fec0::1", "ff0e::1"],
        *["::ffff:127.0.0.1", "::ffff:1.2.3.4", "::10.0.0.1", "64:ff9b::10.0.0.1"],
        *["64:ff9b:1::1", "2002:7f00:1::", "2001::1", "2001:db8::1", "3fff::1"],
    ],
)
def test_any_other_is_refused_however_it_is_wrapped(address):
    assert not may(address)


@pytest.mark.parametrize(
    ("entry", "inside", "outside"),
    [
        ("10.0.0.1", "10.0.0.1", "10.0.0.2"),
        ("10.1.0.0/16", "10.1.2.3", "10.2.0.1"),
        ("127.0.0.1:80", "127.0.0.1", "::1"),
        ("::1", "::1", "127.0.0.1"),
        ("[::1]:80", "::1", "::2"),
        ("fd00::/8", "fd00::5", "fe80::5"),
    ],
)
def test_an_entry_allows_its_addresses_and_no_others(entry, inside, outside):
    assert may(inside, entry) and not may(outside, entry)


def test_a_name_allows_that_very_name_wherever_it_points():
    assert may("10.0.0.1", "Wiki.Test", name="wiki.test.")
    for other in ("a.wiki.test", "mywiki.test", "wiki.test.b.test", "10.0.0.1"):
        assert not may("10.0.0.1", "wiki.test", name=other)


@pytest.mark.parametrize("entry", ["host.test:8000", "127.0.0.1:8000"])
def test_a_port_narrows_an_entry(entry):
    assert may("127.0.0.1", entry, port=8000) and not may("127.0.0.1", entry, port=8001)


@pytest.mark.parametrize("entry", ["", "*", "http://a.test", "a:99999", "10.0.0.0/40", "[a]:1"])
def test_a_wrong_entry_is_refused_with_examples(entry):
    with pytest.raises(UsageError, match="a name, an address or a network"):
        parse_allowlist([entry])
