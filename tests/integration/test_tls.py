"""TLS toward clients and servers."""

import json
import os
import shutil
import socket
import ssl
import subprocess
import time
from pathlib import Path

import pytest
from harness import PATIENCE, CacheError, Endpoint, History, resp, run_sluice, table, wait_until
from harness.dns import Nameserver
from harness.process import open_socket
from harness.tls import Authority


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ours"))


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("theirs"), "DNS:localhost")


@pytest.mark.sanitize
@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_values_of_every_size_cross_tls_on_both_sides(lab, protocol, ours, version):
    fleet = [ours.server(lab, protocol) for _ in range(2)]
    proxy = lab.proxy(table(fleet, pool={"tls": ours.mutual}, listener={"tls": ours.mutual}))
    values = {f"key:{size}": os.urandom(size) for size in (0, 1, 4096, 16383, 16384, 16385, 65536, 300000, 1000000)}
    with ours.connect(proxy, showing=ours, version=version) as client:
        client.send(b"".join(client.set_request(key, value) for key, value in values.items()))
        for _ in values:
            client.read_stored()
        # More than the sockets hold, so that writes block in the middle of records.
        client.send(b"".join(map(client.get_request, values)) * 10)
        for value in list(values.values()) * 10:
            assert client.read_value() == value
    assert proxy.metric("sluice_server_faults_total") == proxy.metric("sluice_clients_dropped_total") == 0


@pytest.mark.parametrize("pings", [1, 3000])
def test_requests_that_arrive_with_the_handshake_are_all_served(lab, ours, pings):
    """OpenSSL is left holding them, and no further bytes come to say so."""
    proxy = lab.proxy(table([lab.server("redis")], listener={"tls": ours.identity, "auth": {"password": "word"}}))
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    session = ours.context().wrap_bio(incoming, outgoing, server_hostname="localhost")
    with open_socket(proxy.address) as plain:
        def exchange(step):
            while True:
                try:
                    return step()
                except ssl.SSLWantReadError:
                    if outgoing.pending:
                        plain.sendall(outgoing.read())
                    incoming.write(plain.recv(65536) or pytest.fail("closed"))

        exchange(session.do_handshake)
        session.write(resp("AUTH", "word") + resp("PING") * pings)
        plain.sendall(outgoing.read())
        replies, expected = b"", b"+OK\r\n" + b"+PONG\r\n" * pings
        while len(replies) < len(expected):
            replies += exchange(session.read) or pytest.fail("closed")
        assert replies == expected

        session.write(resp("PING"))
        plain.sendall(outgoing.read())
        plain.shutdown(socket.SHUT_WR)
        assert [exchange(session.read), exchange(session.read)] == [b"+PONG\r\n", b""]


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_client_that_tries_to_resume_is_verified_afresh(lab, ours, version):
    proxy = lab.proxy(table([lab.server("redis")], listener={"tls": ours.mutual}))
    context, session = ours.context(ours, version), None
    for _ in range(2):
        with context.wrap_socket(open_socket(proxy.address), server_hostname="localhost", session=session) as secured:
            secured.sendall(resp("PING"))
            assert secured.recv(100) == b"+PONG\r\n" and not secured.session_reused
            session = secured.session


def test_a_first_request_does_not_wait_for_a_delayed_ack(lab, ours):
    """The client leaves Nagle's algorithm on, and Linux delays an ACK by at least 40 ms."""
    proxy = lab.proxy(table([lab.server("redis")], listener={"tls": ours.identity}))

    def first_request_seconds():
        plain = socket.create_connection(("127.0.0.1", proxy.port), PATIENCE)
        with ours.context().wrap_socket(plain, server_hostname="localhost") as secured:
            start = time.monotonic()
            secured.sendall(resp("PING"))
            assert secured.recv(100) == b"+PONG\r\n"
            return time.monotonic() - start

    assert any(first_request_seconds() < 0.02 for _ in range(50))


