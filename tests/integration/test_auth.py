"""Passwords from clients and toward servers."""

import pytest
from harness import BinaryClient, CacheError, Error, run_sluice, table, wait_until

FROM_CLIENTS = {"user": "app", "password": "client-secret"}
TO_SERVERS = {"user": "proxy", "password": "server-secret"}


def guarded_server(lab, protocol):
    if protocol == "redis":
        return lab.server(protocol, "--requirepass", "default-secret",
                          "--user", "proxy", "on", ">server-secret", "~*", "&*", "+@all")
    (lab.directory / "users").write_text("proxy:server-secret\n")
    return lab.server(protocol, "-Y", lab.directory / "users")


def log_in(client, user, password):
    if isinstance(client, BinaryClient):
        return client.call("sasl_auth", "PLAIN", f"\0{user}\0{password}").status == 0
    if hasattr(client, "pipeline"):
        return client.call("AUTH", user, password) == "OK"
    return client.call(f"set auth 0 0 {len(user) + 1 + len(password)}", f"{user} {password}") == b"STORED\r\n"


def test_each_side_has_its_own_credentials_and_shows_neither(lab, protocol):
    server = guarded_server(lab, protocol)
    proxy = lab.proxy(table([server], pool={"auth": TO_SERVERS}, listener={"auth": FROM_CLIENTS}))
    client = proxy.connect()
    wrong = [TO_SERVERS.values(), ("app", "client-secre"), ("app", "client-secret!"), ("x", "client-secret")]
    for user, password in wrong:
        assert not log_in(client, user, password)
        with pytest.raises(CacheError, match="NOAUTH|unauthenticated"):
            client.get("key")
    assert proxy.metric("sluice_auth_failures_total") == 4
    assert log_in(client, **FROM_CLIENTS)
    client.set("key", "value")
    assert client.get_many(["key", "auth"]) == [b"value", None]

    changed = lab.directory / "changed.yaml"
    changed.write_text(proxy.file.read_text().replace("-secret", "-secret-2"))
    difference = run_sluice("diff", proxy.file, changed).stdout
    assert "password" in difference
    proxy.reload(proxy.file.read_text().replace("password:", "pasword:"), result="error")
    proxy.reload(proxy.file.read_text().replace("pasword: ", "password: ["), result="error")
    shown = [difference, proxy.log(), str(client.stats()), *(proxy.admin(path)[1] for path in ("/status", "/metrics"))]
    assert "-secret" not in "".join(shown)


def test_redis_clients_log_in_as_they_would_to_a_server(lab):
    server = lab.server("redis", "--requirepass", "word")
    auth = {"auth": {"password": "word"}}
    proxy = lab.proxy(table([server], pool=auth, listener=auth))
    script = ["GET key", "PING", "MULTI", "SUBSCRIBE news", "SELECT 1", "INFO", "HELLO 3", "AUTH wrong",
              "AUTH other word", "HELLO 3 AUTH default wrong", "AUTH a b c", "GET key", "AUTH word", "GET key",
              "AUTH wrong", "GET key", "RESET", "GET key", "AUTH default word", "SELECT 1", "BLPOP list 0.01",
              "MULTI", "GET key", "EXEC", "RESET"]

    def outcomes(client):
        return [reply.split()[0] if isinstance(reply, Error) else reply for reply in client.pipeline(*script)]

    client = proxy.connect()
    assert outcomes(client) == outcomes(server.connect())
    assert client.call("HELLO", 3, "AUTH", "default", "word")[b"proto"] == 3
    assert client.get("key") is None


def test_config_shows_no_servers_password(lab):
    proxy = lab.proxy(table([guarded_server(lab, "redis")], pool={"auth": TO_SERVERS},
                            listener={"allow_commands": ["CONFIG"]}))
    replies = str(proxy.connect().pipeline("CONFIG GET *", "CONFIG GET REQUIREPASS", "CONFIG GET req* maxmemory"))
    assert "maxmemory" in replies and "secret" not in replies


def test_binary_clients_log_in_with_sasl_plain(lab):
    server = guarded_server(lab, "memcached")
    proxy = lab.proxy(table([server], pool={"auth": TO_SERVERS}, listener={"auth": FROM_CLIENTS}))
    assert proxy.connect(BinaryClient).call("get", "key").status == 0x20
    client = proxy.connect(BinaryClient)
    assert client.call("sasl_list").value == b"PLAIN"
    for malformed in ("", "app", "\0app", "app\0client-secret"):
        assert client.call("sasl_auth", "PLAIN", malformed).status == 0x20
    assert not log_in(client, "app", "wrong")
    assert log_in(client, **FROM_CLIENTS)
    assert client.call("set", "key", "value", bytes(8)).status == 0
    assert client.call("get", "key").value == b"value"


