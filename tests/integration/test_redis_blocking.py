"""Blocking commands and pub/sub, which wait on connections of their own."""

import pytest

from harness import Closed, Error, resp, table, wait_until

pytestmark = pytest.mark.sanitize

CHANNELS = [f"{number}:news".encode() for number in range(12)]


def wait_for_blocked(fleet, count):
    wait_until(lambda: sum(int(server.stats()["blocked_clients"]) for server in fleet) == count, f"{count} blocked")


def subscribed(proxy, command, *names, version=2):
    client = proxy.connect()
    client.call("HELLO", version)
    client.send(resp(command, *names))
    assert [client.read() for _ in names] == [
        [command.lower().encode(), name, count] for count, name in enumerate(names, 1)]
    return client


@pytest.mark.parametrize("wait, wake, expected", [
    ("BLPOP {t}a {t}b 0", "RPUSH {t}b item", [b"{t}b", b"item"]),
    ("BLMOVE {t}a {t}b LEFT LEFT 0", "RPUSH {t}a item", b"item"),
    ("BZPOPMIN key 0", "ZADD key 1 item", [b"key", b"item", b"1"]),
    ("BLMPOP 0 1 key LEFT", "RPUSH key item", [b"key", [b"item"]]),
    ("XREAD BLOCK 0 STREAMS key $", "XADD key 1-1 a b", [[b"key", [[b"1-1", [b"a", b"b"]]]]]),
], ids=lambda value: value.split()[0] if isinstance(value, str) else "")
def test_a_blocked_client_stalls_only_its_own_later_requests(fleet, proxy, wait, wake, expected):
    waiter, other = proxy.connect(), proxy.connect()
    waiter.send(resp("SET", "before", 1) + resp(*wait.split()) + resp("SET", "after", 1))
    assert waiter.read() == "OK"
    wait_for_blocked(fleet, 1)
    assert other.get_many(["after", *range(20)]) == [None] * 21
    other.call(*wake.split())
    assert [waiter.read(), waiter.read()] == [expected, "OK"]


def test_blocking_follows_the_clients_earlier_writes_database_and_version(proxy):
    replies = proxy.connect().pipeline("HELLO 3", "SELECT 4", "ZADD key 1 low 2 high", "ZREM key low", "BZPOPMIN key 0")
    assert replies[-1] == [b"key", b"high", 2.0]


def test_waiting_outlasts_the_request_time_out(lab, fleet):
    proxy = lab.proxy(table(fleet, pool={"timeout": "400ms"}))
    listener = subscribed(proxy, "SUBSCRIBE", b"channel")
    client = proxy.connect()
    assert client.call("BLPOP", "key", 1) is None
    assert client.call("PUBLISH", "channel", "text") == 1
    assert listener.read() == [b"message", b"channel", b"text"]


@pytest.mark.parametrize("leave", ["close", "reset"])
@pytest.mark.parametrize("pipelined", [0, 100])
def test_nothing_is_popped_for_a_client_that_left(fleet, proxy, leave, pipelined):
    waiter, other = proxy.connect(), proxy.connect()
    waiter.send(resp("BLPOP", "key", 0))
    wait_for_blocked(fleet, 1)
    waiter.send(resp("BLPOP", "key", 0) * pipelined)
    getattr(waiter, leave)()
    wait_for_blocked(fleet, 0)
    assert other.pipeline("RPUSH key item", "LLEN key") == [1, 1]


def test_a_blocked_client_hears_of_its_servers_death(fleet, proxy):
    waiter = proxy.connect()
    waiter.send(resp("BLPOP", proxy.key_on(fleet[0]), 0))
    wait_for_blocked(fleet, 1)
    fleet[0].kill()
    assert isinstance(waiter.read(), Error)
    assert waiter.ping()


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("prefix", ["", "S"])
def test_each_message_arrives_once(proxy, prefix, version):
    listener = subscribed(proxy, f"{prefix}SUBSCRIBE", *CHANNELS, version=version)
    publisher = proxy.connect()
    for channel in CHANNELS:
        assert publisher.call(f"{prefix}PUBLISH", channel, "text") == 1
        assert listener.read() == [f"{prefix}message".lower().encode(), channel, b"text"]
    listener.send(resp(f"{prefix}UNSUBSCRIBE"))
    confirmations = [listener.read() for _ in CHANNELS]
    assert sorted(channel for _, channel, _ in confirmations) == sorted(CHANNELS)
    assert [left for _, _, left in confirmations] == list(reversed(range(len(CHANNELS))))
    assert listener.get("key") is None
    assert publisher.call(f"{prefix}PUBLISH", CHANNELS[0], "text") == 0