def test_a_system_that_demands_a_newer_version_is_obeyed(lab, ours):
    settings = lab.directory / "openssl.cnf"
    settings.write_text("openssl_conf = all\n[all]\nssl_conf = tls\n[tls]\nsystem_default = strict\n"
                        "[strict]\nMinProtocol = TLSv1.3\n")
    proxy = lab.proxy(table([lab.server("redis")], listener={"tls": ours.identity}),
                      env={**os.environ, "OPENSSL_CONF": str(settings)})
    with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
        ours.connect(proxy, version=ssl.TLSVersion.TLSv1_2)
    with ours.connect(proxy) as client:
        assert client.ping()


def test_a_blocked_client_that_leaves_takes_nothing_from_a_tls_server(lab, ours):
    server = ours.server(lab, "redis")
    proxy = lab.proxy(table([server], pool={"tls": ours.mutual}))
    with ours.connect(server, showing=ours) as direct:
        blocked = proxy.connect()
        blocked.send(resp("BLPOP", "list", 0))
        wait_until(lambda: direct.stats()["blocked_clients"] == "1", "the client to block")
        blocked.close()
        wait_until(lambda: direct.stats()["blocked_clients"] == "0", "the client to leave")
    assert proxy.metric("sluice_server_faults_total") == 0


@pytest.mark.parametrize("mistake, reason", [
    ("ca", "certificate verify failed"), ("system roots", "certificate verify failed"),
    ("name", "hostname mismatch"), ("address", "IP address mismatch")])
def test_a_server_that_fails_verification_is_logged_once_and_only_probed(lab, ours, theirs, mistake, reason):
    relay = lab.relay(theirs.server(lab, "redis"))
    tls = {"ca": {**ours.mutual, "server_name": "localhost"}, "system roots": True,
           "name": {**theirs.mutual, "server_name": "127.0.0.1.other.test"}, "address": theirs.mutual}[mistake]
    proxy = lab.proxy(table([relay], pool={"tls": tls, "health": {"probe_every": "1h"}}))
    client = proxy.connect()
    with pytest.raises(CacheError, match=reason):
        client.get("key")
    for _ in range(50):
        with pytest.raises(CacheError):
            client.get("key")
    assert relay.accepted == proxy.metric("sluice_server_faults_total", cause="tls") == 3
    assert proxy.log().count(reason) == 1


def test_a_server_is_asked_for_by_its_host_name(lab, theirs):
    relay = lab.relay(theirs.server(lab, "redis"))
    proxy = lab.proxy(table([Endpoint("redis", f"localhost:{relay.port}")], pool={"tls": theirs.mutual}))
    assert proxy.connect().get("key") is None
    assert b"localhost" in relay.requests


@pytest.mark.parametrize("kind", ["dns", "srv"])
def test_a_discovered_server_is_verified_by_its_name_and_not_its_address(lab, tmp_path_factory, kind):
    authority = Authority(tmp_path_factory.mktemp("named"), "DNS:cache.test")
    server = authority.server(lab, "redis")
    dns = Nameserver(lab).serve("--host-record=cache.test,127.0.0.1",
                                f"--srv-host=service.test,cache.test,{server.port}")
    source = {"dns": "cache.test", "port": server.port} if kind == "dns" else {"srv": "service.test"}
    pool = {"data": "cache", "tls": authority.mutual, "discover": {**source, "nameserver": dns.address}}
    route_table = table([server], pool=pool)
    del route_table["pools"]["main"]["servers"]
    proxy = lab.proxy(route_table)
    wait_until(lambda: proxy.metric("sluice_pool_servers"), "discovery")
    assert proxy.connect().get("key") is None


