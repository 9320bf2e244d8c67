"""Redis requests that are inline, malformed, unknown, split, or span servers."""

import pytest

from harness import Closed, Error, resp, table


def transcript(endpoint, data):
    """The replies to `data`, and whether the connection then closed."""
    replies = []
    with endpoint.connect() as client:
        client.send(data + resp("ECHO", "the end"))
        try:
            while (reply := client.read()) != b"the end":
                replies.append(reply)
        except Closed:
            replies.append("closed")
    return replies


INLINE = [
    b"PING\r\n", b"ping\n", b"\r\n\n  \r\n", b"  set   a \t 1  \r\nget a\r\n", b"mget a b c d\r\n", b'echo ""\r\n',
    b'set "a b" "\\x41\\n\\t\\"\\q\\xZZ"\r\nget "a b"\r\n', b"set 'c d' 'it\\'s\\n'\r\nget 'c d'\r\n",
    b'echo a"b c"\r\n', b"*0\r\n", b"*-1\r\n", b"get\r\n", b"ping a b\r\n", b"mset a 1 b\r\nmget a b\r\n",
]
MALFORMED = [
    b"*x\r\n", b"*\r\n", b"*1x\r\n", b"*+1\r\n$4\r\nPING\r\n", b"*01\r\n$4\r\nPING\r\n", b"*99999999999999999999\r\n",
    b"*3000000000\r\n", b"*1\r\n+PING\r\n", b"*1\r\n$-1\r\n", b"*1\r\n$x\r\n", b"*1\r\n$\r\n",
    b"*1\r\n$04\r\nPING\r\n", b"*2\r\n$3\r\nGET\r\n$01\r\na\r\n", b"*2\r\n$3\r\nGET\r\n*1\r\n",
    b"*2\r\n$3\r\nGET\r\n$18446744073709551617\r\na\r\n", b'echo "open\r\n', b"echo 'open\r\n",
]


@pytest.mark.sanitize
def test_inline_and_odd_requests_are_answered_as_by_a_server(lab, proxy):
    reference = lab.server("redis")
    for data in INLINE:
        assert transcript(proxy, data) == transcript(reference, data), data


@pytest.mark.sanitize
def test_broken_framing_closes_only_its_own_connection(lab, fleet, proxy):
    reference, bystander = lab.server("redis"), proxy.connect()
    bystander.get_many(range(30))
    for data in MALFORMED:
        replies = transcript(proxy, resp("GET", "first") + data)
        assert len(replies) == len(transcript(reference, resp("GET", "first") + data)) == 3, (data, replies)
        assert replies[0] is None and "Protocol error" in replies[1] and replies[2] == "closed", data
        assert bystander.get("key") is None
    assert [server.stats()["total_error_replies"] for server in fleet] == ["0"] * 3


def test_a_web_request_runs_nothing(proxy):
    assert transcript(proxy, b"POST / HTTP/1.1\r\nHost: localhost\r\n\r\nset key posted\r\n")[-1] == "closed"
    assert proxy.connect().get("key") is None


def test_an_unknown_command_gets_its_error_in_order(proxy):
    replies = proxy.connect().pipeline("SET a 1", "NOSUCH a", ["BAD\r\n+OK", "x\r\n:1"], [""], "GET", "GET a")
    assert replies[0] == "OK" and replies[-1] == b"1"
    assert all(isinstance(reply, Error) and "unknown command" in reply for reply in replies[1:4])
    assert replies[4] == "ERR wrong number of arguments for 'get' command"


def test_a_declared_command_is_routed_by_its_keys(lab):
    fleet = lab.fleet("redis", 3, "--rename-command", "GET", "MOD.GET", "--rename-command", "MSET", "MOD.PUT")
    declared = [{"name": "mod.get", "read_only": True}, {"name": "MOD.PUT", "first_key": 1, "last_key": -1, "step": 2}]
    proxy = lab.proxy(table(fleet, listener={"commands": declared}))
    (first, second), elsewhere = proxy.keys_on(fleet[1], 2), proxy.key_on(fleet[2])
    client = proxy.connect()
    assert client.pipeline(["Mod.Put", first, elsewhere, second, 2], ["MOD.GET", second]) == ["OK", b"2"]
    assert fleet[1].connect().call("MOD.GET", second) == b"2"
    assert client.call("MOD.PUT", first, 1, elsewhere, 2).startswith("CROSSSLOT")


