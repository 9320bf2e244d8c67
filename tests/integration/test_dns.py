"""Host names and `discover`, against dnsmasq."""

import os
import random
import socket
import subprocess

import pytest
from harness import CacheError, Endpoint, History, free_port, table, wait_until
from harness.dns import Nameserver

KEYS = [f"key:{number}" for number in range(60)]
SERVICE = "_cache._tcp.test"


def host(name, ip):
    return f"--host-record={name},{ip}"


def srv(name, port, priority=0, weight=0):
    return f"--srv-host={SERVICE},{name},{port},{priority},{weight}"


def on_one_port(lab, count):
    """Redis servers at 127.0.0.2 and up, by address."""
    port, servers = free_port(), {}
    for ip in (f"127.0.0.{2 + index}" for index in range(count)):
        lab.process(ip, ["redis-server", "--bind", ip, "--port", port, "--save", ""], [f"{ip}:{port}"])
        servers[ip] = Endpoint("redis", f"{ip}:{port}")
        lab.callback(servers[ip].close_clients)
    return port, servers


def discovering(nameserver, route=(), **discover):
    pool = {"protocol": "redis", "data": "cache", "timeout": "10s", "health": {"probe_every": "50ms"},
            "discover": {"nameserver": nameserver.address, "every": "50ms", **discover}}
    return {"pools": {"main": pool}, "listeners": {"app": {"routes": [{"pool": "main", **dict(route)}]}}}


def await_servers(proxy, count, up=None):
    wait_until(lambda: (proxy.metric("sluice_pool_servers"), proxy.metric("sluice_server_up")) == (count, up or count),
               f"{count} servers")


def fill(proxy):
    client = proxy.connect()
    for key in KEYS:
        client.set(key, key)
    return client


def keys_of(server):
    return {key.decode() for key in server.connect().call("KEYS", "*")}


def with_own_files(lab, hosts, resolv_conf):
    """A wrapper under which the proxy alone sees these as /etc/hosts and /etc/resolv.conf."""
    (lab.directory / "hosts").write_text(hosts)
    (lab.directory / "resolv.conf").write_text(resolv_conf)
    wrapper = ["unshare", "-rm", "sh", "-c",
               'mount --bind "$0/hosts" /etc/hosts && mount --bind "$0/resolv.conf" /etc/resolv.conf && exec "$@"',
               lab.directory]
    if subprocess.run([*wrapper, "true"], capture_output=True).returncode != 0:
        pytest.skip("needs mount namespaces")
    return wrapper


def test_a_listed_name_follows_the_hosts_file_and_its_connections_move(lab):
    port, servers = on_one_port(lab, 2)
    for ip, server in servers.items():
        server.connect().set("who", ip)
    wrapper = with_own_files(lab, "127.0.0.2 cache.test\n", "nameserver 127.0.0.1\n")
    proxy = lab.proxy(table([Endpoint("redis", f"cache.test:{port}")], workers=1), wrapper=wrapper)
    client = proxy.connect()
    assert client.get("who") == b"127.0.0.2"

    with open(lab.directory / "hosts", "r+") as hosts:
        hosts.write("127.0.0.3")

    def moved():
        # A blocking command makes a new connection, which brings the next look-up forward.
        with proxy.connect() as other:
            other.call("BLPOP", "nothing", 0.01)
        return client.get("who") == b"127.0.0.3"

    wait_until(moved, "the move")
    assert proxy.metric("sluice_server_faults_total") == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="resolv.conf can only name port 53")
def test_a_listed_name_uses_the_search_list_and_need_not_resolve_at_first(lab):
    server = lab.server("redis")
    dns = Nameserver(lab, f"127.53.{random.randrange(256)}.{random.randrange(1, 255)}", 53).serve()
    wrapper = with_own_files(lab, "", f"nameserver {dns.host}\nsearch other.test prod.test\n")
    pool = {"health": {"probe_every": "50ms"}}
    proxy = lab.proxy(table([Endpoint("redis", f"cache:{server.port}")], pool=pool), wrapper=wrapper)
    client = proxy.connect()
    with pytest.raises(CacheError, match="has no address"):
        client.get("key")

    dns.serve(host("cache.prod.test", "127.0.0.1"))
    wait_until(lambda: client.get("key") is None, "the name to resolve", ignoring=CacheError)
    assert proxy.log().count("cannot look up cache") == 1


