"""Redis commands that concern every server: SCAN and its kin, flushes, administration, refusals."""

import pytest

from harness import Error, pool_of, table

KEYS = [f"{number}:key".encode() for number in range(300)]


def filled(proxy):
    client = proxy.connect()
    assert client.call("MSET", *(word for key in KEYS for word in (key, 1))) == "OK"
    return client


def scan(connect, *options, start=0):
    cursor, found = start, []
    while True:
        cursor, keys = connect().call("SCAN", cursor, *options)
        found += keys
        assert 0 <= int(cursor) < 2**64
        if cursor == b"0":
            return sorted(found)


@pytest.mark.sanitize
def test_scan_walks_every_server(lab, fleet):
    proxy = lab.proxy(table(fleet))
    client = filled(proxy)
    client.call("RPUSH", "list", "item")
    assert scan(proxy.connect, "COUNT", 40, "TYPE", "string") == sorted(KEYS)
    assert scan(lambda: client, "MATCH", "1?:key") == KEYS[10:20]
    for bad in (["x"], [0, "COUNT", 0], [0, "NOSUCH"], [2**64]):
        assert isinstance(client.call("SCAN", *bad), Error), bad
    client.call("SCAN", 2**64 - 1)
    assert client.ping()


def test_a_scan_starts_again_when_the_servers_change_under_it(lab, fleet):
    cache = {"data": "cache"}
    routes = [{"pool": "main"}, {"prefix": "other:", "pool": "other"}]
    proxy = lab.proxy(table(fleet, cache))
    client = filled(proxy)
    cursor, found = client.call("SCAN", 0, "COUNT", 10)
    proxy.reload(table(fleet, cache, listener={"routes": routes},
                       pools={"other": pool_of([lab.server("redis")], **cache)}))
    assert set(found + scan(lambda: client, start=cursor)) == set(KEYS)


def test_a_scan_that_alternates_between_two_tables_ends_in_an_error(lab, fleet):
    clients = [filled(lab.proxy(table(fleet))), lab.proxy(table(fleet[:2])).connect()]
    cursor = 0
    for page in range(4):
        cursor, _ = clients[page % 2].call("SCAN", cursor)
    assert "proxies with one table" in clients[0].call("SCAN", cursor)


def test_keys_dbsize_and_randomkey_see_every_pool_once(lab, fleet):
    routes = [{"prefix": "1", "pool": "other"}, {"prefix": "2", "pool": "other"}, {"pool": "main"}]
    client = filled(lab.proxy(table(fleet[:2], pools={"other": pool_of(fleet[2:])}, listener={"routes": routes})))
    assert sorted(client.call("KEYS", "*")) == scan(lambda: client) == sorted(KEYS)
    assert client.call("DBSIZE") == len(KEYS)
    drawn = set(client.pipeline(*["RANDOMKEY"] * 200))
    assert drawn <= set(KEYS) and all(any(server.connect().get_many(drawn)) for server in fleet)
    client.call("DEL", *KEYS[1:])
    assert client.pipeline(*["RANDOMKEY"] * 20) == [KEYS[0]] * 20
    client.delete(KEYS[0])
    assert client.call("RANDOMKEY") is None


def test_listings_hide_the_proxys_own_keys(lab, fleet):
    for server in fleet:
        server.connect().set("__sluice:own", 1)
    client = lab.proxy(table(fleet)).connect()
    assert client.call("KEYS", "*") == scan(lambda: client) == []
    assert client.call("RANDOMKEY") is None
    for line in ("RENAME {__sluice:own} __sluice:own", "DEL a __sluice:own", "EVAL return 1 __sluice:own",
                 "WATCH __sluice:own", "BLPOP __sluice:own 1"):
        assert str(client.call(*line.split())).startswith("ERR sluice: "), line