def test_a_pattern_hears_every_channel(proxy):
    listener, publisher = subscribed(proxy, "PSUBSCRIBE", b"*:news"), proxy.connect()
    for channel in CHANNELS:
        assert publisher.call("PUBLISH", channel, "text") == 1
        assert listener.read() == [b"pmessage", b"*:news", channel, b"text"]


@pytest.mark.parametrize("version", [2, 3])
def test_a_subscribers_dialogue_is_that_of_one_server(lab, proxy, version):
    lines = ["UNSUBSCRIBE", "SET key 1", "SUBSCRIBE a b a", "PSUBSCRIBE p*", "PING", "PING text", "GET key",
             "SSUBSCRIBE s", "SUBSCRIBE", "UNSUBSCRIBE a absent", "UNSUBSCRIBE", "PUNSUBSCRIBE", "SUNSUBSCRIBE",
             "GET key", "SUBSCRIBE c", "RESET", "GET key", "SUBSCRIBE d", "QUIT"]

    def dialogue(endpoint):
        client = endpoint.connect()
        client.call("HELLO", version)
        client.send(b"".join(resp(*line.split()) for line in lines))
        return client.read_to_end().split(b"\r\n")

    assert dialogue(proxy) == dialogue(lab.server("redis"))


def test_pubsub_counts_subscribers_until_they_leave(proxy):
    listeners = [subscribed(proxy, "SUBSCRIBE", *CHANNELS), subscribed(proxy, "PSUBSCRIBE", b"p*")]
    client = proxy.connect()
    assert sorted(client.call("PUBSUB", "CHANNELS")) == sorted(CHANNELS)
    assert client.call("PUBSUB", "NUMSUB", *CHANNELS) == [word for channel in CHANNELS for word in (channel, 1)]
    assert client.call("PUBSUB", "NUMPAT") == 1
    for listener in listeners:
        listener.close()
    wait_until(lambda: client.pipeline("PUBSUB CHANNELS", "PUBSUB NUMPAT") == [[], 0])


def test_a_subscriber_is_not_left_deaf_by_a_lost_server(fleet, proxy):
    listener = subscribed(proxy, "SUBSCRIBE", *CHANNELS)
    for server in fleet:
        server.kill()
    with pytest.raises(Closed):
        while True:
            assert isinstance(listener.read(), Error)


@pytest.mark.parametrize("prefix", ["", "S"])
def test_a_script_is_heard_whichever_server_it_runs_on(fleet, proxy, prefix):
    listener, publisher = subscribed(proxy, f"{prefix}SUBSCRIBE", b"channel"), proxy.connect()
    script = f"return redis.call('{prefix}PUBLISH', 'channel', KEYS[1])"
    for server in fleet:
        key = proxy.key_on(server)
        assert publisher.call("EVAL", script, 1, key) == 1
        assert listener.read() == [f"{prefix}message".lower().encode(), b"channel", key.encode()]


def test_a_subscriber_goes_without_a_down_server_and_is_closed_when_that_returns(lab, fleet):
    proxy = lab.proxy(table(fleet, pool={"health": {"failures": 1, "probe_every": "50ms"}}))
    channel = proxy.key_on(fleet[1]).encode()
    fleet[0].kill()
    listener = subscribed(proxy, "SUBSCRIBE", channel)
    assert proxy.connect().call("PUBLISH", channel, "text") == 1
    assert listener.read() == [b"message", channel, b"text"]
    fleet[0].restart()
    assert listener.read_to_end() == b""


def test_all_channels_of_one_command_share_a_round_trip(lab):
    server = lab.server("redis")
    relay = lab.relay(server)
    listener = subscribed(lab.proxy(table([relay])), "SUBSCRIBE", b"first")
    relay.hold("replies")
    listener.send(resp("SUBSCRIBE", *CHANNELS))
    direct = server.connect()
    wait_until(lambda: len(direct.call("PUBSUB", "CHANNELS")) == 1 + len(CHANNELS), "every subscription")
    relay.heal()
    assert [listener.read()[1] for _ in CHANNELS] == CHANNELS