def test_a_memcached_that_wants_no_password_is_never_sent_it(lab):
    relay = lab.relay(lab.server("memcached"))
    assert lab.proxy(table([relay], pool={"auth": TO_SERVERS})).connect().get("auth") is None
    assert b"secret" not in relay.requests


def test_nothing_reaches_a_server_or_gathers_before_a_client_has_logged_in(lab, protocol):
    relay = lab.relay(lab.server(protocol))
    proxy = lab.proxy(table([relay], listener={"auth": FROM_CLIENTS}))
    client = proxy.connect()
    before = proxy.metric("sluice_buffer_bytes")
    large = client.set_request("key", bytes(8 << 20))
    client.send(large[:-2])
    assert proxy.metric("sluice_buffer_bytes") < before + (1 << 20)
    client.send(large[-2:])
    with pytest.raises(CacheError):
        client.read_stored()
    with pytest.raises(CacheError):
        client.delete("key")
    assert relay.accepted == 0


def test_a_client_has_little_time_to_log_in_however_busy_it_keeps(lab):
    proxy = lab.proxy(table([lab.server("redis")], listener={"auth": FROM_CLIENTS}, limits={"dead_peer": "900ms"}))
    member, silent, busy = proxy.connect(), proxy.connect(), proxy.connect()
    assert log_in(member, **FROM_CLIENTS)
    with pytest.raises(OSError):
        wait_until(lambda: busy.call("RESET") != "RESET", "the client to be closed")
    assert silent.read_to_end() == b"" and member.ping()


@pytest.mark.parametrize("auth", ["none", {"user": "proxy", "password": "wrong-secret"}])
def test_a_wrong_password_is_logged_once_and_then_only_probed(lab, protocol, auth):
    relay = lab.relay(guarded_server(lab, protocol))
    proxy = lab.proxy(table([relay], pool={"auth": auth, "health": {"probe_every": "1h"}}))
    client, errors = proxy.connect(), []
    for _ in range(50):
        with pytest.raises(CacheError) as refusal:
            client.set("key", "value")
        errors.append(str(refusal.value))
    assert relay.accepted == proxy.metric("sluice_server_faults_total", cause="auth") == 3
    assert proxy.log().count("warning server") == 1
    assert "secret" not in proxy.log() + "".join(errors)


def test_rotated_password_files_take_effect_and_drop_nobody(lab):
    server = lab.server("redis", "--requirepass", "old")
    direct, file = server.connect(), lab.directory / "password"
    file.write_text("old\n")
    auth = {"auth": {"password_file": str(file)}}
    proxy = lab.proxy(table([server], pool=auth, listener=auth, workers=1))
    client = proxy.connect()
    assert client.pipeline("AUTH old", "SET key value") == direct.pipeline("AUTH old", "CONFIG SET requirepass new")

    file.write_text("")
    wait_until(lambda: proxy.metric("sluice_config_reloads_total", result="error"), "an empty file to be refused")
    file.write_text("new\r\n")
    wait_until(lambda: log_in(proxy.connect(), "default", "new"), "the new password")
    assert not log_in(proxy.connect(), "default", "old")
    assert client.get("key") == b"value"
    assert direct.call("CLIENT", "KILL", "TYPE", "normal") == 1
    assert client.get("key") == b"value"


def test_adding_auth_shuts_out_those_who_never_logged_in(lab, protocol):
    relay = lab.relay(lab.server(protocol))
    proxy = lab.proxy(table([relay], workers=1))
    idle, waiting = proxy.connect(), proxy.connect()
    idle.set("key", "value")
    relay.hold()
    waiting.send(waiting.get_request("key"))
    wait_until(lambda: relay.held, "the reply to be held")
    proxy.reload(table([relay], workers=1, listener={"auth": {"password": "word"}}))
    relay.heal()
    assert waiting.read_value() == b"value"
    assert idle.read_to_end() == waiting.read_to_end() == b""


def test_adding_auth_ends_subscriptions_and_blocked_commands(lab):
    server = lab.server("redis")
    proxy = lab.proxy(table([server]))
    subscriber, blocked = proxy.connect(), proxy.connect()
    subscriber.call("SUBSCRIBE", "news")
    blocked.send(b"BLPOP list 0\r\n")
    wait_until(lambda: server.stats()["blocked_clients"] == "1", "the client to block")
    proxy.reload(table([server], listener={"auth": {"password": "word"}}))
    subscriber.read_to_end(), blocked.read_to_end()
    wait_until(lambda: proxy.metric("sluice_client_connections") == 0, "both to be closed")


def test_a_unix_socket_takes_its_mode_and_follows_a_reload(lab):
    path, fleet = lab.directory / "socket", [lab.server("redis")]
    proxy = lab.proxy(table(fleet, listener={"listen": f"unix:{path}", "mode": "0600"}))
    assert path.stat().st_mode & 0o777 == 0o600
    proxy.reload(table(fleet, listener={"listen": f"unix:{path}"}))
    assert path.stat().st_mode & 0o777 == 0o660
