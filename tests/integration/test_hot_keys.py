"""hot_keys: which keys spread, and that no copy outlasts a write."""

import itertools

import pytest

from caching import FOR_EVER, assert_gone_within, cache_table, effects, make_spread, with_plain_listener
from harness import wait_until

pytestmark = pytest.mark.sanitize

PINNED = {"copies": 3, "ttl": FOR_EVER, "pin": ["hot*"]}


class Rig:
    """The key "hot" holds "old" and is spread over three servers, which the proxy reaches through `relays`."""

    def __init__(self, lab, protocol, relayed=False, **settings):
        self.fleet = lab.fleet(protocol)
        self.relays = [lab.relay(server) for server in self.fleet] if relayed else self.fleet
        self.table = with_plain_listener(cache_table(self.relays, hot_keys={**PINNED, **settings}))
        self.table["listeners"]["app"]["allow_flush"] = True
        self.proxy = lab.proxy(self.table)
        self.client = self.proxy.connect()
        self.client.set("hot", "old")
        self.owner = next(server for server in self.fleet if server.connect().get("hot"))
        self.spread()

    def read(self):
        return self.client.get("hot")

    def spread(self):
        make_spread(self.proxy, self.read)

    def values(self):
        """What all the servers answer, each in its turn."""
        return {self.read() for _ in range(6)}


@pytest.fixture
def rig(lab, protocol):
    return Rig(lab, protocol)


def read_often(client, key, count=200):
    client.send(client.get_request(key) * count)
    return {client.read_value() for _ in range(count)}


def test_a_hot_key_is_found_spread_and_demoted(lab, protocol):
    fleet = lab.fleet(protocol, 4)
    proxy = lab.proxy(with_plain_listener(cache_table(fleet, hot_keys={"copies": 4, "ttl": FOR_EVER})))
    client = proxy.connect()
    client.set("star", "news")
    # The key is first seen on a route that does not spread it.
    assert read_often(proxy.listeners["plain"].connect(), "star") == {b"news"}

    def busiest_share():
        before = [server.reads() for server in fleet]
        assert read_often(client, "star") == {b"news"}
        reads = [server.reads() - start for server, start in zip(fleet, before)]
        return max(reads) / sum(reads)

    wait_until(lambda: busiest_share() < 0.35, "the key to spread")
    cold = (f"cold:{number}" for number in itertools.count())

    def demoted():
        client.get_many(list(itertools.islice(cold, 1000)))
        before = effects(proxy, "hot_keys", "read_from_copy")
        assert read_often(client, "star", 2) == {b"news"}
        return effects(proxy, "hot_keys", "read_from_copy") == before

    wait_until(demoted, "the key to cool")


def test_a_write_heavy_key_is_left_alone(lab, protocol):
    proxy = lab.proxy(cache_table(lab.fleet(protocol), hot_keys={}))
    client = proxy.connect()
    client.set("steady", "value")

    def steady_key_spreads():
        for _ in range(20):
            client.set("churning", "value")
            assert read_often(client, "churning", 4) == read_often(client, "steady", 4) == {b"value"}
        return effects(proxy, "hot_keys", "read_from_copy") > 100

    wait_until(steady_key_spreads)
    assert effects(proxy, "hot_keys", "promoted") == 1


def test_a_write_on_any_listener_or_proxy_shows_at_once(lab, rig):
    other_proxy = lab.proxy(cache_table(rig.fleet, hot_keys={"copies": 3}))
    for number, writer in enumerate([rig.proxy, rig.proxy.listeners["plain"], other_proxy]):
        writer.connect().set("hot", number)
        assert rig.values() == {b"%d" % number}
        rig.spread()
    other_proxy.connect().delete("hot")
    assert rig.values() == {None}
    assert effects(other_proxy, "hot_keys", "promoted") == 0


def test_a_pipeline_reads_its_own_writes(rig):
    client = rig.client
    reads = client.get_request("hot") * 3
    client.send(reads + b"".join(client.set_request("hot", number) + reads for number in range(20)))
    assert [client.read_value() for _ in range(3)] == [b"old"] * 3
    for number in range(20):
        client.read_stored()
        assert [client.read_value() for _ in range(3)] == [b"%d" % number] * 3


