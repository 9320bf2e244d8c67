"""No stale read with every caching policy on, and the bounds of failover across proxies."""

import copy

import pytest

from caching import FOR_EVER, assert_gone_within, effects
from harness import History, wait_until
from outages import GutterSetup, outcome, wait_for_down, wait_for_recovery

EVERY_POLICY = {
    "near_cache": {"max_staleness": FOR_EVER},
    "coalesce": {"wait": "20ms", "scope": "fleet", "drop_stale_fills": True, "early_refresh": True},
    "hot_keys": {"copies": 2, "ttl": FOR_EVER, "pin": ["key:*"]},
}


def with_policies(route_table, names):
    changed = copy.deepcopy(route_table)
    changed["listeners"]["app"]["routes"][0].update({name: EVERY_POLICY[name] for name in names})
    return changed


@pytest.mark.threads
@pytest.mark.parametrize("names", [list(EVERY_POLICY), ["coalesce", "hot_keys"]], ids="+".join)
def test_no_stale_read_through_an_outage_and_reloads(lab, protocol, names):
    rig = GutterSetup(lab, protocol, workers=3)
    proxy = rig.proxy
    proxy.reload(with_policies(rig.table, names))
    keys = rig.keys[:4] + proxy.keys_on(rig.healthy, 4)
    answered_early = ("near_cache", "hit") if "near_cache" in names else ("hot_keys", "read_from_copy")
    with History(proxy.connect, keys, writers=2, readers=5) as history:
        wait_until(lambda: history.violations or effects(proxy, *answered_early) > 100, "the policies to act")
        rig.go_down()
        history.advance()
        rig.relay.heal()
        wait_for_recovery(proxy)
        history.advance()
        for route_table in (rig.table, with_policies(rig.table, names)):
            proxy.reload(route_table)
            history.advance()


@pytest.mark.threads
def test_no_stale_read_of_copies_when_another_proxy_writes(lab, protocol):
    rig = GutterSetup(lab, protocol)
    route_table = with_policies(rig.table, ["hot_keys"])
    rig.proxy.reload(route_table)
    with History(rig.proxy.connect, rig.keys[:8], writers=1, connect_writer=lab.proxy(route_table).connect) as history:
        wait_until(lambda: history.violations or effects(rig.proxy, "hot_keys", "read_from_copy") > 200)
        history.advance()


def test_proxies_that_agree_on_an_outage_see_each_others_writes_at_once(lab, protocol):
    rig = GutterSetup(lab, protocol)
    other = lab.proxy(rig.table)
    rig.fill([rig.key])
    rig.go_down()
    wait_for_down(other, rig.key)
    clients = [rig.client, other.connect()]
    for number in range(4):
        clients[number % 2].set(rig.key, number)
        assert [client.get(rig.key) for client in clients] == [b"%d" % number] * 2


class Disagreement:
    """The proxy of `rig` has lost a server that `connected`, a client of another proxy, still reaches."""

    def __init__(self, lab, protocol, **failover):
        self.rig = GutterSetup(lab, protocol, failover=failover)
        direct = copy.deepcopy(self.rig.table)
        direct["pools"]["main"]["servers"][0]["address"] = self.rig.server.address
        self.connected = lab.proxy(direct).connect()
        self.connected.set(self.rig.key, "old")
        self.rig.go_down()


def test_a_proxy_that_is_cut_off_sees_a_write_within_ttl(lab, protocol):
    split = Disagreement(lab, protocol, ttl="1s")
    rig = split.rig
    wait_until(lambda: rig.client.set(rig.key, "filled") or rig.client.get(rig.key) == b"filled")
    split.connected.set(rig.key, "new")
    assert_gone_within(1.2, lambda: rig.client.get(rig.key), b"filled")


def test_its_own_write_shows_once_it_reaches_the_server_again(lab, protocol):
    split = Disagreement(lab, protocol)
    rig = split.rig
    rig.client.set(rig.key, "new")
    rig.come_back()
    assert outcome(split.connected.get, rig.key) is None
