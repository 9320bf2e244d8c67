"""The gutter: what it takes during an outage, and that nothing older is read afterwards."""

import contextlib
import itertools
import random

import pytest

from harness import CacheError, Error, History, RedisClient, pool_of, resp, table, wait_until
from outages import IMPATIENT, QUICK_HEALTH, GutterSetup, outcome, wait_for_down, wait_for_recovery

pytestmark = pytest.mark.sanitize


@pytest.fixture
def rig(lab, protocol):
    return GutterSetup(lab, protocol)


def test_the_gutter_takes_over_and_hands_back(rig):
    overwritten, deleted, untouched = keys = rig.keys[:3]
    other = rig.proxy.key_on(rig.healthy)
    rig.fill([*keys, other])
    assert rig.gutter.connect().get_many(keys) == [None] * 3
    rig.go_down()
    rig.client.set(overwritten, "new")
    rig.client.delete(deleted)
    assert rig.client.get_many([*keys, other]) == [b"new", None, None, b"old"]
    assert rig.gutter.connect().get(overwritten) == b"new"
    assert rig.healthy.connect().get(overwritten) is None
    rig.come_back()
    assert rig.client.get(overwritten) in (None, b"new")
    assert rig.client.get_many([deleted, untouched, other]) == [None, b"old", b"old"]


def test_every_time_to_live_in_the_gutter_is_capped(rig):
    rig.go_down()
    for ttl, longest in [(0, 100), (5000, 100), (50, 50), (2100000000, 100)]:
        rig.client.set(rig.key, "value", ttl)
        assert longest - 30 < rig.gutter.connect().ttl(rig.key) <= longest, ttl


@pytest.mark.parametrize("protocol, lines", [
    ("redis", ["MSET {key} 1", "SETEX {key} 5000 1", "PSETEX {key} 5000000 1", "SET {key} 1 EXAT 4000000000",
               "SET {key} 1 KEEPTTL", "PERSIST {key}", "EXPIRE {key} 5000", "GETEX {key} PERSIST", "GETSET {key} 1"]),
    ("memcached", ["touch {key} 0", "gat 5000 {key}", "mg {key} T0", "mg {key} T5000 v", "ms {key} 1\r\n1",
                   "ms {key} 1 T2100000000\r\n1", "ma {key} T0", "md {key} I T5000", "md {key} q\r\nmg {key} N5000"]),
])
@pytest.mark.parametrize("writes", ["whole", "all"])
def test_no_command_lifts_the_cap(lab, protocol, lines, writes):
    rig = GutterSetup(lab, protocol, failover={"writes": writes})
    rig.go_down()
    for line in lines:
        rig.client.set(rig.key, 1)
        rig.client.send(line.format(key=rig.key).encode() + b"\r\n")
        rig.client.read()
        assert rig.gutter.connect().ttl(rig.key) in (None, *range(101)), line


@pytest.mark.parametrize("fault", ["cut", "reset_mid_reply", "garbage", "blackhole"])
def test_the_read_that_meets_the_failure_gets_no_error(lab, protocol, fault):
    rig = GutterSetup(lab, protocol, pool={"timeout": "400ms"} if fault == "blackhole" else {})
    rig.client.get(rig.key)
    getattr(rig.relay, fault)()
    assert rig.client.get(rig.key) is None
    assert rig.client.get_many(rig.keys) == [None] * len(rig.keys)


def test_with_no_gutter_or_the_gutter_down_reads_miss(lab, protocol):
    for gutter_is_down in (False, True):
        rig = GutterSetup(lab, protocol)
        if gutter_is_down:
            rig.gutter.kill()
        else:
            rig.table["listeners"]["app"]["routes"][0]["failover"] = {}
            rig.proxy.rewrite(rig.table)
            rig.restart_proxy()
        other = rig.proxy.key_on(rig.healthy)
        rig.fill([rig.key, other])
        rig.relay.cut()
        wait_for_down(rig.proxy, rig.key, 1 + gutter_is_down)
        assert rig.client.get_many([rig.key, other]) == [None, b"old"]
        acknowledged = not isinstance(outcome(rig.client.delete, rig.key), CacheError)
        rig.come_back()
        assert rig.client.get(rig.key) is None or not acknowledged


