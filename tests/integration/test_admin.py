"""The admin port: its figures, and clients that misbehave on it."""

import collections
import http.client
import json
import re
import resource
import socket
import subprocess
import time

import pytest

from harness import PATIENCE, ROOT, Connection, free_port, pool_of, run_sluice, table, wait_until
from harness.process import open_socket

AWKWARD_PREFIXES = ["", 'quote"', "line\n", "line\\n", "\x01", "\\x01", "\x00", "ключ:", "<b>", "}", "\x1b[2J"]


def lint(metrics):
    done = subprocess.run(["promtool", "check", "metrics"], input=metrics, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
    series = collections.Counter(line.rpartition(" ")[0] for line in metrics.splitlines() if not line.startswith("#"))
    assert series.most_common(1)[0][1] == 1


def exchange(proxy, request):
    with Connection(proxy.admin_address) as connection:
        connection.send(request)
        return connection.read_to_end()


def routed(servers, prefixes, **top_level):
    routes = [{"prefix": prefix, "pool": "main"} if prefix else {"pool": "main"} for prefix in prefixes]
    return table(servers, listener={"routes": routes}, **top_level)


def test_hits_and_misses_are_exact_for_each_key_and_route(lab, protocol):
    proxy = lab.proxy(routed(lab.fleet(protocol), ["user:", ""]))
    clients = [proxy.connect() for _ in range(4)]
    for client in clients:
        client.set("user:1", "a")
        client.set("other", "b")
        client.get("user:2")
        client.get_many(["user:1", "user:3", "other", "absent", "gone"])

    def counts(route):
        return [proxy.metric(f"sluice_{name}_total", listener="app", route=route, pool="main")
                for name in ("requests", "hits", "misses", "errors")]

    assert counts("user:") == [12, 4, 8, 0]
    assert counts("") == [4, 4, 8, 0]
    assert proxy.metric("sluice_request_duration_seconds_count") == 16
    assert proxy.metric("sluice_request_duration_seconds_bucket", le="+Inf") == 16
    assert proxy.metric("sluice_client_connections", listener="app") == 4
    totals = proxy.status()["totals"]
    assert (totals["requests"], totals["hits"], totals["misses"], sum(totals["latency_buckets"])) == (16, 8, 16, 16)


def test_latency_falls_in_the_right_buckets(lab):
    relay = lab.relay(lab.server("redis"))
    proxy = lab.proxy(table([relay]))
    relay.delay(0.1)
    proxy.connect().get("key")
    for family in ("sluice_request_duration_seconds", "sluice_server_duration_seconds"):
        buckets = {float(labels["le"]): value for name, labels, value in proxy.metrics() if name == f"{family}_bucket"}
        seconds = proxy.metric(f"{family}_sum")
        assert seconds >= 0.1
        assert buckets == {bound: int(seconds < bound) for bound in buckets}


def test_metrics_pass_promtool_whatever_the_prefixes_and_are_all_documented(lab):
    proxy = lab.proxy(routed(lab.fleet("redis", 2), AWKWARD_PREFIXES))
    proxy.connect().get("a-private-key")
    metrics = proxy.admin("/metrics")[1]
    lint(metrics)
    assert "a-private-key" not in metrics
    assert len({route["prefix"] for route in proxy.status()["routes"]}) == len(AWKWARD_PREFIXES)
    documented = re.findall(r"^\| `(sluice_\w+)` \| (\w+) \|", (ROOT / "docs/metrics.md").read_text(), re.MULTILINE)
    assert sorted(documented) == sorted(re.findall(r"^# TYPE (\w+) (\w+)", metrics, re.MULTILINE))


def test_a_dead_server_shows_and_the_proxy_stays_ready(lab, protocol):
    dead, alive = lab.fleet(protocol, 2)
    proxy = lab.proxy(table([dead, alive], pool={"health": {"failures": 1, "probe_every": "50ms"}}))
    key = proxy.key_on(dead)
    dead.kill()
    client = proxy.connect()
    client.send(client.get_request(key))
    client.read_raw()
    wait_until(lambda: proxy.metric("sluice_server_up", server=dead.address) == 0)
    assert proxy.metric("sluice_server_up", server=alive.address) == 1
    assert proxy.metric("sluice_server_faults_total", server=dead.address, cause="connect") >= 1
    assert proxy.metric("sluice_errors_total", cause="unreached") == proxy.status()["totals"]["errors"] == 1
    assert proxy.metric("sluice_server_share_ratio") == pytest.approx(1)
    assert [server["up"] for server in proxy.status()["servers"]] == [False, True]
    assert (proxy.admin("/readyz")[0], proxy.admin("/healthz")[0]) == (200, 200)


def test_fingerprints_differ_only_when_placement_does(lab):
    pool = pool_of(lab.fleet("redis", 3))
    pools = {"reversed": {**pool, "servers": pool["servers"][::-1]}, "fewer": {**pool, "servers": pool["servers"][1:]}}
    proxy = lab.proxy({"pools": {"main": pool, **pools}, "listeners": {"app": {"routes": [{"pool": "main"}]}}})
    found = {pool["name"]: pool["fingerprint"] for pool in proxy.status()["pools"]}
    assert found["main"] == found["reversed"] != found["fewer"]
    assert found == {name: proxy.metric("sluice_ring_fingerprint", pool=name) for name in found}


@pytest.mark.threads
def test_hot_keys_are_named_only_with_show_keys(lab):
    fleet = lab.fleet("redis")
    proxy = lab.proxy(table(fleet))
    clients = [proxy.connect() for _ in range(4)]

    def hottest():
        for client in clients:
            client.pipeline(*[("GET", b"celebrity\xff\x1b")] * 50)
        return proxy.status()["hot_keys"]

    [hidden] = wait_until(hottest)
    assert hidden["reads_per_second"] > 0
    assert "key" not in hidden
    assert not any("celebrity" in proxy.admin(path)[1] for path in ("/", "/status", "/metrics"))
    proxy.reload(table(fleet, admin={"show_keys": True}))
    assert [key["key"] for key in wait_until(hottest)] == ["celebrity\\xff\\x1b"]


def test_no_password_is_shown(lab):
    secret = {"auth": {"password": "hunter2"}}
    proxy = lab.proxy(table([lab.server("redis")], pool=secret, listener=secret))
    assert not any("hunter2" in proxy.admin(path)[1] for path in ("/", "/status", "/metrics"))


@pytest.mark.sanitize
def test_http_as_clients_speak_it(lab):
    proxy = lab.proxy(routed([lab.server("redis")], [f"p{number}:" for number in range(100)]))
    proxy.admin("/healthz")  # the admin port opens after the listeners
    connection = http.client.HTTPConnection(proxy.admin_address)
    for method, path, status in [("GET", "/metrics?a=b", 200), ("HEAD", "/metrics", 200), ("HEAD", "/", 200),
                                 ("GET", "/../etc/passwd", 404), ("DELETE", "/", 405), ("GET", "/status", 200)]:
        connection.request(method, path)
        response = connection.getresponse()
        assert (response.status, response.will_close, bool(response.read())) == (status, False, method != "HEAD")
    connection.close()

    heading, _, body = exchange(proxy, b"GET /metrics HTTP/1.0\r\n\r\n").partition(b"\r\n\r\n")
    assert heading.startswith(b"HTTP/1.0 200")
    lint(body.decode())
    both = exchange(proxy, b"GET /healthz HTTP/1.1\r\n\r\nGET /readyz HTTP/1.1\r\nConnection: close\r\n\r\n")
    assert re.findall(rb"\r\n\r\n(\w+)\n", both) == [b"ok", b"ready"]


@pytest.mark.sanitize
def test_bad_requests_are_refused(lab):
    proxy = lab.proxy(table([lab.server("redis")]))
    for request, status in [
        (b"\x16\x03\x01\x02\x00" * 20, b"400"),
        (b"*1\r\n$4\r\nPING\r\n", b"400"),
        (b"GET / HTTP/9.9\r\n\r\n", b"400"),
        (b"GET / HTTP/1.1\r\nContent-Length: -1\r\n\r\n", b"400"),
        (b"GET /" + b"a" * 100_000, b"431"),
        (b"GET / HTTP/1.1\r\n" + b"A: b\r\n" * 10_000, b"431"),
        (b"POST / HTTP/1.1\r\nContent-Length: 50000\r\n\r\n" + b"x" * 50_000, b"405"),
        (b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nffffffffffff\r\n", b"405"),
    ]:
        assert exchange(proxy, request).split()[1] == status, request[:40]
    assert proxy.connect().get("key") is None


@pytest.mark.sanitize
def test_idle_and_stuck_connections_are_bounded_and_keep_nobody_out(lab):
    proxy = lab.proxy(table([lab.server("redis")]))
    assert proxy.admin("/healthz")[0] == 200
    before = proxy.descriptors()
    for number in range(200):
        opened = lab.enter_context(open_socket(proxy.admin_address))
        opened.sendall([b"", b"GET /metr", b"GET / HTTP/1.1\r\n\r\n" * 500][number % 3])
    assert proxy.admin("/readyz")[0] == 200
    assert proxy.descriptors() <= before + 32
    assert proxy.connect().get("key") is None


def test_the_admin_port_outlasts_a_lack_of_descriptors(lab):
    proxy = lab.proxy(table([lab.server("redis")]))
    proxy.admin("/healthz")
    limits = resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE, (0, limits[1]))
    with Connection(proxy.admin_address) as waiting:
        waiting.send(b"GET /healthz HTTP/1.0\r\n\r\n")
        ticks = proxy.cpu_ticks()
        time.sleep(0.6)  # nothing should happen, so there is nothing to wait for
        assert proxy.cpu_ticks() - ticks < 15
        resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE, limits)
        assert waiting.read_to_end().endswith(b"ok\n")

    resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE, (proxy.descriptors() + 5, limits[1]))
    for _ in range(3):
        for _ in range(10):
            client = proxy.connect()
            client.send(b"PING\r\n")
            assert client.has_input(PATIENCE)  # a reply, or the refusal
        assert proxy.metric("sluice_clients_dropped_total", cause="no_descriptors") > 0
        assert proxy.admin("/healthz")[0] == 200
    resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE, limits)


