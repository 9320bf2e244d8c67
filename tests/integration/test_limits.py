"""No client and no server can push the proxy past its limits, and only the offender suffers."""

import contextlib
import resource
import time

import pytest

from harness import BinaryClient, CacheError, Closed, resp, table, wait_until
from outages import outcome

MEBIBYTE = 1024 * 1024
LIMIT = 64 * MEBIBYTE
LARGE = b"v" * 500000


class Limited:
    """One worker under the memory limit, and a bystander whose key lives on the second of two servers."""

    def __init__(self, lab, protocol, pool=(), route=(), **limits):
        self.server, healthy = lab.fleet(protocol, 2, *(["-I", "100m"] if protocol == "memcached" else []))
        limits = {"memory": "64MiB", **limits}
        self.proxy = lab.proxy(table([self.server, healthy], pool, route, limits=limits, workers=1))
        self.key, self.other = self.proxy.key_on(self.server), self.proxy.key_on(healthy)
        self.client, self.bystander = self.proxy.connect(), self.proxy.connect()
        self.bystander.set(self.other, "unharmed")

    def assert_held(self):
        assert self.bystander.get(self.other) == b"unharmed"
        assert self.proxy.sanitized or self.proxy.memory("VmHWM") < LIMIT


@pytest.fixture
def rig(lab, protocol):
    return Limited(lab, protocol)


