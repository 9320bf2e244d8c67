"""The circuit breaker, on routes with no failover."""

import time

import pytest

from harness import CacheError, Error, History, table, wait_until
from outages import IMPATIENT, QUICK_HEALTH, outcome, servers_down, wait_for_down, wait_for_recovery

pytestmark = pytest.mark.sanitize


@pytest.mark.parametrize("fault", ["cut", "blackhole", "garbage"])
def test_a_failing_server_goes_down_alone_and_comes_back(lab, protocol, fault):
    relay, healthy = lab.relay(lab.server(protocol)), lab.server(protocol)
    proxy = lab.proxy(table([relay, healthy], pool=IMPATIENT if fault == "blackhole" else {"health": QUICK_HEALTH}))
    key, other = proxy.key_on(relay), proxy.key_on(healthy)
    relay.server.connect().set(key, "kept")
    client = proxy.connect()
    getattr(relay, fault)()
    wait_for_down(proxy, key)

    sent = len(relay.requests)
    for request in (lambda: client.get(key), lambda: client.set(key, "refused"), lambda: client.delete(key)):
        with pytest.raises(CacheError, match="sluice: "):
            request()
    assert key.encode() not in relay.requests[sent:]
    assert healthy.connect().get(key) is None
    assert wait_until(lambda: client.get(other) is None, ignoring=CacheError)

    relay.heal()
    wait_for_recovery(proxy)
    assert wait_until(lambda: client.get(key), ignoring=CacheError) == b"kept"


@pytest.mark.threads
def test_the_workers_share_one_verdict(lab, protocol):
    relay = lab.relay(lab.server(protocol))
    proxy = lab.proxy(table([relay], pool={"health": QUICK_HEALTH}, workers=4))
    relay.garbage()
    wait_for_down(proxy, "first")
    assert all(isinstance(outcome(proxy.connect().get, "second"), CacheError) for _ in range(8))
    assert b"second" not in relay.requests


def test_probes_keep_their_pace_whatever_clients_ask(lab):
    relay = lab.relay(lab.server("redis"))
    proxy = lab.proxy(table([relay], pool={"health": QUICK_HEALTH}, workers=4))
    relay.garbage()
    wait_for_down(proxy, "key")
    start, before = time.monotonic(), relay.accepted
    wait_until(lambda: outcome(proxy.connect().get, "key") and relay.accepted >= before + 10, "ten probes")
    assert time.monotonic() - start > 10 * 0.020 / 2


def test_one_slow_pipeline_is_one_failure(lab, protocol):
    relay = lab.relay(lab.server(protocol))
    proxy = lab.proxy(table([relay], pool={"timeout": "400ms", "health": {"failures": 3, "probe_every": "100s"}}))
    client = proxy.connect()
    wait_until(lambda: client.get("key") is None, ignoring=CacheError)
    relay.hold("replies", new_connections=False)
    client.send(client.get_request("key") * 50)
    assert sum(isinstance(outcome(client.read_value), CacheError) for _ in range(50)) > 3
    assert servers_down(proxy) == 0


def test_a_connection_closed_while_idle_costs_no_request(lab, protocol):
    relay = lab.relay(lab.server(protocol))
    proxy = lab.proxy(table([relay], pool={"health": {"failures": 1, "probe_every": "100s"}}, workers=1))
    client = proxy.connect()
    for number in range(5):
        client.set("key", number)
        before = proxy.descriptors()
        relay.drop()
        wait_until(lambda: proxy.descriptors() < before, "the proxy to close its end")
    assert client.get("key") == b"4"


def test_the_proxy_starts_before_its_servers(lab, protocol):
    server = lab.server(protocol)
    server.kill()
    proxy = lab.proxy(table([server], pool={"health": QUICK_HEALTH}))
    wait_for_down(proxy, "key")
    server.start()
    client = proxy.connect()
    wait_until(lambda: client.get("key") is None, ignoring=CacheError)


def test_a_server_that_is_loading_counts_as_down(lab):
    server = lab.server("redis", "--key-load-delay", 2000, "--loading-process-events-interval-bytes", 1024)
    direct = server.connect()
    direct.pipeline("DEBUG POPULATE 5000 key 200", "CONFIG SET rdbcompression no", "SAVE")
    proxy = lab.proxy(table([server.restart()], pool={"health": QUICK_HEALTH}))
    wait_for_down(proxy, "key:1")
    direct = server.connect()
    assert direct.call("PING").startswith("LOADING")
    direct.call("CONFIG", "SET", "key-load-delay", 0)
    wait_for_recovery(proxy)
    assert wait_until(lambda: proxy.connect().get("key:1"), ignoring=CacheError).startswith(b"value:1")


def test_ordinary_errors_are_not_failures(lab):
    proxy = lab.proxy(table(lab.fleet("redis", 1), pool={"health": {"failures": 1, "probe_every": "100s"}}))
    client = proxy.connect()
    client.pipeline("SET key text", *["INCR key", "LPOP key", ["EVAL", "return {err='LOADING x'}", 1, "key"]] * 5)
    assert client.get("key") == b"text"


def test_a_split_command_with_a_server_down_is_an_error(lab, protocol):
    fleet = lab.fleet(protocol, 2)
    proxy = lab.proxy(table(fleet))
    keys = [proxy.key_on(server) for server in fleet]
    client = proxy.connect()
    client.set(keys[0], "value")
    fleet[1].kill()
    with pytest.raises(CacheError, match="sluice: "):
        client.get_many(keys)
    if protocol == "redis":
        replies = client.pipeline(["MSET", keys[0], "value", keys[1], 1], ["EXISTS", *keys], ["DEL", "absent", keys[1]])
        assert all(isinstance(reply, Error) for reply in replies)
    assert client.get(keys[0]) == b"value"


@pytest.mark.threads
def test_no_wrong_reply_while_servers_fail_under_load(lab, protocol):
    fleet = lab.fleet(protocol)
    relay = lab.relay(fleet[0])
    proxy = lab.proxy(table([relay, *fleet[1:]], pool={"health": QUICK_HEALTH}, workers=3))
    with History(proxy.connect, late_writes=True) as history:
        for fault in (relay.reset_mid_reply, relay.drop, relay.garbage, relay.cut, fleet[1].restart):
            history.advance()
            fault()
            history.advance()
            relay.heal()
            wait_for_recovery(proxy)
    assert history.counts["read_errors"]
