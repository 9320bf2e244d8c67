"""The corners of Memcached's text, meta and binary protocols."""

import base64
import re
import struct
import subprocess

import pytest

from harness import PATIENCE, ROOT, BinaryClient, Closed, table

pytestmark = pytest.mark.sanitize

LONG_KEY = b"k" * 251
NO_EXPIRY = struct.pack(">II", 0, 0)


@pytest.fixture
def fleet(lab):
    return lab.fleet("memcached")


def transcript(endpoint, data):
    """The replies to `data`, and whether the connection then closed."""
    replies = []
    with endpoint.connect() as client:
        client.send(data + b"mn\r\n")
        try:
            while (reply := client.read()) != b"MN\r\n":
                replies.append(reply)
        except Closed:
            replies.append("closed")
    return replies


def assert_answered_as_by_a_server(lab, proxy, cases):
    reference, bystander = lab.server("memcached"), proxy.connect()
    keys = [f"{number}:bystander" for number in range(12)]
    for key in keys:
        bystander.set(key, key)
    through, direct = {}, {}
    for data in cases:
        through[data], direct[data] = transcript(proxy, data), transcript(reference, data)
        assert bystander.get_many(keys) == [key.encode() for key in keys], data
    assert {data: (through[data], direct[data]) for data in cases if through[data] != direct[data]} == {}


def test_what_real_clients_send(lab, proxy):
    assert_answered_as_by_a_server(lab, proxy, [
        b"set a 1 0 1 noreply\r\nx\r\nget a\r\n", b"set b 0 -1 1\r\nx\r\nget b\r\n", b"get  a   a b a \r\n", b"get a\n",
        b"set c 4294967295 0 0 \r\n\r\nget c\r\n", b"delete a 0\r\n", b"delete c 0 noreply\r\nget c\r\n",
        b"set %b 0 0 1\r\nx\r\nget %b\r\n" % (LONG_KEY[1:], LONG_KEY[1:]), b"set \xff\x01\t 0 0 1\r\nx\r\n",
        b"set noreply 0 0 1\r\nx\r\nget noreply\r\ndelete noreply\r\n", b"verbosity 0\r\n", b"verbosity 0 noreply\r\n",
        b"set d 0 0 1\r\nx\r\nincr d 1 noreply\r\nadd d 0 0 1 noreply\r\ny\r\nincr d 1\r\n",
        b"set e 0 2592001 1\r\nx\r\nget e\r\n", b"set f 0 2592000 1\r\nx\r\nget f\r\n", b"gat -1 f\r\nget f\r\n",
    ])


def test_malformed_text_commands(lab, proxy):
    assert_answered_as_by_a_server(lab, proxy, [
        b"\r\n", b"nosuch\r\n", b"GET a\r\n", b"get\r\n", b"gat 1\r\n", b"gat x a\r\n", b"set a\r\n", b"set a 0 0\r\n",
        b"set a 0 0 -1\r\n", b"set a x 0 1\r\nx\r\n", b"set a 0 x 1\r\nx\r\n", b"set a 0 0 x\r\n", b"delete\r\n",
        b"set a 0 0 1 noreply more\r\nx\r\n", b"cas a 0 0 1\r\nx\r\n", b"cas a 0 0 1 x\r\nx\r\n", b"delete a 5\r\n",
        b"set a 0 0 1\r\nxyz\r\n", b"set a 0 0 1 noreply\r\nxyz\r\n", b"set a 0 0 3\r\nx\r\nget a\r\n", b"incr a\r\n",
        b"incr a x\r\n", b"incr a -1\r\n", b"incr a 18446744073709551616\r\n", b"touch a\r\n", b"touch a x\r\n",
        b"get a %b b\r\n" % LONG_KEY, b"delete %b\r\n" % LONG_KEY, b"incr %b 1\r\n" % LONG_KEY, b"verbosity\r\n",
        b"incr a x noreply\r\n",
    ])


