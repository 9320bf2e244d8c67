"""origin: read-through from a real HTTP server."""

import contextlib
import http.server
import ssl
import threading

import pytest

from fleets import cache_table, effect, swap, token_of
from harness import CacheError, wait_until
from harness.tls import Authority
from outages import outcome, wait_for_down

pytestmark = pytest.mark.sanitize

OK = b"HTTP/1.1 200 OK\r\n"


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        site = self.server
        site.paths.append(self.path)
        site.peers.add(self.client_address)
        body = b"%d:%b" % (len(site.paths), self.path.encode())
        usual = OK + b"Content-Length: %d\r\n\r\n%b" % (len(body), body)
        site.open.wait()
        with contextlib.suppress(OSError):
            self.wfile.write(site.answers.get(self.path, usual))
            if self.path in site.ending_tls:
                self.connection.unwrap()
        self.close_connection = self.path in site.answers


class Site(http.server.ThreadingHTTPServer):
    """Answers COUNT:PATH, or the raw bytes in `answers`, while `open` is set."""

    def __init__(self, lab, authority=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.paths, self.peers, self.answers, self.open = [], set(), {}, threading.Event()
        self.ending_tls = set()  # the paths whose answer is followed by a closing alert
        self.open.set()
        if authority:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(authority.cert, authority.key)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if authority else ''}://127.0.0.1:{self.server_port}/{{key}}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        for ending in (self.server_close, self.shutdown, self.open.set):
            lab.callback(ending)


def read_through(lab, protocol, site, route=(), **settings):
    server = lab.server(protocol)
    origin = {"url": site.url, "timeout": "15s", "ttl": "100s", "negative_ttl": "100s", **settings}
    return lab.proxy(cache_table([server], {"origin": origin, **dict(route)})), server.connect()


def test_values_and_absences_are_loaded_once(lab, protocol):
    site = Site(lab)
    site.answers["/gone"] = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"
    proxy, direct = read_through(lab, protocol, site, {"ttl": {"max": "60s"}})
    client = proxy.connect()
    assert [client.get(key) for key in ("a", "b", "a", "gone", "gone")] == [b"1:/a", b"2:/b", b"1:/a", None, None]
    assert 30 < direct.ttl("a") <= 60 and len(site.paths) == 3 and len(site.peers) == 1
    del site.answers["/gone"]
    proxy.connect().delete("gone")
    assert client.get_many(["a", "gone"]) == [b"1:/a", b"4:/gone"]
    if protocol == "redis":
        assert client.call("HGETALL", "hash") == [] and len(site.paths) == 4
    else:
        assert swap(client, "token", token_of(client, "token"))
        assert client.call("mg meta s v k f O7") == b"VA 7 s7 kmeta f0 O7\r\n6:/meta\r\n"


def test_a_key_stays_in_its_place(lab, protocol):
    site = Site(lab)
    client = read_through(lab, protocol, site, url=site.url + "/item?v=1")[0].connect()
    assert client.get("a../é?x#@%") == b"1:/a..%2F%C3%A9%3Fx%23%40%25/item?v=1"
    steps = [".", "..", "../private", "a/../../private", "..\\private"]
    assert client.get_many(steps) == [None] * len(steps) and len(site.paths) == 1


def test_every_framing_is_read_and_every_failure_is_an_error(lab, protocol):
    site = Site(lab)
    good = {"chunked": OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nva\r\n3\r\nlue\r\n0\r\n\r\n",
            "unframed": OK + b"\r\nvalue",
            "hinted": b"HTTP/1.1 103 Early Hints\r\n\r\n" + OK + b"Content-Length: 5\r\n\r\nvalue"}
    bad = {"answered_500": b"HTTP/1.1 500 Oops\r\nContent-Length: 0\r\n\r\n",
           "answered_302": b"HTTP/1.1 302 Found\r\nLocation: /a\r\nContent-Length: 0\r\n\r\n",
           "max_size": OK + b"Content-Length: 100001\r\n\r\n" + bytes(100001), "larger": OK + b"\r\n" + bytes(200000),
           "closed": OK + b"Content-Length: 9\r\n\r\nshort", "not_HTTP": b"nonsense\r\n\r\n",
           "compressed": OK + b"Content-Encoding: gzip\r\nContent-Length: 1\r\n\r\nx"}
    site.answers = {f"/{key}": answer for key, answer in {**good, **bad}.items()}
    site.answers["/large"] = OK + b"Content-Length: 100000\r\n\r\n" + bytes(100000)
    proxy, direct = read_through(lab, protocol, site, max_size=100000)
    client = proxy.connect()
    assert [client.get(key) for key in [*good, "large"]] == [b"value"] * 3 + [bytes(100000)]
    for key in bad:
        with pytest.raises(CacheError, match=key.replace("_", ".")):
            client.get(key)
    assert direct.get_many(list(bad)) == [None] * len(bad) and "/a" not in site.paths


