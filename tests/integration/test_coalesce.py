"""coalesce: who is told of a miss, who waits, and which fills are stored."""

import time

import pytest

from caching import FOR_EVER, cache_table, effects, with_plain_listener
from harness import BinaryClient, resp, wait_until

pytestmark = pytest.mark.sanitize


def start(lab, protocol, proxies=1, others=(), **settings):
    route_table = cache_table(lab.fleet(protocol, 2), coalesce={"wait": FOR_EVER, **settings}, **dict(others))
    started = [lab.proxy(with_plain_listener(route_table)) for _ in range(proxies)]
    return started[0] if proxies == 1 else started


def park(proxy, request, count=1):
    """Clients that have sent the request and are waiting for a fill."""
    before = effects(proxy, "coalesce", "waited")
    clients = [proxy.connect() for _ in range(count)]
    for client in clients:
        client.send(request)
    wait_until(lambda: effects(proxy, "coalesce", "waited") >= before + count, "the readers to wait")
    return clients


def stampede(proxies, key, count):
    """Returns the one reader that was told of the miss, and the others."""
    readers = [proxies[number % len(proxies)].connect() for number in range(count)]
    for reader in readers:
        reader.send(reader.get_request(key))
    # In each further proxy one reader watches the fleet's lease for the rest.
    wait_until(lambda: sum(effects(proxy, "coalesce", "waited") for proxy in proxies) >= count - len(proxies))
    (filler,) = wait_until(lambda: [reader for reader in readers if reader.has_input()], "a miss")
    assert filler.read_value() is None
    return filler, [reader for reader in readers if reader is not filler]


@pytest.mark.threads
@pytest.mark.parametrize("others", [{}, {"near_cache": {}, "hot_keys": {"pin": ["report"]}, "failover": {}}],
                         ids=["alone", "stacked"])
def test_200_readers_cause_one_query(lab, protocol, others):
    filler, waiters = stampede([start(lab, protocol, others=others)], "report", 200)
    filler.set("report", "built")
    assert [waiter.read_value() for waiter in waiters] == [b"built"] * 199


@pytest.mark.parametrize("filled_through", ["the holder's proxy", "the other proxy"])
def test_a_fleet_of_proxies_causes_one_query(lab, protocol, filled_through):
    proxies = start(lab, protocol, proxies=2, scope="fleet", wait="8s")
    filler, waiters = stampede(proxies, "report", 20)
    if filled_through == "the other proxy":
        filler = min(proxies, key=lambda proxy: effects(proxy, "coalesce", "lease_granted")).connect()
    filler.set("report", "built")
    assert [waiter.read_value() for waiter in waiters] == [b"built"] * 19
    assert sum(effects(proxy, "coalesce", "lease_granted") for proxy in proxies) == 1


@pytest.mark.parametrize("scope", ["proxy", "fleet"])
def test_a_key_that_is_never_filled_stops_parking_its_readers(lab, protocol, scope):
    proxy = start(lab, protocol, wait="400ms", scope=scope)
    began = time.monotonic()
    with proxy.connect() as dying:
        assert dying.get("absent") is None
    assert proxy.connect().get("absent") is None
    assert time.monotonic() - began >= 0.39
    waited = effects(proxy, "coalesce", "waited")
    assert [proxy.connect().get("absent") for _ in range(5)] == [None] * 5
    assert effects(proxy, "coalesce", "waited") == waited


def test_a_fill_made_elsewhere_does_not_count_as_no_fill(lab, protocol):
    server = lab.server(protocol)
    proxy = lab.proxy(cache_table([server], coalesce={"wait": "1s"}))
    client, direct = proxy.connect(), server.connect()
    assert client.get("key") is None
    (waiter,) = park(proxy, client.get_request("key"))
    direct.set("key", "value")
    assert waiter.read_value() == b"value"
    direct.delete("key")
    assert client.get("key") is None
    assert effects(proxy, "coalesce", "lease_granted") == 2


def test_a_key_inside_a_multi_key_read_waits_for_a_fill_on_any_listener(lab, protocol):
    proxy = start(lab, protocol)
    client = proxy.connect()
    client.set("present", "here")
    assert client.get_many(["absent", "present"]) == [None, b"here"]
    (waiter,) = park(proxy, resp("MGET", "absent", "present") if protocol == "redis" else b"get absent present\r\n")
    proxy.listeners["plain"].connect().set("absent", "made")
    assert waiter.read() in ([b"made", b"here"], b"VALUE absent 0 4\r\nmade\r\nVALUE present 0 4\r\nhere\r\nEND\r\n")


def test_holders_never_wait_for_each_other_or_themselves(lab, protocol):
    proxy = start(lab, protocol)
    first, second = proxy.connect(), proxy.connect()
    assert [first.get("a"), second.get("b")] == [None, None]
    assert first.get_many(["b", "a"]) == second.get_many(["a", "b"]) == [None, None]


def test_a_write_does_not_overtake_its_clients_waiting_read(lab, protocol):
    proxy = start(lab, protocol)
    filler = proxy.connect()
    assert filler.get("key") is None
    (waiter,) = park(proxy, filler.get_request("key") + filler.set_request("key", "later") + filler.get_request("key"))
    filler.set("key", "filled")
    assert [waiter.read_value(), waiter.read_stored(), waiter.read_value()] == [b"filled", None, b"later"]


