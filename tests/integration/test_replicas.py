"""replicas: losing a pool loses no hit, and its return brings back nothing older."""

import pytest

from fleets import KEYS, cache_table, effect, listed_keys, store_all, swap, token_of
from harness import History, wait_until
from outages import wait_for_down, wait_for_recovery

pytestmark = pytest.mark.sanitize


class Zones:
    def __init__(self, lab, protocol):
        self.near, self.far = lab.fleet(protocol, 2)
        self.relays = [lab.relay(self.near), lab.relay(self.far)]
        self.proxy = lab.proxy(cache_table(self.relays[:1], {"replicas": {"pools": ["other"]}}, other=self.relays[1:]))
        self.client = self.proxy.connect()


def test_a_pool_goes_and_comes_back(lab, protocol):
    zones = Zones(lab, protocol)
    store_all(zones.client, KEYS)
    assert zones.client.get(KEYS[0]) == b"old" and zones.far.reads() == 0
    zones.relays[0].cut()
    assert zones.client.get_many(KEYS) == [b"old"] * len(KEYS)
    wait_for_down(zones.proxy, KEYS[0])
    zones.client.set(KEYS[0], "new")
    zones.client.delete(KEYS[1])
    assert not zones.client.add(KEYS[2], "new")
    assert zones.client.get_many(KEYS[:3]) == [b"new", None, b"old"]
    assert effect(zones.proxy, "replicas", "read_elsewhere") >= len(KEYS)
    zones.relays[0].heal()
    wait_for_recovery(zones.proxy)
    assert zones.near.connect().get_many([*KEYS[:2], KEYS[3]]) == [None, None, b"old"]


def test_other_writes_run_once_and_delete_the_rest(lab, protocol):
    zones = Zones(lab, protocol)
    store_all(zones.client, ["count", "other"], 5)
    assert zones.client.incr("count") == 6
    assert zones.far.connect().get_many(["count", "other"]) == [None, b"5"]
    if protocol == "redis":
        zones.relays[0].cut()
        wait_for_down(zones.proxy, "count")
        assert zones.client.pipeline(["MULTI"], ["INCR", "other"], ["EXEC"])[-1] == [6]
        zones.relays[0].heal()
        wait_until(lambda: zones.near.connect().get("other") is None, "the journal's replay")


def test_a_token_works_on_its_own_server_alone(lab):
    zones = Zones(lab, "memcached")
    store_all(zones.client, ["first", "second"])
    assert token_of(zones.near.connect(), "second") == token_of(zones.far.connect(), "second")
    assert swap(zones.client, "first", token_of(zones.client, "first"))
    token = token_of(zones.client, "second")
    zones.relays[0].cut()
    wait_for_down(zones.proxy, "second")
    assert not swap(zones.client, "second", token)


@pytest.mark.threads
def test_no_stale_read_while_pools_take_turns_to_fail(lab, protocol):
    zones = Zones(lab, protocol)
    with History(zones.proxy.connect) as history:
        for relay in zones.relays * 2:
            history.advance(40, 20)
            relay.cut()
            history.advance(40, 20)
            relay.heal()
            wait_for_recovery(zones.proxy)


def test_proxies_in_different_zones_share_counters_and_locks(lab, protocol):
    east, west = lab.fleet(protocol, 2)
    in_east = lab.proxy(cache_table([east], {"replicas": {"pools": ["far"], "home": "main"}}, far=[west])).connect()
    in_west = lab.proxy(cache_table([west], {"replicas": {"pools": ["far"], "home": "far"}}, far=[east])).connect()
    in_west.set("count", 0)
    assert [client.incr("count") for client in (in_east, in_west) * 2] == [1, 2, 3, 4]
    assert [in_west.add("lock", "west"), in_east.add("lock", "east")] == [True, False]
    assert in_west.get_many(["count", "lock"]) == in_east.get_many(["count", "lock"]) == [b"4", b"west"]
    in_east.set("page", "whole")
    before = east.reads()
    assert in_west.get("page") == b"whole" and east.reads() == before


def test_keys_that_only_the_home_holds_are_listed(lab):
    near, home = lab.fleet("redis", 2)
    client = lab.proxy(cache_table([near], {"replicas": {"pools": ["home"]}}, home=[home])).connect()
    store_all(client, ["count", "other"], 5)
    assert client.incr("count") == 6 and near.connect().get("count") is None
    assert listed_keys(client) == ["count", "other"]