def test_a_miss_has_the_shape_of_its_command(lab):
    rig = GutterSetup(lab, "redis")
    rig.gutter.kill()
    rig.go_down()
    reads = """GET {}; MGET {}; HGETALL {}; HMGET {} a b; HGET {} a; HKEYS {}; HLEN {}; HSCAN {} 0; LRANGE {} 0 -1
        LINDEX {} 0; LPOS {} a; EXISTS {}; TTL {}; EXPIRETIME {}; TYPE {}; DUMP {}; STRLEN {}; GETRANGE {} 0 1
        SMEMBERS {}; SISMEMBER {} a; SMISMEMBER {} a b; SRANDMEMBER {}; SRANDMEMBER {} 2; HRANDFIELD {} 2 WITHVALUES
        ZRANDMEMBER {} 2; ZSCORE {} a; ZMSCORE {} a; ZRANK {} a; ZRANGE {} 0 -1 WITHSCORES; XRANGE {} - +; SORT {}
        PFCOUNT {}; GEOPOS {} a b; GEOHASH {} a; GEODIST {} a b; GEOSEARCH {} FROMLONLAT 0 0 BYRADIUS 1 km"""
    direct = rig.server.connect()
    for version in (2, 3):
        for client in (rig.client, direct):
            client.call("HELLO", version)
        for read in reads.replace("\n", ";").split(";"):
            for client in (rig.client, direct):
                client.send(resp(*read.format(rig.key).split()))
            assert rig.client.read_raw() == direct.read_raw(), read


def test_the_gutter_invents_no_counter_and_no_lock_holder(rig):
    counter, lock = rig.keys[:2]
    rig.fill([counter, lock], 41)
    rig.go_down()
    rig.client.set(counter, 50)
    for request in (lambda: rig.client.incr(counter), lambda: rig.client.add(lock, "second holder")):
        with pytest.raises(CacheError, match="sluice: "):
            request()
    assert rig.client.get_many([counter, lock]) == [None, None]
    rig.come_back()
    assert rig.client.get_many([counter, lock]) == [None, None]


def test_writes_all_lets_updates_through(lab, protocol):
    rig = GutterSetup(lab, protocol, failover={"writes": "all"})
    rig.fill([rig.key], 41)
    rig.go_down()
    assert rig.client.add(rig.key, 1) and rig.client.incr(rig.key) == 2
    assert 0 < rig.gutter.connect().ttl(rig.key) <= 100
    rig.come_back()
    assert rig.client.get(rig.key) in (None, b"2")


def test_a_later_outage_shows_nothing_of_an_earlier_one(rig):
    rig.go_down()
    rig.client.set(rig.key, "first outage")
    rig.come_back()
    rig.client.set(rig.key, "newer")
    rig.gutter.connect().set(rig.keys[1], "left by another proxy")
    rig.go_down()
    assert rig.client.get_many(rig.keys[:2]) == [None, None]


def test_every_way_to_write_in_an_outage_is_journaled(lab):
    rig = GutterSetup(lab, "redis")
    lines = ["MSET {0} new", "UNLINK {0}", "MULTI;SET {0} new;EXEC", "RENAME {0} {{{0}}}other", "GETDEL {0}",
             "EVAL return(redis.call('DEL',KEYS[1])) 1 {0}", "SELECT 3;SET {0} new"]
    rig.fill(rig.keys[:len(lines)])
    in_three = rig.proxy.connect()
    in_three.pipeline("SELECT 3", f"SET {rig.keys[len(lines) - 1]} old")
    rig.go_down()
    writers = [(key, line, rig.proxy.connect()) for key, line in zip(rig.keys, lines)]
    replies = [writer.pipeline(*line.format(key).split(";"))[-1] for key, line, writer in writers]
    rig.come_back()
    for (key, line, writer), reply in zip(writers, replies):
        assert isinstance(reply, Error) or writer.get(key) != b"old", line
    assert replies[0] == replies[-1] == "OK"


def test_a_cas_token_never_works_on_another_server(lab):
    rig = GutterSetup(lab, "memcached", failover={"writes": "all"})

    def token():
        return int(rig.client.call(f"gets {rig.key}").split()[4])

    rig.fill([rig.key])
    from_server = token()
    rig.go_down()
    rig.client.set(rig.key, "newer")
    assert rig.client.call(f"cas {rig.key} 0 0 4 {from_server}", "lost") != b"STORED\r\n"
    rig.client.set(rig.key, "newer")
    from_gutter = token()
    rig.server.restart()
    rig.come_back()
    for _ in range(5):
        rig.client.set(rig.key, "newest")
        assert rig.client.call(f"cas {rig.key} 0 0 4 {from_gutter}", "lost") != b"STORED\r\n"


def test_a_write_of_unknown_outcome_is_settled_without_an_outage(lab, protocol):
    rig = GutterSetup(lab, protocol, pool={"timeout": "400ms", "health": {**QUICK_HEALTH, "failures": 1000}})
    rig.fill([rig.key])
    rig.relay.hold("requests", new_connections=False)
    outcome(rig.client.delete, rig.key)
    rig.relay.drop()
    wait_until(lambda: rig.client.get(rig.key) is None and rig.server.connect().get(rig.key) is None)


