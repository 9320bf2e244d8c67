"""Cluster and Sentinel pools among replicas and as warm pools: no promotion brings an older value back."""

import pytest

from fleets import CACHE, KEYS, effect, store_all
from harness import Error, pool_of, wait_until
from harness.replication import Cluster, Sentinels, await_copy, listed

pytestmark = pytest.mark.sanitize


def beside_a_plain_pool(lab, deployment, route):
    """A proxy with the deployment as its pool "main" and one server as "plain", and a client of that server."""
    server = lab.server("redis")
    table = deployment.table(pool={**CACHE, "timeout": "3s"}, route=route)
    table["pools"]["plain"] = pool_of([server], **CACHE)
    proxy = lab.proxy(table)
    wait_until(lambda: len(listed(proxy)) > 1, "the proxy to learn the members")
    return proxy, server.connect()


def lose_primary(proxy, primary):
    primary.kill()
    wait_until(lambda: proxy.metric("sluice_server_connections", server=primary.address) == 0, "the loss to be seen")


def test_a_cluster_warms_a_pool_while_a_slot_moves_and_a_primary_is_replaced(lab):
    cluster = Cluster(lab, size=2)
    primary = cluster.nodes[0]
    replica = cluster.add_replica(primary)
    proxy, cold = beside_a_plain_pool(lab, cluster, {"pool": "plain", "warm_up": {"from": "main"}})
    client, key, moving = proxy.connect(), cluster.key_on(primary), cluster.key_on(cluster.nodes[1])
    primary.admin.set(key, "old")
    cluster.nodes[1].admin.set(moving, 7, 100)
    move = cluster.begin_move(moving)
    move.carry(moving)
    assert client.incr(moving) == 8 and 70 < cold.ttl(moving) <= 100
    move.finish()

    await_copy(primary, replica)
    lose_primary(proxy, primary)
    assert "cannot be told later" in client.call("DEL", key)
    assert replica.admin.call("CLUSTER", "FAILOVER", "TAKEOVER") == "OK"
    wait_until(lambda: client.call("DEL", key) == 1, "the delete to reach the successor")
    assert client.get(key) is None and replica.admin.get(key) is None


def test_a_cluster_is_the_home_of_replicas(lab):
    cluster = Cluster(lab, size=2, empty=0)
    proxy, plain = beside_a_plain_pool(lab, cluster, {"pool": "plain", "replicas": {"pools": ["main"]}})
    client = proxy.connect()
    store_all(client, KEYS, 1)
    assert [cluster.owner(key).admin.get(key) for key in KEYS[:9]] == plain.get_many(KEYS[:9]) == [b"1"] * 9
    assert client.incr(KEYS[0]) == 2
    assert client.pipeline(["MULTI"], ["INCR", KEYS[1]], ["EXEC"])[-1] == [2]
    assert plain.get_many(KEYS[:3]) == [None, None, b"1"]
    assert client.get_many(KEYS[:3]) == [b"2", b"2", b"1"]


def test_replicas_acknowledge_no_write_that_a_sentinel_master_missed(lab):
    fleet = Sentinels(lab)
    master, replica = fleet.masters["a"], fleet.replicas["a"]
    proxy, _ = beside_a_plain_pool(lab, fleet, {"replicas": {"pools": ["plain"]}})
    client = proxy.connect()
    store_all(client, ["written", "kept"])
    await_copy(master, replica)
    lose_primary(proxy, master)
    assert client.get("kept") == b"old"
    assert isinstance(client.call("SET", "written", "refused"), Error)
    assert effect(proxy, "replicas", "journal_refusal") == 1
    fleet.notice_quickly("a")
    wait_until(lambda: client.call("SET", "written", "new") == "OK", "the write to reach the successor")
    assert client.get_many(["written", "kept"]) == replica.connect().get_many(["written", "kept"]) == [b"new", b"old"]