def test_malformed_meta_commands(lab, proxy):
    assert_answered_as_by_a_server(lab, proxy, [
        b"mg\r\n", b"mz a\r\n", b"mg a v v\r\n", b"mg a !\r\n", b"mg a q !\r\n", b"mg a Tx\r\n", b"mg !!! b\r\n",
        b"mg a O%b\r\n" % (b"o" * 31), b"mg a O%b\r\n" % (b"o" * 32), b"mg %b v\r\n" % LONG_KEY, b"mg a q q\r\n",
        b"mg %b b\r\n" % base64.b64encode(b"k" * 200), b"ms a\r\n", b"ms a x\r\n", b"ms a 1\r\nxyz\r\n",
        b"ms a 1 !\r\nx\r\n", b"ms a 1 MZ q\r\nx\r\n", b"ms a 1 Fx\r\nx\r\n", b"ma a MZ\r\n", b"ma a Dx q\r\n",
        b"md\r\n", b"md a !\r\n", b"me\r\n", b"mg a " + b"v " * 30 + b"\r\n",
    ])


def test_the_body_of_a_refused_store_never_runs_on_a_server(proxy):
    client = proxy.connect()
    keys = [f"{number}:key" for number in range(12)]
    for key in keys:
        client.set(key, key)
    body = b"flush_all\r\nversion"
    for line in (b"set %b 0 0 %%d" % LONG_KEY, b"ms %b %%d" % LONG_KEY, b"set a x 0 %d", b"set a 0 0 %d x y",
                 b"set a\0b 0 0 %d", b"set a 18446744073709551616 0 %d", b"cas a 0 0 %d x", b"ms a %d" + b" k" * 30):
        assert b"ERROR" in transcript(proxy, line % len(body) + b"\r\n" + body + b"\r\n")[0], line
        assert client.get_many(keys) == [key.encode() for key in keys], line


@pytest.mark.parametrize("line", ["set key 0 0 {}", "ms key {}"])
@pytest.mark.parametrize("limits", [{}, {"request_size": "512KiB"}], ids=["by the server", "by the proxy"])
def test_a_value_refused_as_too_large_removes_the_old_one(lab, fleet, line, limits):
    client = lab.proxy(table(fleet, limits=limits)).connect()
    client.set("key", "old")
    reply = client.call(line.format(2000000), b"v" * 2000000)
    assert reply.startswith(b"SERVER_ERROR") and b"too large" in reply
    assert client.get("key") is None


def test_quiet_mode_hides_only_the_usual_outcome(proxy):
    assert transcript(proxy, b"mg a v q\r\nms a 1 q\r\n5\r\nma a q\r\nma a v q\r\nms b 1 q\r\nx\r\nmd b q\r\n") == []
    assert transcript(proxy, b"mg a q v k O7\r\nms a 1 q ME\r\nx\r\nms a 1 C999999 q\r\nx\r\nmd b q\r\nma b q\r\n") == [
        b"VA 1 ka O7\r\n7\r\n", b"NS\r\n", b"EX\r\n", b"NF\r\n", b"NF\r\n"]


def test_a_base64_key_is_placed_by_its_bytes(proxy):
    client = proxy.connect()
    for key in (b"%d:key" % number for number in range(20)):
        assert client.call(b"ms %b 1 b" % base64.b64encode(key), "x") == b"HD\r\n"
        assert client.get(key) == b"x"
    assert client.call(b"mg %b b v" % base64.b64encode(b"__sluice:own")).startswith(b"SERVER_ERROR sluice: ")


def test_only_one_client_wins_a_stale_item(proxy):
    first, second = proxy.connect(), proxy.connect()
    first.set("key", "old")
    assert first.call("md key I T30") == b"HD\r\n"
    assert b" W" in first.call("mg key v")
    assert b" Z" in second.call("mg key v")


def test_a_cas_token_works_once(proxy):
    text, binary = proxy.connect(), proxy.connect(BinaryClient)
    for key in (f"{number}:key" for number in range(6)):
        text.set(key, "a")
        token = int(text.call(f"gets {key}").split()[4])
        assert [text.call(f"cas {key} 0 0 1 {token}", "b") for _ in range(2)] == [b"STORED\r\n", b"EXISTS\r\n"]
        token = binary.call("get", key).cas
        stored, refused = (binary.call("set", key, "c", NO_EXPIRY, cas=token) for _ in range(2))
        assert (stored.status, refused.status) == (0, 2)
        assert text.call(f"mg {key} c") == b"HD c%d\r\n" % stored.cas
        assert [binary.call("delete", key, cas=each).status for each in (token, stored.cas)] == [2, 0]


def test_a_binary_key_may_hold_any_byte(proxy):
    client = proxy.connect(BinaryClient)
    for key in (b"two words", b"a\r\nflush_all\r\n", b"\0\xff", b"k" * 250):
        assert client.call("set", key, "value", NO_EXPIRY).status == 0
        reply = client.call("getk", key)
        assert (reply.key, reply.value) == (key, b"value")


