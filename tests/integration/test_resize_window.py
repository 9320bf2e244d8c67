"""resize_window: keys move and no hit is lost."""

import pytest

from fleets import KEYS, cache_table, effect, listed_keys, store_all
from harness import History, wait_until

pytestmark = pytest.mark.sanitize


def sized(servers, window="10m"):
    return cache_table(servers, pool={"resize_window": window}, listener={"allow_flush": True})


def test_several_changes_and_a_roll_back_lose_nothing(lab, protocol):
    fleet = lab.fleet(protocol, 5)
    proxy = lab.proxy(sized(fleet[:3]))
    client = proxy.connect()
    store_all(client, KEYS, 1)
    proxy.reload(sized(fleet[:4]))
    assert [client.incr(key) for key in KEYS[:60]] == [2] * 60
    proxy.reload(sized(fleet))
    assert client.get_many(KEYS) == [b"2"] * 60 + [b"1"] * 60
    assert effect(proxy, "resize_window", "copied") > len(KEYS) / 8
    store_all(client, KEYS[:30], 3)
    for key in KEYS[90:]:
        client.delete(key)
    proxy.reload(sized(fleet[:3]))
    assert client.get_many(KEYS) == [b"3"] * 30 + [b"2"] * 30 + [b"1"] * 30 + [None] * 30
    client.call("FLUSHALL" if protocol == "redis" else "flush_all")
    assert client.get_many(KEYS) == [None] * len(KEYS)


def test_a_window_outlasts_a_restart_and_a_restart_opens_one(lab, protocol):
    def stored(servers):
        return {**sized(servers), "state_dir": str(lab.directory / "state")}

    fleet = lab.fleet(protocol, 3)
    proxy = lab.proxy(stored(fleet[:1]))
    store_all(proxy.connect(), KEYS)
    proxy.reload(stored(fleet[:2]))
    for servers, deleted in ((fleet[:2], KEYS[:30]), (fleet, KEYS[30:60]), (fleet[:1], [])):
        proxy.kill()
        proxy.rewrite(stored(servers))
        client = proxy.start().connect()
        assert all(client.delete(key) for key in deleted)
    assert client.get_many(KEYS) == [None] * 60 + [b"old"] * 60


def test_a_removed_server_is_let_go_when_the_window_ends(lab, protocol):
    kept, removed = lab.fleet(protocol, 2)
    relay = lab.relay(removed)
    proxy = lab.proxy(sized([kept, relay], "300ms"))
    client, key = proxy.connect(), proxy.key_on(relay)
    client.set(key, "old")
    proxy.reload(sized([kept], "300ms"))
    wait_until(lambda: not relay.connections, "its connections to close")
    assert client.get(key) is None


@pytest.mark.threads
def test_no_stale_read_while_the_pool_grows_and_shrinks(lab, protocol):
    fleet = lab.fleet(protocol, 3)
    proxy = lab.proxy(sized(fleet[:1]))
    with History(proxy.connect) as history:
        for size in (2, 3, 1, 3, 2):
            history.advance(50, 25)
            proxy.reload(sized(fleet[:size]))
        history.advance(50, 25)
    assert history.counts["read_errors"] == history.counts["write_errors"] == 0


def test_moved_keys_are_listed_until_their_old_owner_is_gone(lab):
    kept, removed, added = lab.fleet("redis", 3)
    proxy = lab.proxy(sized([kept, removed]))
    client = proxy.connect()
    store_all(client, KEYS)
    proxy.reload(sized([kept, added]))
    client.get_many(KEYS[:60])
    assert listed_keys(client) == sorted(KEYS)
    removed.kill()
    assert listed_keys(client) == sorted(key for key in KEYS if client.get(key))