def flood(client, data, total=2 * LIMIT):
    """Repeats the data until the proxy stops reading or closes, or `total` bytes have gone."""
    patience = client.socket.gettimeout()
    client.socket.settimeout(0.3)
    with contextlib.suppress(TimeoutError, ConnectionError):
        for _ in range(total // len(data)):
            client.send(data)
    client.socket.settimeout(patience)


def wait_until_idle(proxy):
    def is_idle():
        before = proxy.cpu_ticks()
        time.sleep(0.15)
        return proxy.cpu_ticks() <= before + 1

    wait_until(is_idle, "the proxy to fall idle")


@pytest.mark.sanitize
@pytest.mark.parametrize("offenders", [1, 20])
def test_clients_that_ask_for_large_values_and_never_read(rig, offenders):
    rig.client.set(rig.key, LARGE)
    for _ in range(offenders):
        rig.proxy.connect().send(rig.client.get_request(rig.key) * 2000)
    wait_until(rig.server.reads)
    wait_until_idle(rig.proxy)
    rig.assert_held()
    assert rig.bystander.get(rig.key) == LARGE


@pytest.mark.sanitize
def test_a_client_that_reads_late_gets_every_reply(rig):
    rig.client.set(rig.key, LARGE)
    rig.client.send(rig.client.get_request(rig.key) * 200)
    wait_until_idle(rig.proxy)
    assert all(rig.client.read_value() == LARGE for _ in range(200))
    rig.assert_held()


def test_small_requests_from_a_client_that_never_reads(rig):
    local = b"PING\r\n" if rig.proxy.protocol == "redis" else b"version\r\n"
    flood(rig.client, (rig.client.get_request(rig.key) + local) * 10000)
    wait_until_idle(rig.proxy)
    rig.assert_held()


@pytest.mark.sanitize
@pytest.mark.parametrize("offenders, size", [(1, 100), (1, 500000), (3, 500000)])
def test_a_flood_of_writes_to_a_stalled_server(rig, offenders, size):
    rig.server.pause()
    for _ in range(offenders):
        flood(rig.proxy.connect(), rig.client.set_request(rig.key, b"v" * size) * (500000 // size))
    rig.assert_held()
    rig.server.resume()
    assert wait_until(lambda: rig.bystander.get(rig.key), ignoring=CacheError) == b"v" * size


@pytest.mark.sanitize
def test_one_enormous_reply(rig):
    rig.server.connect().set(rig.key, bytes(80 * MEBIBYTE))
    with pytest.raises(CacheError, match="sluice: "):
        rig.client.get(rig.key)
    rig.assert_held()
    assert rig.client.delete(rig.key)


def test_one_read_of_many_large_values(rig):
    for key in (rig.key, rig.key + "x"):
        rig.client.set(key, LARGE)
    with contextlib.suppress(CacheError, Closed):
        assert rig.client.get_many([rig.key, rig.other] * 200) == [LARGE, b"unharmed"] * 200
    rig.assert_held()


@pytest.mark.sanitize
@pytest.mark.parametrize("protocol, opening, filler", [
    ("redis", b"*2147483647\r\n", b"$0\r\n\r\n"), ("redis", b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$536870000\r\n", b"v"),
    ("redis", b"GET ", b"k"), ("redis", b"*", b"1"), ("redis", b"*1\r\n$", b"1"),
    ("redis", resp("MULTI"), resp("SET", "key", LARGE)),
    ("memcached", b"set key 0 0 2000000000\r\n", b"v"), ("memcached", b"ms key 2000000000\r\n", b"v"),
    ("memcached", b"get ", b"k "), ("memcached", b"set ", b"k"),
    ("memcached", BinaryClient.HEADER.pack(0x80, 1, 3, 8, 0, 0, 2**31 - 1, 0, 0), b"v"),
], ids=["count", "bulk", "inline", "count line", "bulk line", "multi", "set", "ms", "get line", "set line", "binary"])
def test_a_request_with_no_end(rig, opening, filler):
    rig.client.send(opening)
    flood(rig.client, filler * (MEBIBYTE // len(filler)), total=LIMIT + 16 * MEBIBYTE)
    wait_until_idle(rig.proxy)
    rig.assert_held()


@pytest.mark.parametrize("command, keys", [("SINTER", 1000000), ("SINTER", 150000), ("MGET", 150000)])
def test_a_command_of_very_many_tiny_keys(lab, command, keys):
    rig = Limited(lab, "redis", pool={"data": "cache"}, route={"failover": {}})
    request = b"*%d\r\n" % (keys + 1) + resp(command)[4:] + b"$1\r\nk\r\n" * keys
    rig.client.send(request + resp("MULTI") + request * 4 + resp("EXEC") + resp("ECHO", "the end"))
    while rig.client.read() != b"the end":
        pass
    rig.assert_held()


@pytest.mark.sanitize
@pytest.mark.parametrize("command", ["WATCH", "SUBSCRIBE"])
def test_a_client_cannot_pile_up_names(lab, command):
    rig = Limited(lab, "redis")
    replies = [rig.client.call(command, b"{tag}%d%b" % (number, LARGE)) for number in range(50)]
    assert "limits.memory" in replies[-1] and "limits" not in replies[0]
    rig.assert_held()


def test_many_requests_that_are_never_finished(rig):
    for _ in range(200):
        with contextlib.suppress(ConnectionError, TimeoutError):
            client = rig.proxy.connect()
            client.socket.settimeout(0.005)
            client.send(client.set_request(rig.key, LARGE)[:-10])
    wait_until_idle(rig.proxy)
    rig.assert_held()


@pytest.mark.sanitize
def test_a_subscriber_that_never_reads(lab):
    rig = Limited(lab, "redis")
    rig.client.call("SUBSCRIBE", "channel")
    for _ in range(200):
        assert rig.bystander.call("PUBLISH", "channel", LARGE) in (0, 1)
    rig.assert_held()


@pytest.mark.sanitize
def test_a_request_past_the_size_limit_is_refused(lab, protocol):
    rig = Limited(lab, protocol, request_size="64KiB")
    rig.client.set(rig.key, b"v" * 60000)
    rig.client.send(rig.client.set_request(rig.key + "x", b"v" * 70000))
    with pytest.raises(CacheError, match="request_size|too large"):
        rig.client.read_stored()
    assert rig.bystander.get(rig.key + "x") is None


def test_a_long_pipeline_written_before_any_reading_completes(rig):
    value = b"v" * 100
    rig.client.send((rig.client.set_request(rig.key, value) + rig.client.get_request(rig.key)) * 50000)
    pair = rig.client.read_raw() + rig.client.read_raw()
    assert value in pair and rig.client.read_exactly(len(pair) * 49999) == pair * 49999
    rig.assert_held()


def test_memory_goes_back_after_a_burst(lab, protocol):
    server = lab.server(protocol)
    proxy = lab.proxy(table([server], limits={"memory": "1GiB"}))
    clients = [proxy.connect() for _ in range(100)]
    clients[0].set("key", LARGE)
    at_rest = proxy.memory()
    server.pause()
    for client in clients:
        client.send(client.set_request("key", LARGE) + client.get_request("key"))
    wait_until(lambda: proxy.memory() > at_rest + 24 * MEBIBYTE, "the burst to take memory")
    server.resume()
    for client in clients:
        client.read_stored()
        assert client.read_value() == LARGE
    wait_until(lambda: proxy.memory() < at_rest + 10 * MEBIBYTE, "the memory to go back")


def is_served(endpoint):
    with endpoint.connect() as client, contextlib.suppress(ConnectionError):
        return outcome(client.get, "key") is None


@pytest.mark.threads
def test_a_client_past_the_limit_is_told_so(lab, protocol):
    proxy = lab.proxy(table(lab.fleet(protocol, 1), limits={"clients": 4}))
    clients = [wait_until(lambda: (client := proxy.connect()).ping() and client, ignoring=(CacheError, OSError))
               for _ in range(4)]
    refusal = proxy.connect().read_to_end()
    assert refusal.startswith((b"-ERR", b"SERVER_ERROR")) and b"clients" in refusal
    assert all(client.ping() for client in clients)
    clients[0].close()
    wait_until(lambda: is_served(proxy))


def test_running_out_of_descriptors(lab, protocol):
    proxy = lab.proxy(table(lab.fleet(protocol, 1), pool={"health": {"probe_every": "20ms"}}, workers=1))
    first = proxy.connect()
    first.set("mine", "value")
    resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE, (proxy.descriptors() + 10,) * 2)
    crowd = [proxy.connect() for _ in range(30)]
    assert crowd[-1].read_to_end().startswith((b"-ERR", b"SERVER_ERROR"))
    wait_until_idle(proxy)
    assert first.get("mine") == b"value"
    for client in crowd:
        client.close()
    wait_until(lambda: is_served(proxy))


def test_a_stuck_client_is_closed_and_an_idle_one_is_not(lab, protocol):
    rig = Limited(lab, protocol, dead_peer="1s")
    rig.client.set(rig.key, LARGE)
    before = rig.proxy.descriptors()
    rig.client.send(rig.client.get_request(rig.key) * 100)
    wait_until(lambda: rig.proxy.descriptors() < before, "the stuck client to be closed")
    rig.assert_held()