def test_no_message_follows_the_last_unsubscription(lab):
    server = lab.server("redis")
    relay, direct = lab.relay(server), server.connect()
    listener = subscribed(lab.proxy(table([relay])), "SUBSCRIBE", b"a", b"b")
    relay.hold("replies")
    assert direct.call("PUBLISH", "b", "late") == 1
    listener.send(resp("UNSUBSCRIBE", "a", "b") + resp("ECHO", "mine"))
    wait_until(lambda: direct.call("PUBSUB", "NUMSUB", "a") == [b"a", 0], "the first unsubscription")
    relay.heal()
    assert [listener.read() for _ in range(3)] == [[b"unsubscribe", b"a", 1], [b"unsubscribe", b"b", 0], b"mine"]


def test_keyspace_notifications_leave_out_the_proxys_own_keys(lab):
    server = lab.server("redis", "--notify-keyspace-events", "KEA")
    listener = subscribed(lab.proxy(table([server])), "PSUBSCRIBE", b"__key*")
    server.connect().pipeline("SET __sluice:copy 1", "SET key 1")
    assert listener.read()[2:] == [b"__keyspace@0__:key", b"set"]
    assert listener.read()[2:] == [b"__keyevent@0__:set", b"key"]


def test_a_blocked_client_of_a_removed_listener_stops_waiting(lab, fleet):
    routes = table(fleet)
    routes["listeners"]["other"] = {"routes": [{"pool": "main"}]}
    proxy = lab.proxy(routes)
    waiter = proxy.listeners["other"].connect()
    waiter.send(resp("BLPOP", "key", 0))
    wait_for_blocked(fleet, 1)
    proxy.reload(table(fleet))
    assert waiter.read_to_end() == b""
    assert proxy.connect().pipeline("RPUSH key item", "LLEN key") == [1, 1]


def test_a_pop_that_is_answered_as_its_listener_goes_is_still_announced(lab):
    server = lab.server("redis")
    relay = lab.relay(server)
    routes = table([relay], pool={"data": "cache"}, route={"hot_keys": {}})
    proxy = lab.proxy({**routes, "listeners": {**routes["listeners"], "other": {"routes": [{"pool": "main"}]}}})
    waiter = proxy.listeners["other"].connect()
    waiter.send(resp("BLPOP", "key", 0))
    wait_for_blocked([server], 1)
    relay.hold("replies")
    server.connect().call("RPUSH", "key", "item")
    proxy.reload(routes)
    relay.requests.clear()
    relay.heal()
    assert waiter.read() == [b"key", b"item"]
    assert b"__sluice:hot:{key}" in relay.requests


def test_messages_reach_a_subscriber_that_is_blocked(fleet, proxy):
    listener, other = subscribed(proxy, "SUBSCRIBE", b"news", version=3), proxy.connect()
    listener.send(resp("BLPOP", "key", 0) + resp("PING"))
    wait_for_blocked(fleet, 1)
    other.pipeline("PUBLISH news one", "PUBLISH news two")
    assert [listener.read()[2], listener.read()[2]] == [b"one", b"two"]
    other.call("RPUSH", "key", "item")
    assert [listener.read(), listener.read()] == [[b"key", b"item"], "PONG"]


def test_no_message_follows_a_reset_that_had_to_wait(lab):
    quick, slow = lab.fleet("redis", 2)
    relay = lab.relay(slow)
    proxy = lab.proxy(table([quick, relay]))
    client, witness = (subscribed(proxy, "SUBSCRIBE", b"news", version=3) for _ in range(2))
    key, direct = proxy.key_on(relay), slow.connect()
    client.set(key, "old")
    relay.hold()
    client.send(resp("SET", key, "new") + resp("RESET") + resp("PING"))
    wait_until(lambda: direct.get(key) == b"new", "the SET to arrive")
    assert quick.connect().call("PUBLISH", "news", "late") == 2
    assert witness.read() == [b"message", b"news", b"late"] and witness.call("PING") == "PONG"
    relay.heal()
    assert [client.read() for _ in range(4)] == ["OK", [b"message", b"news", b"late"], "RESET", "PONG"]
