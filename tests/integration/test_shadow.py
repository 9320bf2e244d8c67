"""shadow: a stable share of the keys, at no cost to clients."""

import pytest

from fleets import KEYS, cache_table, effect, store_all, swap, token_of
from harness import wait_until

SHADOW = {"shadow": {"pool": "trial"}}


def test_the_same_share_of_keys_is_copied_and_scored(lab, protocol):
    real, shadow = lab.fleet(protocol, 2)
    proxy = lab.proxy(cache_table([real], {"shadow": {"pool": "trial", "percent": 50}}, trial=[shadow]))
    store_all(real.connect(), KEYS)
    assert proxy.connect().get_many(KEYS) == [b"old"] * len(KEYS)
    share = effect(proxy, "shadow", "real_hit")
    assert 0.3 < share / len(KEYS) < 0.7
    store_all(proxy.connect(), KEYS, "new")
    wait_until(lambda: effect(proxy, "shadow", "shadow_answered") == 2 * share, "the copies")
    assert shadow.connect().get_many(KEYS).count(b"new") == share
    assert effect(proxy, "shadow", "shadow_microseconds") > 0


@pytest.mark.sanitize
def test_a_stuck_or_dead_shadow_costs_clients_nothing(lab, protocol):
    real, shadow = lab.fleet(protocol, 2)
    proxy = lab.proxy(cache_table([real], SHADOW, limits={"memory": "64MiB"}, trial=[shadow]))
    client = proxy.connect()
    shadow.pause()
    store_all(client, KEYS, "x" * 50000)
    assert client.get(KEYS[0]) == b"x" * 50000
    assert effect(proxy, "shadow", "dropped") > len(KEYS) / 2
    shadow.kill()
    store_all(client, KEYS)
    assert client.get(KEYS[0]) == b"old"


def test_a_write_that_cannot_be_repeated_is_a_delete(lab, protocol):
    real, shadow = lab.fleet(protocol, 2)
    client = lab.proxy(cache_table([real], SHADOW, trial=[shadow])).connect()
    direct = shadow.connect()
    client.set("key", "old")
    wait_until(lambda: direct.get("key"), "the copy")
    if protocol == "redis":
        assert client.pipeline(["MULTI"], ["SET", "key", "swapped"], ["EXEC"])[-1]
    else:
        assert swap(client, "key", token_of(client, "key"))
    wait_until(lambda: direct.get("key") is None, "the delete")
    assert client.get("key") == b"swapped"