def test_malformed_binary_requests(lab, proxy):
    request, reference = BinaryClient.request, lab.server("memcached")

    def statuses(endpoint, data):
        seen = []
        with endpoint.connect(BinaryClient) as client:
            client.send(request("noop") + data + request("noop", opaque=7))
            try:
                while (reply := client.read()).opaque != 7:
                    seen.append(reply.status)
            except Closed:
                seen.append("closed")
        return seen

    for data in [request(0x7f, value="body"), request("get"), request("get", "key", "value"), request("quit"),
                 request("get", LONG_KEY), request("set", "key", "value"), request("incr", "key", extras=b"1234"),
                 request("quitq"), request("noop", "key"), b"\x81" + request("noop")[1:],
                 BinaryClient.HEADER.pack(0x80, 0, 9, 0, 0, 0, 3, 0, 0) + b"key"]:
        assert statuses(proxy, data) == statuses(reference, data), data


def test_the_proxy_answers_for_itself_with_every_server_down(fleet, proxy):
    for server in fleet:
        server.kill()
    text, binary = proxy.connect(), proxy.connect(BinaryClient)
    assert re.match(rb"VERSION 1\.6\.\d+", text.call("version"))
    assert re.match(rb"1\.6\.\d+", binary.call("version").value)
    assert text.stats().keys() >= {"pid", "uptime", "version", "curr_connections", "get_hits", "get_misses"}
    assert text.call("stats ").endswith(b"END\r\n")
    assert text.call("verbosity 1") == b"OK\r\n"
    assert binary.call("get", "key").status not in (0, 1)


def test_flush_all_needs_its_setting(lab, fleet, proxy):
    client, allowed = proxy.connect(), lab.proxy(table(fleet, listener={"allow_flush": True}))
    keys = [f"{number}:key" for number in range(12)]
    for line in (b"flush_all", b"flush_all 0", b"flush_all ", b"flush_all noreply"):
        for key in keys:
            client.set(key, "value")
        assert b"allow_flush" in client.call("flush_all")
        assert proxy.connect(BinaryClient).call("flush").status != 0
        assert all(client.get_many(keys))
        assert transcript(allowed, line + b"\r\n") == ([] if b"noreply" in line else [b"OK\r\n"])
        assert not any(client.get_many(keys))


def test_memccapable_passes(lab, fleet):
    proxy = lab.proxy(table(fleet, listener={"allow_flush": True}))
    done = subprocess.run(["memccapable", "-h", "127.0.0.1", "-p", str(proxy.port), "-t", str(PATIENCE)],
                          capture_output=True, text=True, timeout=3 * PATIENCE)
    assert done.stdout.count("[pass]") == 54, done.stdout + done.stderr


def test_the_commands_page_is_true(lab):
    page = (ROOT / "docs" / "commands.md").read_text().partition("## Memcached")[2]
    listed = {section.partition("\n")[0]: re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|[^|]*", section, re.M)))
              for section in page.split("### ")[1:]}
    assert listed.keys() == {"By key", "Without a key", "Not forwarded"} and all(listed.values())
    relays = [lab.relay(server) for server in lab.fleet("memcached", 2)]
    proxy = lab.proxy(table(relays))
    store = "KEY 0 0 1\r\n1"
    arguments = {**dict.fromkeys(["set", "add", "replace", "append", "prepend"], store), "cas": "KEY 0 0 1 1\r\n1",
                 **dict.fromkeys(["incr", "decr", "touch"], "KEY 1"), "gat": "0 KEY", "gats": "0 KEY",
                 "ms": "KEY 1\r\n1", "verbosity": "0"}
    for command, key in zip(listed["By key"], proxy.keys_on(relays[1], 30)):
        assert b"ERROR" not in proxy.connect().call(f"{command} {arguments.get(command, 'KEY')}".replace("KEY", key))
        assert [key.encode() in relay.requests for relay in relays] == [False, True], command
    for command in listed["Without a key"]:
        replies = transcript(proxy, f"{command} {arguments.get(command, '')}\r\n".encode())
        assert ("ERROR" in str(replies)) == (command == "flush_all"), command
    for command in listed["Not forwarded"]:
        assert b"ERROR" in proxy.connect().call(f"{command} help"), command
        assert not any(command.encode() in relay.requests for relay in relays)