def test_a_huge_table_is_reported_whole_and_not_held_in_memory(lab):
    huge = routed([lab.server("redis")], [f"p{number}:" for number in range(10_000)])
    servers = [f"unix:{lab.directory}/{number}" for number in range(1000)]
    huge["pools"]["wide"] = {"protocol": "redis", "servers": servers}
    proxy = lab.proxy(huge)
    proxy.connect().pipeline(*[("GET", f"p{number}:key") for number in range(0, 10_000, 5)])
    before = proxy.memory()
    stalled = [lab.enter_context(Connection(proxy.admin_address)) for _ in range(8)]
    for connection in stalled:
        connection.send(b"GET /metrics HTTP/1.1\r\n\r\n")
        connection.read_line()

    metrics = proxy.admin("/metrics")[1]
    assert proxy.sanitized or proxy.memory() - before < len(metrics)
    assert metrics.count("# TYPE sluice_requests_total ") == 1
    assert metrics.count("\nsluice_requests_total{") == 10_000
    assert metrics.count("\nsluice_request_duration_seconds_count{") == 2000
    assert metrics.count("\nsluice_server_up{") == 1001
    status = proxy.status()
    assert (len(status["routes"]), len(status["servers"])) == (10_000, 1001)


def test_the_admin_port_on_a_unix_socket_survives_a_kill(lab):
    address = f"unix:{lab.directory}/admin"
    proxy = lab.proxy(table([lab.server("redis")], admin={"listen": address}))
    proxy.addresses.append(address)
    wait_until(lambda: open_socket(address).close() is None, ignoring=OSError)
    proxy.restart()
    assert (lab.directory / "admin").stat().st_mode & 0o777 == 0o660
    assert json.loads(exchange(proxy, b"GET /status HTTP/1.0\r\n\r\n").partition(b"\r\n\r\n")[2])["workers"] == 2


def test_a_taken_admin_port_is_named(lab):
    port = free_port()
    lab.enter_context(socket.create_server(("127.0.0.1", port)))
    file = lab.directory / "sluice.yaml"
    file.write_text(json.dumps(table([lab.server("redis")], listener={"listen": f"127.0.0.1:{free_port()}"},
                                     admin={"listen": f"127.0.0.1:{port}"})))
    done = run_sluice("run", file)
    assert done.returncode == 1
    assert f"admin.listen cannot listen on 127.0.0.1:{port}: Address already in use" in done.stderr