def test_randomkey_finds_the_one_key_among_many_hidden_ones(lab, fleet):
    for server in fleet:
        server.connect().call("DEBUG", "POPULATE", 3000, "hidden")
    client = lab.proxy(table(fleet, route={"prefix": "mine:"})).connect()
    assert client.pipeline("RANDOMKEY", "SET mine:key 1", "RANDOMKEY") == [None, "OK", b"mine:key"]


def test_info_adds_up_the_keyspaces_when_asked_for_them(lab, fleet):
    client = filled(lab.proxy(table(fleet)))
    client.pipeline("SELECT 3", "SET a 1 EX 100", "SET b 1 EX 100", "SET c 1")
    keyspace = client.stats("keyspace")
    assert keyspace.keys() == {"db0", "db3"} and keyspace["db0"] == f"keys={len(KEYS)},expires=0,avg_ttl=0"
    assert client.stats("all")["db3"].startswith("keys=3,expires=2,avg_ttl=")
    fleet[1].kill()
    assert isinstance(client.call("INFO", "keyspace"), Error)
    assert "role" in client.stats("all") and "db0" not in client.stats("all")


def test_a_listing_with_a_server_down_is_an_error(lab, fleet):
    client = filled(lab.proxy(table(fleet, listener={"allow_flush": True})))
    fleet[1].kill()
    for reply in client.pipeline("KEYS *", "DBSIZE", "FUNCTION FLUSH", "FLUSHALL"):
        assert isinstance(reply, Error)


def test_each_refusal_names_its_setting(lab, fleet):
    client = filled(lab.proxy(table(fleet)))
    for line in ("FLUSHDB", "flushall async"):
        assert "allow_flush" in client.call(*line.split())
    for line in ("SAVE", "DEBUG SLEEP 0", "ACL LIST", "MODULE LIST", "CONFIG REWRITE", "CONFIG RESETSTAT"):
        assert "allow_commands" in client.call(*line.split()), line
    assert client.call("DBSIZE") == len(KEYS)


def test_an_allowed_flush_reaches_every_server_in_order(lab, fleet):
    client = filled(lab.proxy(table(fleet, listener={"allow_flush": True})))
    assert client.pipeline("SELECT 1", "SET a 1", "FLUSHDB", "SET b 1", "KEYS *", "SELECT 0", "DBSIZE")[-3:] == [
        [b"b"], "OK", len(KEYS)]
    assert client.call("FLUSHALL") == "OK"
    assert [server.connect().stats("keyspace") for server in fleet] == [{}, {}, {}]


def test_an_allowed_command_reaches_every_server(lab, fleet):
    client = lab.proxy(table(fleet, listener={"allow_commands": ["config", "SAVE"]})).connect()
    assert client.pipeline("CONFIG SET maxmemory-policy allkeys-lfu", "SAVE") == ["OK", "OK"]
    for server in fleet:
        assert server.stats()["maxmemory_policy"] == "allkeys-lfu" and "cmdstat_save" in server.stats()
    assert "allow_commands" in client.call("DEBUG", "SLEEP", 0)


def test_an_allowed_config_still_hides_passwords(lab):
    fleet = lab.fleet("redis", 1, "--masterauth", "a-server-secret")
    client = lab.proxy(table(fleet, listener={"allow_commands": ["CONFIG"]})).connect()
    assert "a-server-secret" not in str(client.pipeline("CONFIG GET *", "HELLO 3", "CONFIG GET master*"))


def test_what_cannot_work_is_refused_with_a_reason(lab, fleet):
    client = lab.proxy(table(fleet)).connect()
    for line in ("WAIT 1 0", f"MIGRATE 127.0.0.1 {fleet[0].port} key 0 1", "MOVE key 1", "SWAPDB 0 1", "MONITOR",
                 "REPLICAOF NO ONE", "SYNC", "SHUTDOWN", "COPY {a}1 {a}2 DB 1", "MEMORY PURGE"):
        assert str(client.call(*line.split())).startswith("ERR sluice: "), line
    for line in ("CLUSTER SLOTS", "cluster info", "ASKING"):
        assert client.call(*line.split()) == fleet[0].connect().call(*line.split())
