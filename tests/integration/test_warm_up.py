"""warm_up: a cold pool fills from a warm one, and nothing older comes back."""

import pytest

from fleets import KEYS, cache_table, effect, listed_keys, store_all, swap, token_of
from harness import wait_until
from outages import wait_for_recovery

pytestmark = pytest.mark.sanitize


class Warming:
    def __init__(self, lab, protocol, **route):
        cold, warm = lab.fleet(protocol, 2)
        self.relay = lab.relay(warm)
        self.proxy = lab.proxy(cache_table([cold], {"warm_up": {"from": "old"}, **route}, old=[self.relay],
                                           listener={"allow_flush": True}))
        self.client, self.cold, self.warm = self.proxy.connect(), cold.connect(), warm.connect()


def test_reads_and_updates_copy_and_writes_delete(lab, protocol):
    rig = Warming(lab, protocol)
    store_all(rig.warm, KEYS, 7)
    rig.warm.set("brief", 1, 100)
    assert rig.client.get_many(["brief", "absent", *KEYS[4:]]) == [b"1", None, *[b"7"] * len(KEYS[4:])]
    assert 70 < rig.cold.ttl("brief") <= 100 and rig.cold.ttl(KEYS[4]) == -1
    assert effect(rig.proxy, "warm_up", "copied") == len(KEYS) - 3
    rig.client.set(KEYS[0], "new")
    assert rig.client.delete(KEYS[1])
    assert rig.client.incr(KEYS[2]) == 8
    assert not rig.client.add(KEYS[3], "new")
    assert rig.warm.get_many(KEYS[:4]) == [None] * 4
    assert rig.client.get_many(KEYS[:4]) == [b"new", None, b"8", b"7"]
    rig.client.call("FLUSHALL" if protocol == "redis" else "flush_all")
    assert rig.client.get(KEYS[5]) is None


def test_redis_structures_come_whole_for_every_kind_of_command(lab):
    rig = Warming(lab, "redis", ttl={"max": "100s"})
    for key in "abcde":
        rig.warm.call("HSET", key, "f", 1, "g", 2)
    rig.warm.call("RPUSH", "list", "job")
    assert rig.client.call("HLEN", "a") == 2 and 70 < rig.cold.ttl("a") <= 100
    assert rig.client.call("EXISTS", "b", "absent") == 1
    assert rig.client.pipeline(["HSET", "c", "h", 3], ["HLEN", "c"]) == [1, 3]
    assert rig.client.pipeline(["WATCH", "d"], ["MULTI"], ["HDEL", "d", "f"], ["HLEN", "e"], ["EXEC"])[-1] == [1, 2]
    assert rig.client.call("BLPOP", "list", 10) == [b"list", b"job"]
    assert rig.client.call("LLEN", "list") == 0


def test_memcached_flags_are_kept_and_stale_items_and_tokens_are_not(lab):
    rig = Warming(lab, "memcached")
    rig.warm.call("set flagged 42 0 1", b"1")
    token = token_of(rig.warm, "flagged")
    assert rig.client.call("get flagged") == b"VALUE flagged 42 1\r\n1\r\nEND\r\n"
    assert token_of(rig.cold, "flagged") == token and not swap(rig.client, "flagged", token)
    assert swap(rig.client, "flagged", token_of(rig.client, "flagged"))
    rig.warm.set("stale", 1)
    rig.warm.call("md stale I")
    assert rig.client.get("stale") is None
    assert b"W" in rig.warm.call("mg stale")


def test_a_delete_that_the_warm_pool_missed_is_made_up_for(lab, protocol):
    rig = Warming(lab, protocol)
    store_all(rig.warm, ["deleted", "kept"])
    rig.relay.cut()
    rig.client.delete("deleted")
    assert rig.client.get("kept") is None
    rig.relay.heal()
    assert rig.client.get("deleted") is None
    wait_for_recovery(rig.proxy)
    wait_until(lambda: rig.warm.get("deleted") is None, "the journal's replay")
    assert rig.client.get_many(["deleted", "kept"]) == [None, b"old"]


def test_keys_are_listed_before_they_are_copied(lab):
    rig = Warming(lab, "redis")
    store_all(rig.warm, KEYS)
    assert rig.client.call("RANDOMKEY").decode() in KEYS
    rig.client.get_many(KEYS[:60])
    rig.client.delete(KEYS[-1])
    assert listed_keys(rig.client) == sorted(KEYS[:-1])


def test_keys_are_listed_in_a_database_that_the_warm_pool_lacks(lab):
    warm = lab.server("redis", "--databases", "1")
    client = lab.proxy(cache_table([lab.server("redis")], {"warm_up": {"from": "old"}}, old=[warm])).connect()
    assert client.pipeline("SELECT 3", "SET key 1") == ["OK", "OK"]
    assert listed_keys(client) == ["key"]
