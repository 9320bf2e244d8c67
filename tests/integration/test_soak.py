"""One round of the soak passes, and each of its checks can fail."""

import time

import pytest

from harness.key_history import KeyHistory
from soak import readings
from soak.rounds import Soak


@pytest.fixture
def soak(lab):
    return Soak(lab, ["memcached"])


@pytest.mark.threads
def test_one_round_passes(lab, capsys):
    Soak(lab).run(1)
    assert "servers killed" in capsys.readouterr().out


def older_value(key):
    """Of an acknowledged write: one that is still to be sent would be caught as out of order instead."""
    return next(filter(None, (key.value_of(write) for write in key.writes[:-1] if write.acknowledged)), None)


@pytest.mark.parametrize("forged, verdict", [(lambda key: b"another's", "wrong reply"), (older_value, "stale read")])
def test_a_value_changed_behind_the_proxy_is_caught(soak, forged, verdict):
    servers = [server.connect() for server in soak.fleets[0].store]
    keys = soak.traffic[0].keys["plain:"].recurring

    def forge():
        for key in filter(None, keys["busy"] + keys["usual"]):
            for server in servers * bool(value := forged(key)):
                server.set(key.name, value)
        return ["nothing was caught"]

    soak.start_traffic()
    with pytest.raises(AssertionError, match=verdict):
        soak.wait_for_none(forge, "the forgeries passed")


def test_an_error_is_caught_unless_a_fault_was_declared(soak):
    soak.fleets[0].store[0].kill()
    soak.start_traffic()
    with pytest.raises(AssertionError, match="an error with no fault in force"):
        soak.expect([("failover", "sent_to_gutter")])


def test_an_idle_policy_and_a_gauge_left_up_are_caught(soak):
    soak.patience = 0
    with pytest.raises(AssertionError, match="never moved.*near_cache"):
        soak.expect([("near_cache", "hit")])
    assert soak.proxy.connect().ping()
    with pytest.raises(AssertionError, match="did not return to rest.*sluice_client_connections"):
        soak.quiet_point()


@pytest.mark.parametrize("figure", readings.SLACK)
def test_growth_is_caught_and_warm_up_and_spikes_are_not(figure):
    def judge(steps):
        flat = dict.fromkeys(readings.SLACK, 0)
        readings.judge_growth({"run": [{**flat, figure: step * readings.SLACK[figure]} for step in steps]})

    judge([0, 5, 8, 9, 9, 9, 9, 50, 9])
    with pytest.raises(AssertionError, match=f"{figure} grew"):
        judge([step / 2 for step in range(9)])


def test_the_judge_knows_lost_damaged_and_reordered_values():
    key = KeyHistory("key", durable=True)
    began = time.monotonic()
    first, second = key.begin_write(100), key.begin_write(100)
    assert key.judge(None, began) is None
    assert "out of order" in key.judge(key.value_of(second), began, later=[second])
    key.end_write(first)
    key.end_write(second)
    assert key.judge(key.value_of(first), time.monotonic()) is None
    assert "stale read" in key.judge(key.value_of(first), began, earlier=[first, second])
    assert "lost write" in key.judge(None, time.monotonic())
    assert "wrong reply" in key.judge(key.value_of(second)[:-1], began)
