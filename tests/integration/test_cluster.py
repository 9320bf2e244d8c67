"""A Redis Cluster as a pool, while its slots move."""

import threading

import pytest

from harness import Error, History, Lab, resp, table, wait_until
from harness.replication import Cluster, await_copy, calls, listed


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Shared, so each test moves only slots of its own keys. The first primary has a replica."""
    with Lab(tmp_path_factory.mktemp("cluster")) as opened:
        made = Cluster(opened, empty=2, password="secret")
        made.newcomer, made.replica = made.nodes[3], made.add_replica(made.nodes[0])
        yield made


@pytest.fixture
def proxy(lab, cluster):
    return cluster.proxy(lab, listener={"allow_flush": True})


def refusals(move):
    """Which of the two nodes says TRYAGAIN depends on the version."""
    return [node.admin.stats("errorstats").get("errorstat_TRYAGAIN") for node in (move.source, move.target)]


def test_a_node_listed_as_a_plain_server_is_logged(lab, cluster):
    key = next(key for key in "abcdefgh" if cluster.owner(key) is not cluster.nodes[0])
    proxy = lab.proxy(table([cluster.nodes[0]], pool={"auth": {"password": "secret"}}))
    assert proxy.connect().call("GET", key).startswith("MOVED")
    wait_until(lambda: "is a Cluster's node" in proxy.log(), "the warning")


def test_keys_go_to_their_slots_and_whole_fleet_commands_to_the_primaries(proxy, cluster):
    client = proxy.connect()
    keys = [*(f"spread:{number}" for number in range(60)), "{}", "{a}{b}", "}{a}", "a{b", ""]
    assert client.call("FLUSHDB") == "OK"
    assert client.call("MSET", *(word for key in keys for word in (key, key))) == "OK"
    assert [cluster.owner(key).admin.get(key) for key in keys] == client.get_many(keys) == [*map(str.encode, keys)]
    assert proxy.where(keys[:-1]) == {key: f"cluster:slot-{cluster.slot(key)}" for key in keys[:-1]}
    assert client.call("DBSIZE") == len(client.call("KEYS", "*")) == len(keys)
    cursor, scanned = client.call("SCAN", 0)
    while cursor != b"0":
        cursor, more = client.call("SCAN", cursor)
        scanned += more
    assert sorted(scanned) == sorted(map(str.encode, keys))
    digest = client.call("SCRIPT", "LOAD", "return redis.call('GET', KEYS[1])")
    assert [client.call("EVALSHA", digest, 1, key) for key in keys] == [*map(str.encode, keys)]
    assert "cluster mode" in client.call("SELECT", 1)
    assert client.call("RENAME", keys[0], keys[1]).startswith("CROSSSLOT")
    assert client.call("DEL", *keys) == len(keys)
    shares = listed(proxy)
    assert shares.keys() == {node.address for node in cluster.nodes}
    assert sum(shares.values()) == pytest.approx(1) and shares[cluster.replica.address] == 0


@pytest.mark.sanitize
@pytest.mark.parametrize("route", [{}, {"near_cache": {}, "coalesce": {"wait": "1ms"}}], ids=["plain", "policies"])
def test_a_slot_that_is_half_moved_to_a_new_node_serves_every_key(lab, cluster, route):
    client = cluster.proxy(lab, pool={"data": "cache"}, route=route).connect()
    stays, goes, absent, fresh = (f"{{half{len(route)}}}{name}" for name in ("stays", "goes", "absent", "fresh"))
    assert client.call("MSET", stays, 1, goes, 2) == "OK"
    move = cluster.begin_move(stays, cluster.newcomer)
    move.carry(goes)
    assert client.pipeline(["GET", stays], ["GET", goes], ["GET", absent]) == [b"1", b"2", None]
    assert client.get_many([stays, goes, absent]) == [b"1", b"2", None]
    assert client.call("EXISTS", stays, goes, absent, goes) == 3
    assert client.call("MSET", stays, 3, fresh, 4, fresh, 5) == "OK"
    assert sorted(client.call("KEYS", f"{{half{len(route)}}}*")) == sorted(map(str.encode, [stays, goes, fresh]))
    assert client.pipeline("MULTI", ["INCR", goes], ["INCR", goes], "EXEC")[-1] == [3, 4]
    digest = client.call("SCRIPT", "LOAD", "return redis.call('INCR', KEYS[1])")
    assert client.call("EVALSHA", digest, 1, goes) == 5
    assert client.call("DEL", stays, fresh, absent) == 2
    move.finish()
    assert client.get_many([stays, goes, fresh]) == [None, b"5", None]


def test_an_added_expiry_follows_its_write(lab, cluster):
    client = cluster.proxy(lab, pool={"data": "cache"}, route={"ttl": {"max": "100s"}}).connect()
    move = cluster.begin_move("expiring")
    assert client.call("RPUSH", "expiring", "x") == 1
    assert 0 < client.ttl("expiring") <= 100
    move.finish()


def test_an_added_expiry_follows_a_key_that_leaves_just_after_its_write(lab, cluster):
    """The key is on both nodes and the write removes the first, which to the next command is a move."""
    client = cluster.proxy(lab, pool={"data": "cache"}, route={"ttl": {"default": "100s", "max": "200s"}}).connect()
    cluster.owner("leaving").admin.call("RPUSH", "leaving", "old")
    move = cluster.begin_move("leaving")
    move.target.admin.pipeline("ASKING", "RPUSH leaving new")
    assert client.call("LPOP", "leaving") == b"old"
    move.finish()
    assert 0 < client.ttl("leaving") <= 100


@pytest.mark.parametrize("commands", [
    ["MULTI", "RPUSH {order}a first", "RPUSH {order}b first", "EXEC"],
    [["EVAL", "for _, key in ipairs(KEYS) do redis.call('RPUSH', key, 'first') end", 2, "{order}a", "{order}b"]],
], ids=["transaction", "script"])
def test_what_needs_keys_on_two_nodes_waits_and_is_not_overtaken(proxy, cluster, commands):
    client = proxy.connect()
    client.pipeline("DEL {order}a {order}b", "RPUSH {order}a start", "RPUSH {order}b start")
    move = cluster.begin_move("{order}")
    move.carry("{order}b")
    sent = [each.split() if isinstance(each, str) else each for each in [*commands, "RPUSH {order}a second"]]
    before = refusals(move)
    client.send(b"".join(resp(*each) for each in sent))
    wait_until(lambda: refusals(move) != before, "the command to be turned away")
    move.finish()
    assert not [reply for reply in (client.read() for _ in sent) if isinstance(reply, Error)]
    assert client.call("LRANGE", "{order}a", 0, -1) == [b"start", b"first", b"second"]


@pytest.mark.threads
@pytest.mark.sanitize
@pytest.mark.parametrize("route", [{}, {"near_cache": {}, "coalesce": {"wait": "1ms"}}], ids=["plain", "policies"])
def test_resharding_under_load_gives_no_error_no_false_miss_and_no_reordering(lab, cluster, route):
    proxy = cluster.proxy(lab, pool={"data": "cache"}, route=route)
    tags = [f"{{load{len(route)}-{number}}}" for number in range(4)]
    constant = [f"{tag}constant{number}" for tag in tags for number in range(5)]
    client = proxy.connect()
    client.call("MSET", *(word for key in constant for word in (key, key)))
    stopping, rounds, faults = threading.Event(), [], []

    def count_in_order():
        while not stopping.is_set() and not faults:
            *counts, values = client.pipeline(*(["INCR", f"{tag}count"] for tag in tags for _ in range(10)),
                                              ["MGET", *constant])
            expected = [10 * len(rounds) + step + 1 for _ in tags for step in range(10)]
            if counts != expected or values != [*map(str.encode, constant)]:
                faults.append((counts, values))
            rounds.append(True)

    counter = threading.Thread(target=count_in_order)
    with History(proxy.connect, [f"{tag}{number}" for tag in tags for number in range(4)]) as history:
        counter.start()
        try:
            for tag in tags * 2:
                move = cluster.begin_move(tag)
                move.carry(f"{tag}count", f"{tag}constant0", f"{tag}0")
                history.advance(10, 10)
                move.finish()
                seen = len(rounds)
                wait_until(lambda: faults or len(rounds) > seen, "a round of counting")
        finally:
            stopping.set()
            counter.join()
    assert not faults
    assert history.counts["read_errors"] == history.counts["write_errors"] == 0


def test_a_blocked_client_follows_its_key(proxy, cluster):
    waiter, pusher = proxy.connect(), proxy.connect()
    source = cluster.owner("queue")
    waiter.send(resp("BLPOP", "queue", 0))
    wait_until(lambda: source.admin.stats("clients")["blocked_clients"] == "1", "the client to block")
    before = listed(proxy)
    move = cluster.begin_move("queue")
    move.finish()
    wait_until(lambda: listed(proxy) != before, "the new slots")
    wait_until(lambda: move.target.admin.stats("clients")["blocked_clients"] == "1", "the client to block again")
    move = cluster.begin_move("queue")
    assert pusher.call("RPUSH", "queue", "one", "two") == 2
    assert pusher.call("BLPOP", "queue", 0) == [b"queue", b"one"]
    move.finish()
    assert waiter.read() == [b"queue", b"two"]


def test_a_watch_on_a_moving_key_fails_its_transaction_as_a_change_would(proxy, cluster):
    client = proxy.connect()
    attempt = ["WATCH watched", "MULTI", "INCR watched", "EXEC"]
    assert client.pipeline(*attempt)[-1] == [1]
    assert client.call("WATCH", "watched") == "OK"
    move = cluster.begin_move("watched")
    move.carry("watched")
    assert client.pipeline(*attempt[1:]) == ["OK", "QUEUED", None]
    assert client.pipeline(*attempt) == ["OK", "OK", "QUEUED", None]
    move.finish()
    assert wait_until(lambda: client.pipeline(*attempt)[-1], "the transaction to commit") == [2]


def test_subscribers_get_each_message_once_and_outlast_a_reshard(proxy, cluster):
    subscriber, publisher = proxy.connect(), proxy.connect()
    subscriber.pipeline("SUBSCRIBE news", "PSUBSCRIBE sport:*")
    before = listed(proxy)
    cluster.begin_move("news").finish()
    wait_until(lambda: listed(proxy) != before, "the new slots")
    for number in range(8):
        publisher.call("PUBLISH", f"sport:{number}", "goal")
        assert subscriber.read() == [b"pmessage", b"sport:*", b"sport:%d" % number, b"goal"]
    publisher.call("PUBLISH", "news", "moved")
    assert subscriber.read() == [b"message", b"news", b"moved"]


def test_a_sharded_channel_follows_its_slot(proxy, cluster):
    subscriber = proxy.connect()
    subscriber.call("SSUBSCRIBE", "sharded")
    before = listed(proxy)
    cluster.begin_move("sharded").finish()
    assert subscriber.read_to_end() == b""
    wait_until(lambda: listed(proxy) != before, "the new slots")
    assert proxy.connect().ping()
    subscriber = proxy.connect()
    subscriber.call("SSUBSCRIBE", "sharded")
    assert proxy.connect().call("SPUBLISH", "sharded", "here") == 1
    assert subscriber.read() == [b"smessage", b"sharded", b"here"]
    assert "not a reply" not in proxy.log()


def test_replicas_are_read_only_where_a_route_says_so_and_their_misses_are_checked(lab, proxy, cluster):
    primary, replica = cluster.nodes[0], cluster.replica
    key = cluster.key_on(primary, "replicated:")
    client = cluster.proxy(lab, route={"read_from": "replica"}).connect()
    client.set(key, "value")
    await_copy(primary, replica)
    gets, multi_gets = calls(replica, "get"), calls(replica, "mget")
    assert proxy.connect().get(key) == b"value"
    assert client.pipeline(["SET", key, "value"], ["GET", key], ["WATCH", key], ["GET", key], "UNWATCH")[3] == b"value"
    assert calls(replica, "get") == gets
    assert (client.get(key), client.get_many([key, "other"])) == (b"value", [b"value", None])
    assert calls(replica, "get") == gets + 1 and calls(replica, "mget") > multi_gets
    move = cluster.begin_move(key)
    move.carry(key)
    await_copy(primary, replica)
    assert client.pipeline(["GET", key], ["MGET", key], ["STRLEN", key]) == [b"value", [b"value"], 5]
    move.finish()


def test_a_script_that_fails_like_a_redirection_runs_once(lab, cluster):
    client = cluster.proxy(lab, pool={"timeout": "1s"}).connect()
    script = "redis.call('INCR', KEYS[1]) return redis.error_reply(ARGV[1])"
    here = f"{cluster.slot('once')} {cluster.owner('once').address}"
    errors = [f"MOVED {here}", f"ASK {here}", "TRYAGAIN Multiple keys request during rehashing of slot", "OOM no room",
              "CLUSTERDOWN The cluster is down", "LOADING Redis is loading the dataset in memory"]
    for count, error in enumerate(errors, 1):
        assert client.call("EVAL", script, 1, "once", error) == error
        assert client.get("once") == b"%d" % count


def test_a_script_gets_the_nodes_own_replies_even_past_maxmemory(proxy, cluster):
    client, node = proxy.connect(), cluster.owner("lock")
    for line in (*(["EVAL", script, 1, "lock"] for script in ("return {1, {}, 'x'}", "return nil", "(")),
                 ["EVALSHA", "0" * 40, 1, "lock"], ["FCALL", "absent", 1, "lock"], ["EVAL", "return 1", 2, "lock"]):
        assert client.call(*line) == node.admin.call(*line), line
    client.set("lock", "mine")
    node.admin.call("CONFIG", "SET", "maxmemory", 1)
    try:
        assert client.call("EVAL", "return redis.call('DEL', KEYS[1])", 1, "lock") == 1
        assert client.call("EVAL", "return redis.call('SET', KEYS[1], 1)", 1, "lock").startswith("OOM")
    finally:
        node.admin.call("CONFIG", "SET", "maxmemory", 0)


def test_pubsub_counts_while_another_pool_has_no_servers(lab):
    alone = lab.server("redis")
    routes = table([alone], pools={"unformed": {"protocol": "redis", "cluster": [alone.address]}},
                   listener={"routes": [{"prefix": "far:", "pool": "unformed"}, {"pool": "main"}]})
    assert lab.proxy(routes).connect().call("PUBSUB", "NUMSUB", "far:news") == [b"far:news", 0]


def test_a_seed_that_is_no_cluster_or_refuses_the_password_is_named_once(lab, cluster):
    alone = lab.server("redis", "--requirepass", "secret")
    locked = lab.server("redis", "--requirepass", "another")
    proxy = lab.proxy(cluster.table(pool={"cluster": [alone.address, locked.address]}))
    assert "no servers yet" in proxy.connect().call("GET", "key")
    wait_until(lambda: "cluster support disabled" in proxy.log() and "WRONGPASS" in proxy.log(), "both complaints")
    proxy.reload(cluster.table(pool={"cluster": [alone.address, cluster.nodes[1].address]}))
    wait_until(lambda: proxy.connect().call("GET", "key") is None, "the good seed to be used")
    assert proxy.log().count("WRONGPASS") == 1