@pytest.mark.sanitize
def test_split_commands_add_up(proxy):
    client, keys = proxy.connect(), [f"{number}:key" for number in range(40)]
    assert client.call("MSET", *(word for key in keys for word in (key, key)), keys[0], "last wins") == "OK"
    assert client.get_many(keys[:2]) == [b"last wins", keys[1].encode()]
    assert client.call("EXISTS", *keys, *keys[:5], "absent") == 45
    assert client.call("TOUCH", *keys, "absent") == 40
    assert client.call("DEL", *keys[:25], keys[0]) == 25
    assert client.call("UNLINK", *keys) == 15


def test_a_split_write_reports_one_servers_refusal(fleet, proxy):
    keys = [proxy.key_on(server) for server in fleet]
    fleet[1].connect().call("CONFIG", "SET", "maxmemory", 1)
    assert proxy.connect().call("MSET", *(word for key in keys for word in (key, 1))).startswith("OOM")


def test_other_commands_need_their_keys_on_one_server(fleet, proxy):
    here, there = proxy.key_on(fleet[0]), proxy.key_on(fleet[1])
    client = proxy.connect()
    for line in ["MSETNX {a} 1 {b} 2", "RENAME {a} {b}", "COPY {a} {b}", "SUNIONSTORE {a} {a} {b}", "SINTER {a} {b}",
                 "ZUNIONSTORE {a} 1 {b}", "LMPOP 2 {a} {b} LEFT", "BLPOP {a} {b} 0", "XREAD STREAMS {a} {b} 0 0",
                 "SORT {a} STORE {b}", "GEORADIUS {a} 0 0 1 km STORE {b}", "PFCOUNT {a} {b}", "EVAL return 2 {a} {b}"]:
        assert str(client.call(*line.format(a=here, b=there).split())).startswith("CROSSSLOT"), line
    assert client.call("DBSIZE") == 0
    assert client.call("MSETNX", *(word for key in proxy.keys_on(fleet[0], 3) for word in (key, 1))) == 1


def test_keys_after_a_subcommand_are_found(proxy):
    client = proxy.connect()
    for key in range(10):
        created, groups, encoding, usage = client.pipeline(
            f"XGROUP CREATE {key} group $ MKSTREAM", f"XINFO GROUPS {key}", f"OBJECT ENCODING {key}",
            f"MEMORY USAGE {key}")
        assert (created, len(groups), encoding, client.call("TYPE", key)) == ("OK", 1, b"stream", "stream")
        assert usage > 0


def test_sort_patterns_need_a_hash_tag(proxy):
    client = proxy.connect()
    client.pipeline("RPUSH {t}list a b", "MSET {t}weight:a 2 {t}weight:b 1")
    assert client.call("SORT", "{t}list", "BY", "{t}weight:*") == [b"b", b"a"]
    assert "hash tag" in client.call("SORT", "{t}list", "BY", "weight:*")


def test_a_server_that_hangs_up_on_a_large_request(lab):
    server = lab.server("redis", "--proto-max-bulk-len", "1mb")
    client = lab.proxy(table([server])).connect()
    refusal, pong = client.pipeline(["SET", "key", b"v" * 8000000], "PING")
    assert isinstance(refusal, Error) and pong == "PONG"
    assert client.get("key") is None


def test_a_forbidden_key_fails_no_other_clients_mget(lab):
    server = lab.server("redis")
    server.connect().call("ACL", "SETUSER", "default", "resetkeys", "~open:*")
    proxy = lab.proxy(table([server], pool={"data": "cache"}, route={"ttl": {"max": "1h"}}, workers=1))
    client, other = proxy.connect(), proxy.connect()
    assert client.get("open:a") is None and other.ping()
    proxy.pause()
    client.send(resp("MGET", "open:a", "open:b"))
    other.send(resp("MGET", "locked:a", "locked:b"))
    proxy.resume()
    assert client.read() == [None, None]
    assert other.read().startswith("NOPERM")