@pytest.mark.parametrize("failures", [1, 1000], ids=["marked down", "never marked down"])
def test_a_write_that_timed_out_cannot_land_after_a_newer_one(lab, protocol, failures):
    rig = GutterSetup(lab, protocol, pool={"timeout": "400ms", "health": {**QUICK_HEALTH, "failures": failures}})
    rig.fill([rig.key])
    rig.relay.hold("requests", new_connections=False)
    outcome(rig.client.set, rig.key, "late")
    assert rig.relay.held

    def newer_write_reaches_the_server():
        return outcome(rig.client.set, rig.key, "newer") is None and rig.server.connect().get(rig.key) == b"newer"

    if protocol == "redis":
        wait_until(newer_write_reaches_the_server)
    else:
        # Memcached cannot end another connection, so the proxy may stay away until that one has drained.
        wait_until(lambda: outcome(rig.client.set, rig.key, "newer") is None)
        with contextlib.suppress(AssertionError):
            wait_until(newer_write_reaches_the_server, timeout=0.6)
    connections = rig.relay.connections
    rig.relay.heal()
    wait_until(lambda: rig.relay.connections < connections or rig.server.connect().get(rig.key) == b"late")
    rig.come_back()
    assert rig.client.get(rig.key) in (None, b"newer")


@pytest.mark.threads
@pytest.mark.parametrize("faults", ["cut off", "killed and stopped"])
def test_no_stale_read_through_outages_under_load(lab, protocol, faults):
    *fleet, gutter = lab.fleet(protocol, 4)
    relay = lab.relay(fleet[0])
    settings = {"data": "cache", **(IMPATIENT if "stopped" in faults else {"health": QUICK_HEALTH})}
    proxy = lab.proxy(table([relay, *fleet[1:]], pool=settings, pools={"spare": pool_of([gutter], **settings)},
                            route={"failover": {"gutter": "spare", "ttl": "100s"}}, workers=3))
    if faults == "cut off":
        steps = [(relay, relay.cut, relay.heal), (relay, relay.garbage, relay.heal), (relay, relay.cut, relay.heal)]
    else:
        steps = [(fleet[1], fleet[1].kill, fleet[1].start), (fleet[2], fleet[2].pause, fleet[2].resume)]
    with History(proxy.connect) as history:
        for server, fail, mend in steps:
            history.advance()
            fail()
            wait_for_down(proxy, proxy.key_on(server))
            history.advance()
            mend()
            wait_for_recovery(proxy)
        for _ in range(5):
            relay.reset_mid_reply()
            history.advance(20, 10)
    assert history.counts["read_errors"] == 0


@pytest.mark.threads
def test_a_pipeline_keeps_its_order_as_the_server_comes_and_goes(rig):
    chance, versions = random.Random(1), itertools.count(1)
    acknowledged = dict.fromkeys(rig.keys[:4], 0)
    hits = 0
    for fault in [rig.relay.cut, rig.relay.heal, rig.relay.reset_mid_reply, rig.relay.drop, rig.relay.heal] * 4:
        for batch in range(6):
            steps = [(chance.choice(list(acknowledged)), next(versions)) for _ in range(20)]
            rig.client.send(b"".join(rig.client.set_request(key, version) + rig.client.get_request(key)
                                     for key, version in steps))
            if batch == 0:
                fault()
            for key, version in steps:
                if outcome(rig.client.read_stored) is None:
                    acknowledged[key] = version
                if value := rig.client.read_value():
                    assert acknowledged[key] <= int(value) <= version
                    hits += 1
        if fault == rig.relay.heal:
            rig.come_back()
    assert hits > 100


class RoundaboutWriter(RedisClient):
    """Writes in the ways that go straight to a server, past the route's policies."""

    turns = itertools.count()

    def set(self, key, value):
        commands = [
            [["SET", key, value]],
            ["MULTI", ["SET", key, value], "EXEC"],
            [["WATCH", f"{{{key}}}guard"], "MULTI", ["SET", key, value], "EXEC"],
            [["EVAL", "return redis.call('SET', KEYS[1], ARGV[1])", 2, key, f"{{{key}}}other", value]],
        ][next(self.turns) % 4]
        if (reply := self.pipeline(*commands)[-1]) not in ("OK", ["OK"]):
            raise CacheError(reply)


@pytest.mark.threads
def test_no_stale_read_when_scripts_and_transactions_write(lab):
    rig = GutterSetup(lab, "redis")
    proxy = rig.proxy
    with History(proxy.connect, rig.keys[:4], connect_writer=lambda: proxy.connect(RoundaboutWriter)) as history:
        for _ in range(3):
            for _ in range(4):
                history.advance(20, 10)
                rig.relay.reset_mid_reply()
            rig.go_down()
            history.advance(20, 10)
            rig.come_back()