@pytest.mark.threads
def test_misses_share_a_load_the_excess_is_shed_and_a_write_wins(lab, protocol):
    site = Site(lab)
    proxy, direct = read_through(lab, protocol, site, concurrency=2)
    site.open.clear()
    readers = [proxy.connect() for _ in range(7)]
    for reader, key in zip(readers, ["raced", *["shared"] * 6], strict=True):
        reader.send(reader.get_request(key))
    wait_until(lambda: len(site.paths) == 2, "both loads")
    assert "concurrency" in str(outcome(proxy.connect().get, "third"))
    proxy.connect().delete("raced")
    site.open.set()
    values = [reader.read_value() for reader in readers]
    assert all(values) and len(set(values[1:])) == 1 and len(site.paths) == 2
    assert direct.get_many(["raced", "shared"]) == [None, values[1]]


def test_one_read_may_miss_more_keys_than_the_concurrency(lab, protocol):
    site, keys = Site(lab), [f"key-{number}" for number in range(20)]
    values = read_through(lab, protocol, site, concurrency=2)[0].connect().get_many(keys)
    assert [value.partition(b"/")[2].decode() for value in values] == keys and len(site.paths) == len(keys)


def test_a_silent_origin_times_out_and_does_not_hold_up_a_shutdown(lab):
    site = Site(lab)
    site.open.clear()
    assert "timed out" in str(outcome(read_through(lab, "redis", site, timeout="50ms")[0].connect().get, "key"))
    proxy = read_through(lab, "redis", site, timeout="100s")[0]
    for client in [proxy.connect() for _ in range(4)]:
        client.send(client.get_request("stuck"))
    wait_until(lambda: "/stuck" in site.paths, "the load")
    proxy.stop()


def test_https_checks_the_certificate(lab):
    authority = Authority(lab.directory)
    site = Site(lab, authority)
    site.answers["/large"] = OK + b"Content-Length: 100000\r\n\r\n" + bytes(100000)
    client = read_through(lab, "redis", site, ca=authority.ca)[0].connect()
    assert [client.get(name) for name in ("a", "b", "large")] == [b"1:/a", b"2:/b", bytes(100000)]
    doubter = read_through(lab, "redis", site)[0]
    assert "certificate" in str(outcome(doubter.connect().get, "a"))
    assert effect(doubter, "origin", "failed") == 1


def test_an_https_body_of_no_stated_length_counts_only_if_tls_was_ended(lab):
    authority = Authority(lab.directory)
    site = Site(lab, authority)
    site.answers.update({"/whole": OK + b"\r\nall of it", "/cut": OK + b"\r\nhalf of"})
    site.ending_tls.add("/whole")
    proxy, direct = read_through(lab, "redis", site, ca=authority.ca)
    client = proxy.connect()
    assert client.get("whole") == b"all of it"
    with pytest.raises(CacheError, match="without ending TLS"):
        client.get("cut")
    assert direct.get("cut") is None


def test_a_busy_key_is_loaded_again_before_it_expires(lab, protocol):
    proxy = read_through(lab, protocol, Site(lab), ttl="3s")[0]
    client = proxy.connect()
    wait_until(lambda: client.get("busy") and effect(proxy, "origin", "refreshed"), "a refresh")
    wait_until(lambda: client.get("busy") != b"1:/busy", "the fresh value")


@pytest.mark.parametrize("stand_in", [{"replicas": {"pools": ["spare"]}}, {"failover": {"gutter": "spare"}}])
def test_loads_are_kept_while_a_server_is_down(lab, protocol, stand_in):
    site, (own, spare) = Site(lab), lab.fleet(protocol, 2)
    proxy = lab.proxy(cache_table([own], {"origin": {"url": site.url, "timeout": "15s"}, **stand_in}, spare=[spare]))
    own.kill()
    wait_for_down(proxy, "other")
    client = proxy.connect()
    assert client.get("key") == client.get("key") == spare.connect().get("key")
    assert site.paths.count("/key") == 1