def test_intermediates_are_sent_and_may_be_trusted_alone(lab):
    root, middle, leaf, chain = (str(lab.directory / name) for name in ("root", "middle", "leaf", "chain"))
    for file, signer in [(root, None), (middle, root), (leaf, middle)]:
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", f"/CN={Path(file).name}",
                        "-out", file, "-keyout", f"{file}.key",
                        *(["-CA", signer, "-CAkey", f"{signer}.key"] if signer else [])],
                       check=True, capture_output=True)
    Path(chain).write_text(Path(leaf).read_text() + Path(middle).read_text())
    identity = {"cert": chain, "key": f"{leaf}.key"}
    inner = lab.proxy(table([lab.server("redis")], listener={"tls": {**identity, "ca": root}}))
    for ca in (root, middle):
        outer = lab.proxy(table([inner], pool={"tls": {**identity, "ca": ca, "server_name": "leaf"}}))
        assert outer.connect().get("key") is None


def test_a_server_that_wants_a_certificate_says_so(lab, protocol, ours):
    proxy = lab.proxy(table([ours.server(lab, protocol)], pool={"tls": {"ca": ours.ca}}))
    with pytest.raises(CacheError, match="certificate required"):
        proxy.connect().get("key")
    assert proxy.metric("sluice_server_faults_total", cause="tls") == 1


def test_a_pool_and_a_server_that_disagree_about_tls_say_so(lab, protocol, ours):
    for server, pool, advice in [(ours.server(lab, protocol), {}, "if it expects TLS"),
                                 (lab.server(protocol), {"tls": ours.mutual, "timeout": "300ms"}, "speaks? TLS")]:
        with pytest.raises(CacheError, match=advice):
            lab.proxy(table([server], pool=pool)).connect().get("key")


def test_only_clients_with_a_certificate_from_the_ca_get_in(lab, ours, theirs):
    proxy = lab.proxy(table([lab.server("redis")], listener={"tls": ours.mutual}))
    for showing in (None, theirs):
        with pytest.raises(OSError), ours.connect(proxy, showing=showing) as client:
            client.ping()
    plain = proxy.connect()
    plain.send(resp("PING"))
    assert b"PONG" not in plain.read_to_end()
    with ours.connect(proxy, showing=ours) as client:
        assert client.ping()
    # The connection that only checked for a listener is not among them.
    assert proxy.metric("sluice_clients_dropped_total", cause="tls") == 3
    assert "of listener app failed TLS: peer did not return a certificate" in proxy.log()


def test_a_reload_that_adds_tls_or_a_ca_closes_the_clients_that_came_without(lab, ours):
    fleet = [lab.server("redis")]
    proxy = lab.proxy(table(fleet))
    plain = proxy.connect()
    assert plain.ping()
    proxy.reload(table(fleet, listener={"tls": ours.identity}))
    assert plain.read_to_end() == b""
    with ours.connect(proxy) as nameless:
        assert nameless.ping()
        changed = lab.directory / "with-ca.yaml"
        changed.write_text(proxy.file.read_text().replace("cert:", f"ca: {ours.ca}\n      cert:"))
        assert "listener app: its clients are disconnected" in run_sluice("diff", proxy.file, changed).stdout
        proxy.reload(changed.read_text())
        assert nameless.read_to_end() == b""


def test_a_client_that_never_finishes_its_handshake_is_closed(lab, ours):
    proxy = lab.proxy(table([lab.server("redis")], listener={"tls": ours.identity}, limits={"dead_peer": "1s"}))
    with ours.connect(proxy) as patient:
        silent, halfway = proxy.connect(), proxy.connect()
        halfway.send(b"\x16\x03\x01\x02\x00\x01")
        assert silent.read_to_end() == halfway.read_to_end() == b""
        assert patient.ping()
    assert proxy.metric("sluice_clients_dropped_total", cause="tls") == 2