def test_the_first_request_to_a_name_waits_for_its_address(lab):
    server = lab.server("redis")
    proxy = lab.proxy(table([Endpoint("redis", f"localhost:{server.port}")]))
    proxy.connect().set("key", "value")
    assert server.connect().get("key") == b"value"
    assert proxy.metric("sluice_server_faults_total") == 0


@pytest.mark.parametrize("distribution", ["ketama", "jump"])
def test_placement_does_not_depend_on_the_order_of_the_answer(lab, distribution):
    port, servers = on_one_port(lab, 3)
    records = [host("cache.test", ip) for ip in servers]
    proxies = []
    for order in (records, records[::-1]):
        route_table = discovering(Nameserver(lab).serve(*order), dns="cache.test", port=port)
        route_table["pools"]["main"]["distribution"] = distribution
        proxies.append(lab.proxy(route_table))
        await_servers(proxies[-1], 3)

    fill(proxies[0])
    assert proxies[1].connect().get_many(KEYS) == [key.encode() for key in KEYS]
    assert all(map(keys_of, servers.values()))


def test_aaaa_records_are_members_until_they_are_withdrawn(lab):
    dns = Nameserver(lab).serve(host("cache.test", "127.0.0.1,::1"))
    port = free_port()
    proxy = lab.proxy(discovering(dns, dns="cache.test", port=port, grace=0))
    await_servers(proxy, 2)
    assert proxy.metric("sluice_server_up", server=f"[::1]:{port}") == 1
    dns.serve(host("cache.test", "127.0.0.1"))
    await_servers(proxy, 1)


@pytest.mark.threads
def test_a_vanished_member_keeps_its_place_as_down_and_returns_with_nothing_stale(lab):
    port, servers = on_one_port(lab, 3)
    records = [host("cache.test", ip) for ip in servers]
    dns = Nameserver(lab).serve(*records)
    proxy = lab.proxy(discovering(dns, {"failover": {}}, dns="cache.test", port=port))
    await_servers(proxy, 3)
    client = fill(proxy)
    its_keys = keys_of(servers["127.0.0.2"])

    dns.serve(*records[1:])
    await_servers(proxy, 3, up=2)
    assert client.get_many(KEYS) == [None if key in its_keys else key.encode() for key in KEYS]
    deleted = min(its_keys)
    client.delete(deleted)
    # Its place survives a reload too, though the server would answer a probe.
    proxy.reload(discovering(dns, {"failover": {}}, dns="cache.test", port=port, every="40ms"))
    await_servers(proxy, 3, up=2)

    dns.serve(*records)
    await_servers(proxy, 3)
    assert client.get_many(KEYS) == [None if key == deleted else key.encode() for key in KEYS]


def test_a_vanished_member_leaves_when_the_grace_ends(lab):
    port, servers = on_one_port(lab, 2)
    records = [host("cache.test", ip) for ip in servers]
    dns = Nameserver(lab).serve(*records)
    proxy = lab.proxy(discovering(dns, dns="cache.test", port=port, grace="200ms"))
    await_servers(proxy, 2)
    dns.serve(records[1])
    await_servers(proxy, 1)
    fill(proxy)
    assert keys_of(servers["127.0.0.3"]) == set(KEYS)
    assert "has moved keys with no resize_window" in proxy.log()


@pytest.mark.sanitize
def test_an_srv_member_keeps_its_keys_when_its_address_changes(lab):
    port, servers = on_one_port(lab, 3)
    members = [srv("a.test", port, weight=1), srv("b.test", port, weight=99), srv("standby.test", port, priority=1)]
    dns = Nameserver(lab).serve(*members, host("a.test", "127.0.0.2"), host("b.test", "127.0.0.3"))
    proxy = lab.proxy(discovering(dns, srv=SERVICE))
    await_servers(proxy, 2)
    fill(proxy)
    keys_of_a, keys_of_b = keys_of(servers["127.0.0.2"]), keys_of(servers["127.0.0.3"])

    dns.serve(*members, host("a.test", "127.0.0.4"), host("b.test", "127.0.0.3"))
    wait_until(lambda: fill(proxy) and keys_of(servers["127.0.0.4"]) == keys_of_a, "the keys of a.test to move")
    assert keys_of_a and keys_of(servers["127.0.0.3"]) == keys_of_b


