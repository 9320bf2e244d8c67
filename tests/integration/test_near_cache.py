"""near_cache: what it answers by itself, and everything that must end an entry."""

import pytest

from caching import (FOR_EVER, assert_gone_within, cache_table, effects, make_near, make_spread,
                     with_plain_listener)
from harness import wait_until

pytestmark = pytest.mark.sanitize


class Rig:
    """The key "key" holds "old", which the near cache has. `direct` talks to the server."""

    def __init__(self, lab, protocol, others=(), **settings):
        self.server = lab.server(protocol)
        self.relay = lab.relay(self.server)
        self.table = with_plain_listener(
            cache_table([self.relay], near_cache={"max_staleness": FOR_EVER, **settings}, **dict(others)))
        self.table["listeners"]["app"]["allow_flush"] = True
        self.proxy = lab.proxy(self.table)
        self.client, self.direct = self.proxy.connect(), self.server.connect()
        self.client.set("key", "old")
        self.warm()

    def read(self):
        return self.client.get("key")

    def read_and_release(self):
        """A read while the relay holds replies back, which it stops doing once the proxy asks the server."""
        before = len(self.relay.requests)
        self.client.send(self.client.get_request("key"))
        wait_until(lambda: self.client.has_input() or len(self.relay.requests) > before)
        if len(self.relay.requests) > before:
            self.relay.heal()
        return self.client.read_value()

    def warm(self):
        make_near(self.proxy, self.read)


@pytest.fixture
def rig(lab, protocol):
    return Rig(lab, protocol)


def test_hits_and_misses_are_answered_without_the_server(rig):
    def read_both():
        assert rig.client.get_many(["key", "absent"]) == [b"old", None]
        assert [rig.read(), rig.client.get("absent")] == [b"old", None]

    for _ in range(3):
        read_both()
    before = len(rig.relay.requests)
    read_both()
    assert len(rig.relay.requests) == before
    rig.client.set("absent", "made")
    assert rig.client.get_many(["key", "absent"]) == [b"old", b"made"]


def test_an_invalidation_ends_every_key_that_it_names(lab):
    rig = Rig(lab, "redis")
    rig.relay.garbage(b">2\r\n$10\r\ninvalidate\r\n*2\r\n$5\r\nother\r\n$3\r\nkey\r\n")
    rig.direct.set("key", "new")
    before = len(rig.relay.requests)

    def asks_the_server():
        rig.client.send(rig.client.get_request("key"))
        wait_until(lambda: rig.client.has_input() or len(rig.relay.requests) > before)
        return len(rig.relay.requests) > before or rig.client.read_value() != b"old"

    wait_until(asks_the_server, "the entry to end")
    rig.relay.cut()


def test_with_coalesce_a_miss_is_remembered_once_nobody_fills_it(lab, protocol):
    rig = Rig(lab, protocol, others={"coalesce": {"wait": "100ms"}})
    make_near(rig.proxy, lambda: rig.client.get("absent"))
    rig.client.set("absent", "made")
    assert rig.client.get("absent") == b"made"


@pytest.mark.threads
def test_a_write_on_any_listener_reaches_every_worker_at_once(rig):
    readers = [rig.proxy.connect() for _ in range(4)]
    for number, listener in enumerate(["app", "plain"]):
        for reader in readers:
            make_near(rig.proxy, lambda: reader.get("key"))
        rig.proxy.listeners[listener].connect().set("key", number)
        assert [reader.get("key") for reader in readers] == [b"%d" % number] * 4


def test_a_pipeline_reads_its_own_writes(rig):
    client = rig.client
    reads = client.get_request("key") * 3
    client.send(b"".join(client.set_request("key", number) + reads for number in range(20)))
    for number in range(20):
        client.read_stored()
        assert [client.read_value() for _ in range(3)] == [b"%d" % number] * 3


def test_transactions_and_scripts_end_an_entry_with_no_help_from_the_server(lab):
    server = lab.server("redis")
    server.connect().call("ACL", "SETUSER", "default", "-client|tracking")
    proxy = lab.proxy(cache_table([server], near_cache={"max_staleness": FOR_EVER}))
    client = proxy.connect()
    for commands, expected in [
        (["MULTI", "SET key 1", "EXEC"], b"1"),
        ([("EVAL", "return redis.call('INCR', KEYS[1])", 1, "key")], b"2"),
        (["MSET key 3 other 4"], b"3"),
        (["RENAME other key"], b"4"),
        (["GETDEL key"], None),
    ]:
        make_near(proxy, lambda: client.get("key"))
        assert client.pipeline(*commands, "GET key")[-1] == expected, commands


