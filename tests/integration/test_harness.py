"""The harness's own tests: the checker can fail, and each fault of the relay happens."""

import random

import pytest

from harness import CacheError, Closed, History, wait_until


class ForgetsNothing(dict):
    """A cache that acknowledges every write and keeps the first."""

    def set(self, key, value):
        self.setdefault(key, value)

    def delete(self, key):
        pass

    def get_many(self, keys):
        return [self.get(key) for key in keys]


class MixesKeysUp(ForgetsNothing):
    def get(self, key):
        return next(iter(self.copy().values()), None)


class FailsThenStores(ForgetsNothing):
    def set(self, key, value):
        self[key] = value
        raise CacheError("timed out")


class NeverDeletes(random.Random):
    def random(self):
        return 0.5


def test_a_real_server_passes_the_checker(lab, protocol):
    with History(lab.server(protocol).connect) as history:
        history.advance()
    assert history.counts["read_errors"] == history.counts["write_errors"] == 0


@pytest.mark.parametrize("cache, verdict", [(ForgetsNothing(), "stale read"), (MixesKeysUp(), "wrong reply")])
def test_the_checker_catches(cache, verdict):
    with pytest.raises(AssertionError, match=verdict), History(lambda: cache) as history:
        wait_until(lambda: history.violations)


@pytest.mark.parametrize("late_writes", [False, True])
def test_a_failed_write_may_land_late_only_when_allowed(late_writes):
    cache, chance = FailsThenStores(), NeverDeletes()
    history = History(None, keys=["key"], late_writes=late_writes)
    with pytest.raises(CacheError):
        history.write(cache, chance)
    history.write(ForgetsNothing(), chance)
    history.read(cache, chance)
    assert history.counts["hits"]
    assert bool(history.violations) != late_writes


def test_the_checker_fails_when_it_checked_nothing():
    with pytest.raises(AssertionError, match="nothing was checked"), History(ForgetsNothing, writers=0):
        pass


def test_a_cut_relay_refuses_and_the_server_keeps_its_data(lab, protocol):
    relay = lab.relay(lab.server(protocol))
    client = relay.connect()
    client.set("key", "kept")
    relay.cut()
    assert client.read_to_end() == b""
    with pytest.raises(ConnectionRefusedError):
        relay.connect()
    relay.heal()
    assert relay.connect().get("key") == b"kept"


def test_a_held_request_lands_after_its_sender_has_left(lab, protocol):
    relay = lab.relay(lab.server(protocol))
    client = relay.connect()
    client.set("key", "first")
    relay.hold("requests", new_connections=False)
    client.send(client.set_request("key", "late"))
    wait_until(lambda: relay.held)
    client.close()
    other = relay.connect()
    assert other.get("key") == b"first"
    relay.heal()
    wait_until(lambda: other.get("key") == b"late")


def test_the_relay_spoils_replies(lab):
    relay = lab.relay(lab.server("redis"))
    relay.reset_mid_reply(after=3)
    with pytest.raises(Closed):
        relay.connect().ping()
    relay.garbage(b"+other\r\n")
    assert relay.connect().call("PING") == "other"
    relay.blackhole()
    client = relay.connect()
    client.send(client.set_request("key", "lost"))
    wait_until(lambda: b"lost" in relay.requests)
    assert not client.has_input(0.05)
    assert relay.server.connect().get("key") is None


def test_a_server_pauses_and_restarts(lab, protocol):
    server = lab.server(protocol)
    client = server.connect()
    server.pause()
    client.send(client.set_request("key", "value"))
    assert not client.has_input(0.05)
    server.resume()
    client.read_stored()
    server.restart()
    assert server.connect().get("key") is None
    assert server.reads() == 1
