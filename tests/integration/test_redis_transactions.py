"""MULTI, EXEC, WATCH and scripts over several servers."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from fleets import cache_table
from harness import CacheError, Error, pool_of, resp, table, wait_until

pytestmark = pytest.mark.sanitize


def test_an_open_transaction_catches_nobody_elses_commands(proxy):
    client, other = proxy.connect(), proxy.connect()
    assert client.pipeline("MULTI", "SET {t}a 1", "INCR {t}b") == ["OK", "QUEUED", "QUEUED"]
    assert other.pipeline("GET {t}a", "INCR {t}b") == [None, 1]
    assert client.call("EXEC") == ["OK", 2]
    client.pipeline("MULTI", "DEL {t}a")
    client.close()
    assert other.get("{t}a") == b"1"


def test_a_transaction_that_spans_servers_is_refused_whole(fleet, proxy):
    here, there = proxy.key_on(fleet[0]), proxy.key_on(fleet[1])
    client = proxy.connect()
    for commands in ([f"SET {here} 1", f"SET {there} 1"], [f"MSET {here} 1 {there} 1"]):
        replies = client.pipeline("MULTI", *commands, "EXEC")
        assert isinstance(replies[-1], Error)
        assert "hash tag" in str(replies) and "transactions: per_shard" in str(replies)
        assert client.get_many([here, there]) == [None, None]


def test_a_refused_command_aborts_the_transaction(proxy):
    client = proxy.connect()
    for refused in ("NOSUCH", "GET", "FLUSHALL", "MONITOR"):
        replies = client.pipeline("MULTI", "SET key 1", refused, "EXEC")
        assert isinstance(replies[2], Error) and replies[3].startswith("EXECABORT"), refused
    assert isinstance(client.pipeline("MULTI", "SET key 1", "GET __sluice:own", "EXEC")[-1], Error)
    assert client.get("key") is None


def test_nothing_in_a_transaction_changes_a_shared_connection(proxy):
    client, other = proxy.connect(), proxy.connect()
    other.set("key", "zero")
    for line in ("SELECT 1", "HELLO 3", "SUBSCRIBE channel", "CLIENT REPLY OFF"):
        with proxy.connect() as meddler:
            meddler.pipeline("MULTI", "GET key", line, "EXEC")
        assert other.pipeline("GET key", "HGETALL {key}absent") == [b"zero", []], line
    assert client.pipeline("MULTI", "BLPOP list 0", "EXEC")[-1] == [None]


def test_per_shard_keeps_the_order_of_replies(lab, fleet):
    client = lab.proxy(table(fleet, listener={"transactions": "per_shard"})).connect()
    keys = [f"{number}:key" for number in range(12)]
    mset = ["MSET", *(word for key in keys for word in (key, key))]
    commands = [mset, *(["EXPIRE", key, 100] for key in keys), "PING", ["MGET", *keys], ["LPOP", keys[3]],
                ["DEL", *keys[:7]], ["EXISTS", *keys]]
    *queued, results = client.pipeline("MULTI", *commands, "EXEC")
    assert queued == ["OK"] + ["QUEUED"] * len(commands)
    assert results.pop(-3).startswith("WRONGTYPE")
    assert results == ["OK", *[1] * 12, "PONG", [key.encode() for key in keys], 7, 5]
    assert all("cmdstat_exec" in server.stats() for server in fleet)


def test_per_shard_never_claims_a_part_that_failed(lab, fleet):
    proxy = lab.proxy(table(fleet, listener={"transactions": "per_shard"}))
    here, there = proxy.key_on(fleet[0]), proxy.key_on(fleet[1])
    fleet[1].kill()
    result = proxy.connect().pipeline("MULTI", f"SET {here} 1", f"SET {there} 1", "EXEC")[-1]
    assert isinstance(result, Error) or isinstance(result[1], Error)


def test_watch_belongs_to_one_client(proxy):
    client, other = proxy.connect(), proxy.connect()
    assert client.call("WATCH", "key") == "OK"
    assert other.pipeline("SET key theirs", "MULTI", "GET key", "EXEC")[-1] == [b"theirs"]
    assert client.pipeline("MULTI", "SET key mine", "EXEC")[-1] is None
    for release in (["UNWATCH"], ["MULTI", "DISCARD"], ["MULTI", "EXEC"], ["RESET"]):
        client.pipeline("WATCH key", *release)
        other.set("key", "theirs")
        assert client.pipeline("MULTI", "SET key mine", "EXEC")[-1] == ["OK"], release


def test_watch_sees_the_clients_own_writes_in_order(proxy):
    client = proxy.connect()
    assert client.pipeline("SET key 1", "WATCH key", "GET key", "MULTI", "INCR key", "EXEC", "GET key")[-2:] == [
        [2], b"2"]
    assert client.pipeline("WATCH key", "SET key 1", "MULTI", "INCR key", "EXEC")[-1] is None
    assert client.pipeline("WATCH key", "SET key 1", "MULTI", "EXEC")[-1] is None


@pytest.mark.parametrize("mode", ["atomic", "per_shard"])
def test_a_watch_on_another_server_is_not_ignored(lab, fleet, mode):
    proxy = lab.proxy(table(fleet, listener={"transactions": mode}))
    watched, written = proxy.key_on(fleet[0]), proxy.key_on(fleet[1])
    client = proxy.connect()
    client.call("WATCH", watched)
    proxy.connect().set(watched, "changed")
    client.pipeline("MULTI", f"SET {written} 1", "EXEC")
    assert client.get(written) is None


def test_a_watch_lost_with_its_connection_fails_the_transaction(lab):
    relay = lab.relay(lab.server("redis"))
    client = lab.proxy(table([relay])).connect()
    client.call("WATCH", "key")
    relay.drop()
    wait_until(lambda: not relay.connections)
    relay.server.connect().set("key", "theirs")
    client.pipeline("GET key", "MULTI", "SET key mine", "EXEC")
    assert wait_until(lambda: client.get("key"), ignoring=CacheError) == b"theirs"


@pytest.mark.threads
def test_optimistic_locking_loses_no_update(lab, fleet):
    proxy = lab.proxy(table(fleet))

    def add_twenty(_):
        client = proxy.connect()
        for _ in range(20):
            while True:
                value = int(client.pipeline("WATCH counter", "GET counter")[1] or 0)
                if client.pipeline("MULTI", f"SET counter {value + 1}", "EXEC")[-1] == ["OK"]:
                    break

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add_twenty, range(4)))
    assert proxy.connect().get("counter") == b"80"


def test_scripts_are_loaded_everywhere_and_run_by_their_keys(lab, fleet):
    routes = [{"prefix": "other:", "pool": "other"}, {"pool": "main"}]
    proxy = lab.proxy(table(fleet[:2], pools={"other": pool_of(fleet[2:])}, listener={"routes": routes}))
    client = proxy.connect()
    keys = [proxy.key_on(fleet[0]), proxy.key_on(fleet[1]), "other:key"]
    digest = client.call("SCRIPT", "LOAD", "return redis.call('INCR', KEYS[1])")
    assert client.pipeline(*(["EVALSHA", digest, 1, key] for key in keys)) == [1, 1, 1]
    assert [server.connect().get(key) for server, key in zip(fleet, keys)] == [b"1"] * 3
    assert client.call("SCRIPT", "EXISTS", digest, "0" * 40) == [1, 0]
    fleet[1].connect().call("SCRIPT", "FLUSH")
    assert client.call("SCRIPT", "EXISTS", digest) == [0]
    assert client.call("EVALSHA", digest, 1, keys[1]).startswith("NOSCRIPT")
    assert isinstance(client.call("SCRIPT", "DEBUG", "YES"), Error)
    assert client.call("EVAL", "return ARGV[1]", 0, "keyless") == b"keyless"


def test_a_server_that_is_down_keeps_no_script_from_the_rest(fleet, proxy):
    fleet[0].kill()
    client = proxy.connect()
    assert client.call("EVALSHA", client.call("SCRIPT", "LOAD", "return 7"), 1, proxy.key_on(fleet[1])) == 7


def test_functions_are_loaded_everywhere(fleet, proxy):
    client = proxy.connect()
    library = "#!lua name=tools\nredis.register_function('bump', function(keys) return redis.call('INCR', keys[1]) end)"
    assert client.call("FUNCTION", "LOAD", library) == b"tools"
    assert [client.call("FCALL", "bump", 1, proxy.key_on(server)) for server in fleet] == [1, 1, 1]
    assert len(client.call("FUNCTION", "LIST")) == 1
    assert client.call("FUNCTION", "DELETE", "tools") == "OK"
    assert [server.connect().call("FUNCTION", "LIST") for server in fleet] == [[], [], []]


def test_a_scripts_odd_replies_pass_unchanged(fleet, proxy):
    nested = "local reply = {1} for _ = 1, 200 do reply = {reply, 'x'} end return reply"
    typed = ("return {{double=1.5}, {map={a=1}}, {set={b=1}}, {big_number='123'}, true, "
             "{verbatim_string={format='txt', string='a\\r\\nb'}}}")
    for version in (2, 3):
        clients = proxy.connect(), fleet[0].connect()
        for script in ("return {err='NOSPACE'}", "return {err=''}", "return {ok=''}", "return {err='LOADING x'}",
                       nested, typed):
            through, direct = (client.pipeline(["HELLO", version], ["EVAL", script, 1, "key"], "GET key")[1:]
                               for client in clients)
            assert through == direct, script


def test_a_watch_that_failed_leaves_no_connection_in_the_wrong_database(lab):
    relay = lab.relay(lab.server("redis"))
    client = lab.proxy(table([relay], pool={"health": {"probe_every": "20ms"}})).connect()
    relay.cut()
    assert client.pipeline("WATCH key", "SELECT 1", "WATCH key")[1] == "OK"
    relay.heal()
    wait_until(lambda: client.get("key") is None, "the server to serve again", ignoring=CacheError)
    assert client.pipeline("UNWATCH", "WATCH key", "MULTI", "SET key 1", "EXEC")[-1] == ["OK"]
    assert relay.server.connect().pipeline("GET key", "SELECT 1", "GET key") == [None, "OK", b"1"]


def test_a_transaction_is_not_run_where_its_database_was_refused(lab):
    fleet = [lab.server("redis"), lab.server("redis", "--databases", 1)]
    proxy = lab.proxy(table(fleet))
    key = proxy.key_on(fleet[1])
    client = proxy.connect()
    assert client.pipeline(f"WATCH {key}", "SELECT 1") == ["OK", "OK"]
    assert "DB index" in client.pipeline("MULTI", f"SET {key} 1", "EXEC")[-1]
    assert client.pipeline("SELECT 0", f"WATCH {key}", "SELECT 1")[-1] == "OK"
    assert "DB index" in client.call("WATCH", key)
    assert client.pipeline("MULTI", f"SET {key} 1", "EXEC")[-1] is None
    assert fleet[1].connect().get(key) is None


def test_a_watch_lost_while_exec_waits_for_a_policy_fails_the_transaction(lab):
    cold, warm = (lab.relay(server) for server in lab.fleet("redis", 2))
    client = lab.proxy(cache_table([cold], {"warm_up": {"from": "old"}}, old=[warm])).connect()
    assert client.pipeline("WATCH key", "MULTI", "SET key mine") == ["OK", "OK", "QUEUED"]
    observer = warm.server.connect()
    warm.hold()
    observer.call("CONFIG", "RESETSTAT")
    client.send(resp("EXEC"))
    wait_until(lambda: len(observer.stats("commandstats").keys() - {"cmdstat_info"}) > 1, "the policy to ask")
    cold.drop()
    wait_until(lambda: not cold.connections)
    cold.server.connect().set("key", "theirs")
    warm.heal()
    assert client.read() is None
    assert cold.server.connect().get("key") == b"theirs"


FAILING = "error('bad input: \\r\\n+injected')"


@pytest.mark.parametrize("commands", [
    [["EVAL", FAILING, 0]], [["EVAL_RO", FAILING, 0]], [["MULTI"], ["EVAL", FAILING, 0], ["EXEC"]],
], ids=["script", "read-only", "transaction"])
def test_a_scripts_error_of_several_lines_answers_no_other_request(lab, commands):
    client = lab.proxy(table(lab.fleet("redis", 1))).connect()
    client.set("key", "value")
    *_, failure, read = client.pipeline(*commands, "GET key")
    assert "bad input" in str(failure)
    assert read == b"value" or read.startswith("ERR sluice: ")


def test_a_script_is_told_that_its_server_is_busy(lab):
    server = lab.server("redis", "--busy-reply-threshold", 1)
    client = lab.proxy(table([server])).connect()
    server.connect().send(resp("EVAL", "while true do end", 0))
    wait_until(lambda: str(client.call("EVAL", "return 1", 0)).startswith("BUSY "))
    assert client.call("SCRIPT", "KILL") == "OK"
    wait_until(lambda: client.call("EVAL", "return 1", 0) == 1)