def test_a_flush_empties_it(rig, protocol):
    rig.client.call("FLUSHALL" if protocol == "redis" else "flush_all")
    assert rig.read() is None


def test_a_reload_brings_back_no_old_entry(rig):
    rig.proxy.reload(cache_table([rig.relay]))
    rig.client.set("key", "new")
    rig.proxy.reload(rig.table)
    rig.warm()
    assert rig.read() == b"new"


def test_a_write_elsewhere_shows_within_max_staleness(lab, protocol):
    rig = Rig(lab, protocol, max_staleness="300ms")
    rig.relay.hold("replies")  # Redis would report the change
    rig.direct.set("key", "new")
    assert_gone_within(0.3, rig.read_and_release, b"old")


def test_redis_reports_a_write_or_a_flush_made_elsewhere(lab):
    rig = Rig(lab, "redis")
    for command, expected in [("SET key new", b"new"), ("FLUSHALL", None), ("SET key again", b"again")]:
        rig.warm()
        rig.direct.pipeline(command)
        wait_until(lambda: rig.read() == expected, command)


def test_it_empties_when_the_tracking_connection_drops(lab):
    rig = Rig(lab, "redis")
    rig.direct.pipeline("CLIENT KILL TYPE normal", "SET key new")
    wait_until(lambda: rig.read() == b"new")


def test_it_is_never_filled_from_a_hot_keys_copy(lab):
    fleet = lab.fleet("redis")
    spreading = {"hot_keys": {"pin": ["key"], "ttl": FOR_EVER}}
    route_table = cache_table(fleet, near_cache={"max_staleness": FOR_EVER}, **spreading)
    route_table["listeners"]["far"] = {"routes": [{"pool": "main", **spreading}]}
    proxy = lab.proxy(route_table)
    client, far = proxy.connect(), proxy.listeners["far"].connect()
    client.set("key", 0)
    owner = next(direct for server in fleet if (direct := server.connect()).get("key"))
    make_near(proxy, lambda: client.get("key"))
    make_spread(proxy, lambda: far.get("key"))
    for number in range(1, 5):
        owner.set("key", number)
        wait_until(lambda: client.get("key") == b"%d" % number)


def test_an_entry_never_outlives_its_keys_time_to_live(lab, protocol):
    rig = Rig(lab, protocol)
    ttl = 3 if protocol == "memcached" else 2
    rig.client.set("key", "brief", ttl)
    rig.warm()
    rig.relay.hold("replies")  # Redis would report the expiry
    assert_gone_within(ttl + 0.5, rig.read_and_release, b"brief")


def test_databases_versions_and_commands_have_their_own_entries(lab):
    rig = Rig(lab, "redis")
    modern = rig.proxy.connect()
    modern.pipeline("HELLO 3", "SELECT 1", "HSET key field value")
    for _ in range(4):
        assert rig.client.pipeline("GET key", "STRLEN key") == [b"old", 3]
        assert modern.pipeline("HGETALL key", "HGET key field") == [{b"field": b"value"}, b"value"]
        assert modern.call("GET", "key").startswith("WRONGTYPE")


def test_a_read_for_an_update_goes_to_the_server(rig, protocol):
    before = effects(rig.proxy, "near_cache", "hit")
    for _ in range(4):
        if protocol == "redis":
            assert rig.client.pipeline("WATCH key", "GET key", "MGET key") == ["OK", b"old", [b"old"]]
        else:
            assert b"\r\nold\r\n" in rig.client.call("gets key")
    assert effects(rig.proxy, "near_cache", "hit") == before


def test_a_scan_evicts_nothing_and_size_bounds_the_rest(lab, protocol):
    rig = Rig(lab, protocol, size="32KiB")
    keys = [f"scanned:{number}" for number in range(1000)]
    fills = effects(rig.proxy, "near_cache", "fill")
    rig.client.get_many(keys)
    assert rig.read() == b"old"
    assert effects(rig.proxy, "near_cache", "fill") == fills
    rig.client.get_many([key for key in keys for _ in range(3)])
    assert effects(rig.proxy, "near_cache", "fill") > 500
    hits = effects(rig.proxy, "near_cache", "hit")
    rig.client.get_many(keys)
    assert effects(rig.proxy, "near_cache", "hit") - hits < 300
