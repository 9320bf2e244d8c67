"""ttl: the default, the cap and jitter, on every way to set an expiry time."""

import pytest

from fleets import KEYS, cache_table, effect, store_all
from harness import BinaryClient, wait_until

LIMITS = {"ttl": {"default": "500s", "max": "1000s"}}
DEFAULT, CAPPED, KEPT = range(470, 501), range(970, 1001), range(70, 101)


@pytest.mark.parametrize("protocol, lines", [
    ("redis", {
        "SET k 1": DEFAULT, "MSET k 1 other 2": DEFAULT, "SETNX k 1": DEFAULT, "HSET k f 1": DEFAULT, "INCR k": DEFAULT,
        "SET k 1 EX 100": KEPT, "SET k 1 EX 100\r\nINCR k": KEPT, "SET k 1 EX 100\r\nSET k 2 KEEPTTL": KEPT,
        "SETEX k 5000 1": CAPPED, "SET k 1 PXAT 4000000000000": CAPPED, "SET k 1\r\nEXPIRE k 5000": CAPPED,
        "SET k 1\r\nGETEX k EX 5000": CAPPED, "SET k 1 EX 100\r\nPERSIST k": DEFAULT,
        "MULTI\r\nMSET k 1\r\nEXPIRE k 5000\r\nEXEC": CAPPED, "MULTI\r\nRPUSH k 1\r\nEXEC": DEFAULT,
        "EVAL \"return redis.call('SET', KEYS[2], 1)\" 2 other k": DEFAULT, "MSETNX k 1 fresh 2": DEFAULT,
    }),
    ("memcached", {
        "set k 0 0 1\r\n1": DEFAULT, "add k 0 0 1\r\n1": DEFAULT, "ms k 1\r\n1": DEFAULT, "set k 0 100 1\r\n1": KEPT,
        "set k 0 100 1\r\n1\r\nappend k 0 0 1\r\n1": KEPT, "set k 0 2100000000 1\r\n1": CAPPED, "ma k N5000": CAPPED,
        "ms k 1 T5000\r\n1": CAPPED, "ms k 1\r\n1\r\ntouch k 5000": CAPPED, "ms k 1\r\n1\r\ngat 5000 k": CAPPED,
        "ms k 1 T100\r\n1\r\nmg k T0": DEFAULT,
    }),
])
def test_every_command_gets_the_default_or_the_cap(lab, protocol, lines):
    server = lab.server(protocol)
    proxy = lab.proxy(cache_table([server], LIMITS))
    direct = server.connect()
    for line, expected in lines.items():
        direct.delete("k")
        with proxy.connect() as client:
            client.send(line.encode() + b"\r\n")
            client.half_close()
            client.read_to_end()
        assert direct.ttl("k") in expected, line
    assert effect(proxy, "ttl", "rewritten") > 0


def test_the_binary_protocol_is_capped(lab):
    server = lab.server("memcached")
    client = lab.proxy(cache_table([server], LIMITS)).connect(BinaryClient)
    assert client.call("set", "k", "1", extras=bytes(4) + (5000).to_bytes(4, "big")).status == 0
    assert server.connect().ttl("k") in CAPPED


def test_jitter_spreads_and_only_shortens(lab, protocol):
    server = lab.server(protocol)
    store_all(lab.proxy(cache_table([server], {"ttl": {"default": "10000s", "jitter": "20%"}})).connect(), KEYS)
    direct = server.connect()
    times = sorted(direct.ttl(key) for key in KEYS)
    assert 7970 < times[0] < 8500 and 9500 < times[-1] <= 10000


def test_an_expiry_that_the_server_forbids_is_logged(lab):
    server = lab.server("redis")
    server.connect().call("ACL", "SETUSER", "default", "-pexpire")
    proxy = lab.proxy(cache_table([server], LIMITS))
    assert proxy.connect().call("HSET", "k", "f", 1) == 1
    wait_until(lambda: "'pexpire'" in proxy.log(), "the warning")