def test_a_key_spreads_inside_a_multi_key_read(rig):
    rig.client.set("cold", "other")
    make_spread(rig.proxy, lambda: rig.client.get_many(["cold", "hot"]))
    assert [rig.client.get_many(["cold", "hot"]) for _ in range(3)] == [[b"other", b"old"]] * 3


def test_a_write_straight_to_the_server_shows_within_ttl(lab, protocol):
    rig = Rig(lab, protocol, ttl="1s")
    rig.owner.connect().set("hot", "new")
    assert_gone_within(1.2, rig.read, b"old")


def test_a_copy_does_not_outlive_its_key(lab):
    rig = Rig(lab, "redis")
    rig.client.call("PEXPIRE", "hot", 1000)
    rig.spread()
    owner = rig.owner.connect()
    wait_until(lambda: owner.get("hot") is None, "the key to expire")
    assert rig.values() == {None}


def test_an_evicted_marker_hides_no_write_from_its_own_proxy(lab):
    rig = Rig(lab, "redis")
    owner = rig.owner.connect()
    (marker,) = set(owner.call("KEYS", "*")) - {b"hot"}
    owner.delete(marker)
    rig.client.set("hot", "new")
    assert rig.values() == {b"new"}


def test_a_copy_that_could_not_be_removed_is_not_read(lab, protocol):
    rig = Rig(lab, protocol, relayed=True)
    holder = next(relay for relay in rig.relays if relay.server is not rig.owner)
    holder.cut()
    rig.client.set("hot", "new")
    holder.heal()
    assert rig.values() == {b"new"}


def test_a_dead_holder_costs_no_read(rig):
    next(server for server in rig.fleet if server is not rig.owner).kill()
    assert read_often(rig.client, "hot", 30) == {b"old"}


def test_copies_from_before_the_policy_was_off_are_not_read(rig):
    rig.proxy.reload(cache_table(rig.fleet))
    rig.client.set("hot", "new")
    rig.proxy.reload(rig.table)
    assert rig.values() == {b"new"}
    rig.spread()
    assert rig.values() == {b"new"}


def test_transactions_scripts_and_flushes_remove_copies(lab):
    rig = Rig(lab, "redis")
    for commands, expected in [
        (["MULTI", "SET hot 1", "EXEC"], b"1"),
        ([("EVAL", "return redis.call('INCR', KEYS[1])", 1, "hot")], b"2"),
        (["MSET hot 3 other 4"], b"3"),
        (["SET {hot}:next 5", "RENAME {hot}:next hot"], b"5"),
        (["FLUSHALL"], None),
    ]:
        rig.spread()
        rig.client.pipeline(*commands)
        assert rig.values() == {expected}, commands


def test_any_cacheable_read_spreads_in_its_own_database_and_version(lab):
    proxy = Rig(lab, "redis").proxy
    client, modern = proxy.connect(), proxy.connect()
    client.call("HSET", "hot:hash", "field", "zero")
    modern.pipeline("HELLO 3", "SELECT 1", "HSET hot:hash field one")
    reads = [(client, "HGETALL hot:hash", [b"field", b"zero"]), (client, "HLEN hot:hash", 1),
             (modern, "HGETALL hot:hash", {b"field": b"one"})]
    for reader, read, _ in reads:
        make_spread(proxy, lambda: reader.pipeline(read))
    for reader, read, expected in reads:
        assert reader.pipeline(*[read] * 3) == [expected] * 3
    assert sorted(client.call("KEYS", "*")) == [b"hot", b"hot:hash"]


def test_a_read_for_an_update_goes_to_the_owner(rig, protocol):
    rig.owner.connect().set("hot", "new")
    if protocol == "redis":
        assert rig.client.pipeline("WATCH hot", *["GET hot"] * 3) == ["OK", *[b"new"] * 3]
    else:
        assert all(b"\r\nnew\r\n" in rig.client.call("gets hot") for _ in range(3))
