"""Every request gets its own reply, in order, whatever its neighbours and the servers do."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import CacheError, History, table, wait_until

pytestmark = pytest.mark.sanitize


def test_a_quick_server_does_not_overtake_a_slow_one(lab, protocol):
    slow, quick = lab.relay(lab.server(protocol)), lab.server(protocol)
    proxy = lab.proxy(table([slow, quick], workers=1))
    keys = proxy.key_on(slow), proxy.key_on(quick)
    client = proxy.connect()
    for key in keys:
        client.set(key, key)
    slow.hold("replies")
    client.send(b"".join(map(client.get_request, keys)))
    wait_until(lambda: slow.held and quick.reads())
    assert proxy.connect().get(keys[1]) == keys[1].encode()
    assert not client.has_input()
    slow.heal()
    assert [client.read_value() for _ in keys] == [key.encode() for key in keys]


@pytest.mark.threads
def test_concurrent_pipelines_read_their_own_writes(lab, protocol):
    proxy = lab.proxy(table(lab.fleet(protocol), workers=3))

    def run(name):
        client, chance = proxy.connect(), random.Random(name)
        for _ in range(10):
            steps = [(f"{name}:{chance.randrange(8)}", chance.randbytes(chance.choice([0, 9, 900]))) for _ in range(30)]
            client.send(b"".join(client.set_request(key, value) + client.get_request(key) for key, value in steps))
            for _, value in steps:
                client.read_stored()
                assert client.read_value() == value

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(run, range(6)))


def test_values_of_every_size_pass_unchanged(lab, protocol):
    fleet = lab.fleet(protocol, 2, *(["-I", "8m"] if protocol == "memcached" else []))
    client = lab.proxy(table(fleet)).connect()
    sizes = [0, 1, 1000000, 5000000] + [2**power + offset for power in range(9, 18) for offset in (-2, 0, 1)]
    values = {f"{size}:key": random.Random(size).randbytes(size) for size in sizes}
    for key, value in values.items():
        client.set(key, value)
        assert client.get(key) == value
    assert client.get_many(values) == list(values.values())


def test_a_late_reply_reaches_no_other_request(lab, protocol):
    relay = lab.relay(lab.server(protocol))
    for key in ("late", "next"):
        relay.server.connect().set(key, key)
    proxy = lab.proxy(table([relay], pool={"timeout": "300ms"}, workers=1))
    client = proxy.connect()
    wait_until(lambda: client.get("next"), ignoring=CacheError)
    relay.hold("replies")
    with pytest.raises(CacheError, match="sluice: .*time"):
        client.get("late")
    client.send(client.get_request("next"))
    relay.heal()
    try:
        assert client.read_value() == b"next"
    except CacheError:
        assert wait_until(lambda: client.get("next"), ignoring=CacheError) == b"next"


def test_a_write_that_may_have_arrived_is_not_sent_again(lab, protocol):
    relay = lab.relay(lab.server(protocol))
    client = lab.proxy(table([relay])).connect()
    client.set("counter", 10)
    relay.reset_mid_reply(after=0)
    with pytest.raises(CacheError):
        client.incr("counter")
    assert wait_until(lambda: client.get("counter"), ignoring=CacheError) == b"11"


def test_half_a_reply_never_reaches_the_client(lab, protocol):
    relay = lab.relay(lab.server(protocol))
    client = lab.proxy(table([relay])).connect()
    value = b"v" * 200000
    client.set("key", value)
    relay.reset_mid_reply(after=1000)
    try:
        assert client.get("key") == value
    except CacheError as error:
        assert "sluice: " in str(error)
    assert wait_until(lambda: client.get("key"), ignoring=CacheError) == value


@pytest.mark.parametrize("leave", ["close", "reset"])
def test_a_client_that_vanishes_mid_pipeline_harms_nobody(lab, protocol, leave):
    relay = lab.relay(lab.server(protocol))
    proxy = lab.proxy(table([relay], workers=1))
    stayer, leaver = proxy.connect(), proxy.connect()
    stayer.set("mine", "mine")
    leaver.set("theirs", "theirs")
    relay.hold("replies")
    leaver.send(leaver.get_request("theirs") * 200 + leaver.set_request("mine", "torn value")[:-5])
    wait_until(lambda: relay.held)
    getattr(leaver, leave)()
    stayer.send(stayer.get_request("mine"))
    assert proxy.connect().ping()
    relay.heal()
    assert stayer.read_value() == b"mine"
    assert stayer.get("mine") == b"mine"


@pytest.mark.threads
def test_a_stream_of_vanishing_clients_leaves_nothing_behind(lab, protocol):
    proxy = lab.proxy(table(lab.fleet(protocol)))
    chance = random.Random(1)
    with History(proxy.connect) as history:
        history.advance()
        before = proxy.descriptors()
        for _ in range(100):
            client = proxy.connect()
            requests = b"".join(map(client.get_request, history.keys)) + client.set_request("other", "v" * 300)
            client.send(requests[:chance.randrange(len(requests))])
            chance.choice([client.close, client.reset])()
        history.advance()
        wait_until(lambda: proxy.descriptors() <= before + 6, "their descriptors to be closed")
    assert history.counts["read_errors"] == history.counts["write_errors"] == 0


def test_a_half_closed_client_gets_all_its_replies(lab, protocol):
    relay = lab.relay(lab.server(protocol))
    proxy = lab.proxy(table([relay], workers=1))
    client = proxy.connect()
    value = b"v" * 100000
    client.set("key", value)
    relay.hold("replies")
    client.send(client.get_request("key") * 100 + client.get_request("torn")[:-3])
    client.half_close()
    wait_until(lambda: relay.held)
    assert proxy.connect().ping()
    relay.heal()
    assert all(client.read_value() == value for _ in range(100))
    assert client.read_to_end() == b""


def test_writes_sent_just_before_closing_take_effect(lab, protocol):
    proxy = lab.proxy(table(lab.fleet(protocol)))
    keys = [f"{number}:key" for number in range(20)]
    with proxy.connect() as client:
        client.send(b"".join(client.set_request(key, "value") for key in keys))
    reader = proxy.connect()
    wait_until(lambda: all(reader.get_many(keys)))


def test_quit_comes_after_the_earlier_replies_and_ends_the_input(lab, protocol):
    proxy = lab.proxy(table(lab.fleet(protocol)))
    client = proxy.connect()
    client.send(client.set_request("key", "before") + b"quit\r\n" + client.set_request("key", "after"))
    assert client.read_to_end() == (b"+OK\r\n+OK\r\n" if protocol == "redis" else b"STORED\r\n")
    assert proxy.connect().get("key") == b"before"