def test_a_name_whose_first_address_never_answers_is_reached_at_the_second(lab):
    port = free_port()
    lab.process("second", ["redis-server", "--bind", "127.0.0.3", "--port", port, "--save", ""], [f"127.0.0.3:{port}"])
    # With its backlog full, a listener drops every further attempt.
    with socket.create_server(("127.0.0.2", port), backlog=0) as hole, socket.create_connection(hole.getsockname()):
        dns = Nameserver(lab).serve(srv("a.test", port), host("a.test", "127.0.0.2"), host("a.test", "127.0.0.3"))
        route_table = discovering(dns, srv=SERVICE)
        route_table["pools"]["main"]["timeout"] = "200ms"
        proxy = lab.proxy(route_table)
        await_servers(proxy, 1)
        client = proxy.connect()
        wait_until(lambda: client.call("SET", "key", "value") == "OK", "the second address to be tried")
        assert proxy.metric("sluice_server_faults_total", cause="timeout") > 0


def test_an_answer_too_large_for_udp_is_taken_whole(lab):
    names = [f"cache-{number}.a-rather-long-name.test" for number in range(80)]
    dns = Nameserver(lab).serve(*(srv(name, free_port()) for name in names),
                                *(host(name, "127.0.0.1") for name in names))
    await_servers(lab.proxy(discovering(dns, srv=SERVICE)), 80)


@pytest.mark.parametrize("fault", ["dead", "empty", "silent"])
def test_a_failed_or_slow_look_up_changes_and_stalls_nothing(lab, fault):
    server = lab.server("redis")
    dns = Nameserver(lab).serve(srv("a.test", server.port), host("a.test", "127.0.0.1"))
    proxy = lab.proxy(discovering(dns, srv=SERVICE, grace=0))
    await_servers(proxy, 1)
    fill(proxy)

    {"dead": dns.process.kill, "empty": dns.serve, "silent": dns.process.pause}[fault]()
    wait_until(lambda: fault == "silent" or proxy.metric("sluice_discovery_failures_total") >= 4, "failures")
    server.connect().call("CLIENT", "KILL", "TYPE", "normal")
    wait_until(lambda: proxy.metric("sluice_server_connections") == 0, "the connections to close")
    with History(proxy.connect) as history:
        proxy.reload(proxy.table)
        history.advance()
    assert history.counts["read_errors"] == history.counts["write_errors"] == 0


def test_a_reload_waits_for_the_members_of_a_new_pool_but_not_for_ever(lab):
    server = lab.server("redis")
    dns = Nameserver(lab).serve(srv("a.test", server.port), host("a.test", "127.0.0.1"))
    pool = discovering(dns, srv=SERVICE)["pools"]["main"]

    def named(name, **others):
        return {"pools": {name: pool, **others}, "listeners": {"app": {"routes": [{"pool": name}]}}}

    proxy = lab.proxy(named("first"))
    await_servers(proxy, 1)
    with History(proxy.connect) as history:
        for name in ("second", "third", "fourth"):
            history.advance()
            proxy.reload(named(name))
        proxy.reload(named("fourth", unknown=discovering(dns, srv="unknown.test")["pools"]["main"]))
        history.advance()
    assert history.counts["read_errors"] == history.counts["write_errors"] == 0


def test_a_thousand_names_all_resolve(lab):
    server, names = lab.server("redis"), [f"{number}.test" for number in range(1000)]
    records = lab.directory / "records"
    records.write_text("".join(f"{record[2:]}\n" for name in names
                               for record in (srv(name, server.port), host(name, "127.0.0.1"))))
    dns = Nameserver(lab).serve(f"--conf-file={records}")
    proxy = lab.proxy({**discovering(dns, srv=SERVICE, every="1h"), "workers": 1})
    await_servers(proxy, len(names))
    assert proxy.connect().call("EXISTS", *range(3000)) == 0
    assert proxy.metric("sluice_discovery_failures_total") == 0


def test_the_proxy_is_ready_before_its_servers_resolve(lab):
    server, dns = lab.server("redis"), Nameserver(lab)
    proxy = lab.proxy(discovering(dns, srv=SERVICE))
    wait_until(lambda: proxy.admin("/readyz")[0] == 200, "readiness")
    client = proxy.connect()
    with pytest.raises(CacheError, match="no servers yet"):
        client.get("key")
    dns.serve(srv("a.test", server.port), host("a.test", "127.0.0.1"))
    wait_until(lambda: client.get("key") is None, "discovery", ignoring=CacheError)