def test_redis_structures_wait_for_commands_transactions_and_scripts(lab):
    proxy = start(lab, "redis")
    filler = proxy.connect()
    for read, fill, expected in [
        ("HGETALL hash", ["HSET hash field value"], [b"field", b"value"]),
        ("LRANGE list 0 -1", ["MULTI", "RPUSH list a", "RPUSH list b", "EXEC"], [b"a", b"b"]),
        ("ZRANGE set 0 -1", [("EVAL", "return redis.call('ZADD', KEYS[1], 1, 'a')", 1, "set")], [b"a"]),
    ]:
        assert filler.pipeline(read) == [[]]
        waiters = park(proxy, resp(*read.split()), 3)
        filler.pipeline(*fill)
        assert [waiter.read() for waiter in waiters] == [expected] * 3


def test_meta_and_binary_readers_wait_too(lab):
    proxy = start(lab, "memcached")
    filler = proxy.connect()
    assert filler.call("mg key v") == b"EN\r\n"
    (meta,) = park(proxy, b"mg key v O7\r\n")
    binary = proxy.connect(BinaryClient)
    binary.send(binary.request("get", "key"))
    wait_until(lambda: effects(proxy, "coalesce", "waited") == 2)
    assert filler.add("key", "made")
    assert (meta.read(), binary.read().value) == (b"VA 4 O7\r\nmade\r\n", b"made")


def test_a_waiter_outlives_a_reload(lab, protocol):
    proxy = start(lab, protocol)
    filler = proxy.connect()
    assert filler.get("key") is None
    (waiter,) = park(proxy, filler.get_request("key"))
    proxy.reload({**proxy.table, "limits": {"clients": 1000}})
    filler.set("key", "filled")
    assert waiter.read_value() == b"filled"


def test_queued_reads_share_a_request_but_not_across_a_write(lab, protocol):
    server = lab.server(protocol)
    client = lab.proxy(cache_table([server], coalesce={})).connect()
    client.set("key", "old")
    reads = client.get_request("key") * 100

    def lookups():
        before = server.reads()
        client.send(reads)
        assert [client.read_value() for _ in range(100)] == [b"old"] * 100
        return server.reads() - before

    wait_until(lambda: lookups() < 50, "the reads to be shared")
    client.send(reads + client.set_request("key", "new") + reads)
    assert [client.read_value() for _ in range(100)] == [b"old"] * 100
    client.read_stored()
    assert [client.read_value() for _ in range(100)] == [b"new"] * 100


@pytest.mark.parametrize("scope", ["proxy", "fleet"])
def test_a_slow_readers_old_value_is_not_stored(lab, protocol, scope):
    proxies = start(lab, protocol, proxies=2, scope=scope, drop_stale_fills=True)
    slow, writer = proxies[0].connect(), proxies[scope == "fleet"].connect()
    stored = proxies[0].listeners["plain"].connect()
    assert slow.get("key") is None
    writer.delete("key")
    slow.set("key", "old")
    assert stored.get("key") is None
    assert slow.get("key") is None
    slow.set("key", "new")
    assert stored.get("key") == b"new"


@pytest.mark.parametrize("scope", ["proxy", "fleet"])
def test_every_way_to_delete_revokes_a_fill(lab, scope):
    proxies = start(lab, "redis", proxies=2, scope=scope, drop_stale_fills=True)
    slow, writer = proxies[0].connect(), proxies[scope == "fleet"].connect()
    for key, commands in {
        "a": ["UNLINK a other"],
        "b": ["MULTI", "DEL b", "EXEC"],
        "c": [("EVAL", "return redis.call('DEL', KEYS[1])", 1, "c")],
        "d": ["DEL d", "EXPIRE d 100"],
        "e": ["GETDEL e"],
    }.items():
        assert slow.get(key) is None
        writer.pipeline(*commands)
        slow.set(key, "old")
        assert slow.call("EXISTS", key) == 0, commands


def test_one_reader_refreshes_a_busy_key_while_the_rest_hit(lab, protocol):
    proxy = start(lab, protocol, early_refresh=True)
    client, other = proxy.connect(), proxy.connect()
    assert client.get("key") is None
    time.sleep(0.5)  # the rebuild, whose length the proxy learns
    client.set("key", "first", ttl=3)
    wait_until(lambda: any(client.get("key") is None for _ in range(50)), "a miss")
    assert effects(proxy, "coalesce", "refreshed_early") == 1
    assert [other.get("key") for _ in range(20)] == [b"first"] * 20
    client.set("key", "second")
    assert [other.get("key") for _ in range(20)] == [b"second"] * 20


def test_serve_stale_gives_waiters_the_previous_value(lab, protocol):
    proxy = start(lab, protocol, others={"near_cache": {"max_staleness": FOR_EVER}}, serve_stale=FOR_EVER)
    filler, other = proxy.connect(), proxy.connect()
    filler.set("key", "previous")
    assert filler.get("key") == b"previous"
    filler.delete("key")
    assert filler.get("key") is None
    assert [other.get("key") for _ in range(5)] == [b"previous"] * 5
    filler.set("key", "new")
    assert other.get("key") == b"new"


def test_serve_stale_ends(lab, protocol):
    proxy = start(lab, protocol, serve_stale="50ms")
    filler = proxy.connect()
    filler.set("key", "previous")
    assert filler.get("key") == b"previous"
    filler.delete("key")
    assert filler.get("key") is None
    time.sleep(0.06)  # the age of the value
    (waiter,) = park(proxy, filler.get_request("key"))
    filler.set("key", "new")
    assert waiter.read_value() == b"new"
