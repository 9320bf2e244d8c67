"""What the proxy answers itself, and the state that belongs to one Redis client."""

import time

import pytest

from harness import Error, resp, table


@pytest.fixture
def fleet(lab):
    return lab.fleet("redis", 2, "--masterauth", "a-server-secret")


def test_each_client_has_its_own_protocol_version(proxy):
    old, new = proxy.connect(), proxy.connect()
    hello = new.call("HELLO", 3, "SETNAME", "modern")
    assert hello.items() >= {b"server": b"redis", b"proto": 3, b"mode": b"standalone", b"role": b"master"}.items()
    assert hello[b"id"] == new.call("CLIENT", "ID") != old.call("CLIENT", "ID")
    assert new.call("CLIENT", "GETNAME") == b"modern"
    old.call("HSET", "hash", "field", "value")
    assert new.call("HGETALL", "hash") == {b"field": b"value"}
    assert old.call("HGETALL", "hash") == [b"field", b"value"]
    for version in (4, 1):
        assert new.call("HELLO", version).startswith("NOPROTO")
    assert new.call("HELLO")[b"proto"] == 3
    assert new.call("HELLO", 2)[4:6] == [b"proto", 2]


@pytest.mark.sanitize
def test_switching_mid_pipeline_keeps_the_order_of_writes(lab):
    relay = lab.relay(lab.server("redis"))
    client = lab.proxy(table([relay])).connect()
    assert client.get("list") is None
    relay.hold("requests", new_connections=False)
    commands = ["RPUSH list 1", "HELLO 3", "RPUSH list 2", "SELECT 1", "SELECT 0", "RESET", "RPUSH list 3"]
    client.send(b"".join(resp(*command.split()) for command in commands))
    assert not client.has_input(0.1)
    relay.heal()
    assert [client.read() for _ in commands][-1] == 3
    assert client.call("LRANGE", "list", 0, -1) == [b"1", b"2", b"3"]


def test_each_client_has_its_own_database(proxy):
    first, second = proxy.connect(), proxy.connect()
    keys = [f"{number}:key" for number in range(10)]
    assert second.call("SELECT", 5) == "OK"
    for key in keys:
        second.set(key, "five")
    assert first.get_many(keys) == [None] * 10
    assert (first.call("DBSIZE"), second.call("DBSIZE")) == (0, 10)
    for bad in ("-1", "x", "16", "99999999999"):
        assert isinstance(second.call("SELECT", bad), Error), bad
    assert second.get_many(keys) == [b"five"] * 10


def test_reset_forgets_the_clients_state(proxy):
    client = proxy.connect()
    client.pipeline("HELLO 3", "SELECT 1", "SET key one", "WATCH key", "MULTI")
    assert client.call("RESET") == "RESET"
    client.send(resp("GET", "key"))
    assert client.read_raw() == b"$-1\r\n"
    assert client.call("EXEC") == "ERR EXEC without MULTI"


def test_the_greeting_of_node_clients(proxy):
    hello, name, version, _, info = proxy.connect().pipeline(
        "hello 3", "client setinfo lib-name ioredis", "client setinfo LIB-VER 6.0",
        "client maint_notifications on", "info")
    assert (hello[b"proto"], name, version) == (3, "OK", "OK")
    assert b"loading:0\r\n" in info


def test_client_describes_the_proxys_clients(lab, fleet):
    proxy = lab.proxy(table(fleet))
    client, other = proxy.connect(), proxy.connect()
    assert client.call("CLIENT", "GETNAME") is None
    assert isinstance(client.call("CLIENT", "SETNAME", "two words"), Error)
    assert client.pipeline("CLIENT SETNAME mine", "CLIENT SETINFO LIB-NAME library", "SELECT 2") == ["OK"] * 3
    other.call("CLIENT", "SETNAME", "theirs")
    fields = dict(field.split("=") for field in client.call("CLIENT", "INFO").decode().split())
    assert fields.items() >= {"name": "mine", "db": "2", "lib-name": "library"}.items()
    assert fields["addr"] == "%s:%d" % client.socket.getsockname()
    listing = client.call("CLIENT", "LIST")
    assert b" name=mine " in listing and b" name=theirs " in listing


def test_nothing_changes_a_shared_connection(proxy):
    client = proxy.connect()
    for line in ["CLIENT REPLY OFF", "CLIENT TRACKING ON", "CLIENT PAUSE 100000", "CLIENT KILL TYPE normal", "AUTH x"]:
        assert isinstance(client.call(*line.split()), Error), line
    assert proxy.connect().get_many(range(10)) == [None] * 10


def test_info_has_what_clients_read(proxy):
    client = proxy.connect()
    info = client.stats()
    assert int(info["redis_version"].split(".")[0]) >= 7
    expected = {"redis_mode": "standalone", "role": "master", "loading": "0", "cluster_enabled": "0"}
    assert info.items() >= expected.items()
    for field in ("uptime_in_seconds", "connected_clients", "used_memory", "total_commands_processed", "keyspace_hits"):
        assert int(info[field]) >= 0
    assert "redis_version" in client.stats("SERVER") and "role" not in client.stats("server")


def test_the_tools_small_questions(proxy):
    client = proxy.connect()
    assert client.pipeline("PING", "PING text", ["ECHO", b"\0\r\n"]) == ["PONG", b"text", b"\0\r\n"]
    assert client.pipeline("READONLY", "READWRITE", "SLOWLOG LEN", "SLOWLOG GET", "LATENCY LATEST") == [
        "OK", "OK", 0, [], []]
    assert abs(int(client.call("TIME")[0]) - time.time()) < 60
    assert client.call("ROLE")[0] == b"master"
    assert client.call("CONFIG", "GET", "save")[0] == b"save"
    assert client.call("COMMAND", "COUNT") == len(client.call("COMMAND")) > 200
    assert client.call("COMMAND", "INFO", "get")[0][:2] == [b"get", 2]
    assert client.call("COMMAND", "GETKEYS", "MSET", "a", 1, "b", 2) == [b"a", b"b"]
    assert isinstance(client.call("COMMAND", "DOCS"), list)


def test_config_reveals_no_secret_and_changes_nothing(proxy):
    client = proxy.connect()
    assert "a-server-secret" not in str(client.pipeline("CONFIG GET *", "CONFIG GET masterauth", "INFO everything"))
    assert "allow_commands" in client.call("CONFIG", "SET", "maxmemory", 1)
    client.set("key", "still fits")


def test_a_select_leaves_other_clients_in_their_database_whatever_the_acl_allows(lab):
    server = lab.server("redis")
    direct = server.connect()
    direct.call("ACL", "SETUSER", "default", "-select", "+select|1")
    proxy = lab.proxy(table([server], workers=1))
    assert proxy.connect().pipeline("SELECT 1", "SET key one") == ["OK", "OK"]
    assert proxy.connect().pipeline("SET key zero") == ["OK"]
    assert direct.pipeline("GET key", "SELECT 1", "GET key") == [b"zero", "OK", b"one"]
