"""Cluster and Sentinel pools when a replica takes a primary's place."""

import pytest

from harness import Error, History, resp, wait_until
from harness.replication import Cluster, Sentinels, await_copy, calls, listed
from harness.tls import Authority

KEYS = [f"key:{number}" for number in range(40)]


def await_primary(proxy, node):
    wait_until(lambda: listed(proxy).get(node.address), "the proxy to follow the promotion")


@pytest.mark.sanitize
def test_a_cluster_fails_over_under_load_with_tls(lab):
    cluster = Cluster(lab, password="secret", authority=Authority(lab.directory))
    first = cluster.nodes[0]
    second = cluster.add_replica(first)
    proxy = cluster.proxy(lab)
    with History(proxy.connect, KEYS) as history:
        history.advance()
        assert second.admin.call("CLUSTER", "FAILOVER") == "OK"
        await_primary(proxy, second)
        history.advance()
    assert history.counts["read_errors"] == history.counts["write_errors"] == 0

    # Redis itself may lose the last writes of a primary that dies, so the load has ended.
    client, key = proxy.connect(), cluster.key_on(second, "counter:")
    assert client.incr(key) == 1
    await_copy(second, first)
    second.kill()
    wait_until(lambda: proxy.metric("sluice_server_connections", server=second.address) == 0, "the loss to be seen")
    client.send(resp("INCR", key) * 3 + resp("GET", key))
    wait_until(lambda: proxy.metric("sluice_server_up", server=second.address) == 0, "the requests to be retried")
    assert first.admin.call("CLUSTER", "FAILOVER", "TAKEOVER") == "OK"
    assert [client.read() for _ in range(4)] == [2, 3, 4, b"4"]


def test_a_hung_seed_is_replaced_and_its_unanswered_write_is_not_repeated(lab):
    cluster = Cluster(lab, size=2)
    hung = cluster.nodes[0]
    replica, key = cluster.add_replica(hung), cluster.key_on(hung)
    proxy = cluster.proxy(lab, pool={"timeout": "2s"})
    writer = proxy.connect()
    assert writer.incr(key) == 1
    await_copy(hung, replica)
    hung.pause()
    writer.send(resp("INCR", key))
    wait_until(lambda: proxy.metric("sluice_server_queued_requests", server=hung.address), "the write to be sent")
    assert replica.admin.call("CLUSTER", "FAILOVER", "TAKEOVER") == "OK"
    await_primary(proxy, replica)
    assert "timed out" in writer.read()
    assert writer.get(key) == b"1"
    # With no replica left, requests wait for one time-out and then fail.
    replica.kill()
    assert replica.address in writer.call("GET", key)


@pytest.mark.sanitize
def test_sentinel_masters_are_sharded_by_name_and_a_demoted_one_stops_serving(lab):
    fleet = Sentinels(lab, ("a", "b"), password="secret", sentinel_password="other", authority=Authority(lab.directory))
    proxy = fleet.proxy(lab, pool={"data": "cache"}, route={"near_cache": {}, "coalesce": {"wait": "1ms"}})
    client = proxy.connect()
    assert client.call("MSET", *(word for key in KEYS for word in (key, "old"))) == "OK"
    names = {key: place.removeprefix("sentinel:") for key, place in proxy.where(KEYS).items()}
    assert set(names.values()) == {"a", "b"}
    assert all(fleet.masters[name].admin.get(key) == b"old" for key, name in names.items())
    key = next(key for key, name in names.items() if name == "a")
    assert [client.get(key) for _ in range(4)] == [b"old"] * 4
    demoted, promoted = fleet.masters["a"], fleet.replicas["a"]
    await_copy(demoted, promoted)
    # The sentinels cannot reconfigure it, so it goes on taking itself for a master.
    assert demoted.admin.call("ACL", "SETUSER", "default", "-slaveof", "-replicaof") == "OK"
    fleet.promote("a")
    await_primary(proxy, promoted)
    client = proxy.connect()
    fleet.reattach(promoted).admin.set(key, "new")
    assert client.get_many(KEYS) == [b"new" if each == key else b"old" for each in KEYS]
    client.set(key, "newer")
    assert (demoted.admin.get(key), promoted.admin.get(key)) == (b"old", b"newer")
    assert "secret" not in proxy.log() and "other" not in proxy.log()


def test_a_dead_master_is_replaced_with_one_sentinel_lost(lab):
    fleet = Sentinels(lab)
    master, replica = fleet.masters["a"], fleet.replicas["a"]
    proxy = fleet.proxy(lab, pool={"timeout": "18s"})
    client, subscriber = proxy.connect(), proxy.connect()
    subscriber.call("SUBSCRIBE", "news")
    client.set("key", "value")
    await_copy(master, replica)
    fleet.sentinels[0].kill()
    master.kill()
    fleet.notice_quickly("a")
    assert subscriber.read_to_end() == b""
    assert client.pipeline("GET key", "SET key new", "GET key") == [b"value", "OK", b"new"]
    assert replica.connect().get("key") == b"new"
    assert fleet.proxy(lab).connect().get("key") == b"new"


def test_a_sentinel_that_missed_the_promotion_is_not_believed(lab):
    fleet = Sentinels(lab)
    master, replica = fleet.masters["a"], fleet.replicas["a"]
    proxy = fleet.proxy(lab)
    behind = fleet.sentinels[2]
    # Sentinels tell each other of a promotion by PUBLISH, directly and through the servers.
    for sentinel in fleet.sentinels[1:]:
        sentinel.admin.call("ACL", "SETUSER", "default", "-publish")
    for node in (master, replica):
        node.admin.call("ACL", "SETUSER", "default", "-publish")
    fleet.promote("a")
    await_primary(proxy, replica)
    for _ in range(2):
        assert behind.admin.call("CLIENT", "KILL", "TYPE", "pubsub") == 1
        wait_until(lambda: b"cmd=sentinel|replicas" in behind.admin.call("CLIENT", "LIST", "TYPE", "pubsub"),
                   "the proxy to ask it again")
    assert behind.admin.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "a")[1] == b"%d" % master.port
    assert listed(proxy)[replica.address] == 1
    assert proxy.log().count("the primaries of pool") == 2


def test_reads_from_a_sentinel_replica_fall_back_to_the_master(lab):
    fleet = Sentinels(lab)
    master, replica = fleet.masters["a"], fleet.replicas["a"]
    client = fleet.proxy(lab, route={"read_from": "replica"}).connect()
    client.set("key", "value")
    await_copy(master, replica)
    assert (client.get("key"), client.get_many(["key", "absent"])) == (b"value", [b"value", None])
    assert [calls(node, command) for node in (master, replica) for command in ("get", "mget")] == [0, 0, 1, 1]
    replica.kill()
    assert [client.get("key") for _ in range(5)] == [b"value"] * 5

    unknown = fleet.table()
    unknown["pools"]["main"]["sentinel"]["masters"] = ["a", "misspelt"]
    proxy = lab.proxy(unknown)
    assert isinstance(proxy.connect().call("GET", "key"), Error)
    wait_until(lambda: "cannot say where master misspelt is" in proxy.log(), "the name to be reported")