@pytest.mark.sanitize
def test_tls_connections_count_toward_the_memory_limit(lab, ours):
    proxy = lab.proxy(table([lab.server("redis")], listener={"tls": ours.identity}, limits={"memory": "8MiB"}))
    clients = []
    with pytest.raises(OSError):
        for _ in range(600):
            clients.append(lab.enter_context(ours.connect(proxy)))
    assert len(clients) > 20 and proxy.metric("sluice_clients_dropped_total", cause="memory") > 0
    for client in clients:
        client.close()
    wait_until(lambda: proxy.metric("sluice_buffer_bytes") < proxy.metric("sluice_buffer_limit_bytes") / 2, "memory")
    with ours.connect(proxy) as client:
        assert client.ping()


def test_the_systems_roots_take_no_room_from_requests(lab):
    proxy = lab.proxy(table([Endpoint("redis", "unix:server")], pool={"tls": True}, limits={"memory": "8MiB"}))
    assert proxy.metric("sluice_buffer_bytes") < proxy.metric("sluice_buffer_limit_bytes") / 2


@pytest.mark.threads
def test_rotating_a_listeners_certificate_drops_no_connection(lab, ours, theirs):
    files = {name: shutil.copy(path, lab.directory) for name, path in ours.identity.items()}
    proxy = lab.proxy(table([lab.server("redis")], listener={"tls": files}))
    with History(lambda: lab.enter_context(ours.connect(proxy))) as history:
        wait_until(lambda: proxy.metric("sluice_client_connections") == 5, "the clients")
        history.advance()
        shutil.copy(theirs.cert, files["cert"])
        wait_until(lambda: "is not the key of the certificate" in proxy.log(), "the half-done rotation to be refused")
        ours.connect(proxy).close()
        shutil.copy(theirs.key, files["key"])
        with wait_until(lambda: theirs.connect(proxy), "the new certificate", ignoring=ssl.SSLError) as client:
            assert client.ping()
        history.advance()
    assert history.counts["read_errors"] == history.counts["write_errors"] == 0


def test_rotating_a_pools_files_keeps_its_connections_and_applies_to_new_ones(lab, ours, theirs):
    server = ours.server(lab, "redis")
    files = {name: shutil.copy(path, lab.directory) for name, path in ours.mutual.items()}
    proxy = lab.proxy(table([server], pool={"tls": {**files, "server_name": "localhost"}}, workers=1))
    client = proxy.connect()
    client.set("key", "value")
    with ours.connect(server, showing=ours) as direct:
        assert direct.call("CONFIG", "SET", "tls-cert-file", theirs.cert, "tls-key-file", theirs.key,
                           "tls-ca-cert-file", theirs.ca) == "OK"
        accepted = direct.stats()["total_connections_received"]
        for name, path in theirs.mutual.items():
            shutil.copy(path, files[name])
        proxy.reload(proxy.table)
        assert client.get("key") == b"value"
        assert direct.stats()["total_connections_received"] == accepted
        assert direct.call("CLIENT", "KILL", "TYPE", "normal") == 1
        assert client.get("key") == b"value"


@pytest.mark.parametrize("command", ["run", "check"])
def test_bad_files_are_named_at_start_up(lab, ours, theirs, command):
    junk, locked, file = (lab.directory / name for name in ("junk.pem", "locked.pem", "table.yaml"))
    junk.write_text("not PEM")
    subprocess.run(["openssl", "pkey", "-in", ours.key, "-aes128", "-passout", "pass:word", "-out", locked], check=True)
    for name, path, complaint in [("cert", junk, "must hold a certificate chain"),
                                  ("ca", junk, "must hold certificates"),
                                  ("key", locked, "with no passphrase"), ("key", theirs.key, "is not the key of")]:
        route_table = table([Endpoint("redis", "unix:server")], listener={
            "listen": f"unix:{lab.directory}/socket", "tls": {**ours.mutual, name: str(path)}})
        file.write_text(json.dumps(route_table))
        done = run_sluice(command, file)
        assert done.returncode == 1
        assert f"listeners.app.tls.{name}: {path}" in done.stderr and complaint in done.stderr
