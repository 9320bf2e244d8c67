"""Reloading and stopping."""

import signal
import time

import pytest
import yaml
from harness import PATIENCE, History, free_port, pool_of, run_sluice, table, wait_until
from outages import GutterSetup

CACHE = {"data": "cache"}


def reloads(proxy, result="ok"):
    return proxy.metric("sluice_config_reloads_total", result=result)


def with_clients_limit(proxy, limit):
    return yaml.safe_dump({**proxy.table, "limits": {"clients": limit}})


def await_clients_limit(proxy, limit):
    wait_until(lambda: proxy.metric("sluice_client_limit") == limit, f"the table with limit {limit}")


@pytest.mark.threads
@pytest.mark.sanitize
def test_twenty_reloads_a_second_under_load_fail_drop_and_leak_nothing(lab, protocol):
    fleet, spare = lab.fleet(protocol, 2), lab.server(protocol)
    policies = [{}, {"near_cache": {"size": "1MiB"}}, {"failover": {"gutter": "spare"}}, {"coalesce": {"wait": "1ms"}}]

    def variant(number):
        name = f"extra-{number}"
        route_table = table(fleet, pool=CACHE, route=policies[number % len(policies)], limits={"clients": 100 + number},
                            pools={"spare": pool_of([spare], **CACHE), name: pool_of([spare], **CACHE)})
        route_table["listeners"][name] = {"listen": f"unix:{lab.directory}/{number}", "routes": [{"pool": name}]}
        return route_table

    proxy = lab.proxy(variant(0))
    proxy.admin("/healthz")  # the admin port opens after the listeners
    at_rest = proxy.descriptors()
    with History(proxy.connect) as history:
        history.advance()
        for number in range(1, 21):
            proxy.rewrite(variant(number))
            proxy.signal(signal.SIGHUP)
            time.sleep(0.05)
        await_clients_limit(proxy, 120)
        history.advance()
    assert history.counts["read_errors"] == history.counts["write_errors"] == reloads(proxy, "error") == 0
    assert proxy.metric("sluice_clients_dropped_total") == proxy.metric("sluice_server_faults_total") == 0

    proxy.close_clients()
    wait_until(lambda: proxy.metric("sluice_client_connections") == 0, "the clients to leave")
    wait_until(lambda: proxy.descriptors() - proxy.metric("sluice_server_connections") <= at_rest + 1, "descriptors")
    wait_until(lambda: proxy.metric("sluice_buffer_bytes") < 64 * 1024, "buffers to be freed")
    assert [path.name for path in lab.directory.iterdir() if path.is_socket()] == ["20"]


def test_a_reload_keeps_server_connections_and_what_is_under_way(lab):
    relay = lab.relay(lab.server("redis"))
    proxy = lab.proxy(table([relay], workers=1))
    waiting, blocked, subscriber, queuing = (proxy.connect() for _ in range(4))
    subscriber.call("SUBSCRIBE", "news")
    assert queuing.pipeline("MULTI", "RPUSH list item", "PUBLISH news hello") == ["OK", "QUEUED", "QUEUED"]
    blocked.send(b"BLPOP list 0\r\n")
    waiting.set("key", "value")
    wait_until(lambda: relay.server.stats()["blocked_clients"] == "1", "the client to block")
    relay.hold()
    waiting.send(waiting.get_request("key"))
    wait_until(lambda: relay.held, "the reply to be held")
    accepted = relay.accepted

    proxy.reload(table([relay], workers=1, pool={"timeout": "9s"}))
    relay.heal()
    assert waiting.read_value() == waiting.get("key") == b"value"
    assert relay.accepted == accepted
    assert queuing.call("EXEC") == [1, 1]
    assert blocked.read() == [b"list", b"item"] and subscriber.read() == [b"message", b"news", b"hello"]


def test_a_change_is_noticed_however_the_file_is_saved(lab):
    proxy = lab.proxy(table([lab.server("redis")]))
    directory = proxy.file.parent
    proxy.file.write_text(with_clients_limit(proxy, 101))
    await_clients_limit(proxy, 101)
    proxy.rewrite(with_clients_limit(proxy, 102))
    await_clients_limit(proxy, 102)

    # As the kubelet does it: the name leads through a link to a directory, and that link is swapped.
    for limit in (103, 104):
        (directory / f"..{limit}").mkdir()
        (directory / f"..{limit}" / "table").write_text(with_clients_limit(proxy, limit))
        (directory / "..next").symlink_to(f"..{limit}")
        (directory / "..next").replace(directory / "..data")
        if not proxy.file.is_symlink():
            proxy.file.unlink()
            proxy.file.symlink_to("..data/table")
        await_clients_limit(proxy, limit)


@pytest.mark.parametrize("way", ["in place", "as a new file", "through a link"])
def test_a_file_that_is_still_open_for_writing_is_left_until_it_is_closed(lab, way):
    proxy = lab.proxy(table([lab.server("redis")]))
    written, valid_half = proxy.file, proxy.file.read_text()
    if way == "through a link":
        written = lab.directory / "elsewhere.yaml"
        written.write_text(with_clients_limit(proxy, 100))
        proxy.file.with_suffix(".link").symlink_to(written)
        proxy.file.with_suffix(".link").replace(proxy.file)
        await_clients_limit(proxy, 100)
    before = reloads(proxy)
    if way == "as a new file":
        written.unlink()
    with written.open("w") as writer:
        print(valid_half, file=writer, flush=True)
        wait_until(lambda: "is still open for writing" in proxy.log(), "the pause to be seen")
        assert reloads(proxy) == before
        print("limits: {clients: 101}", file=writer)
    await_clients_limit(proxy, 101)


def test_a_writer_that_never_closes_holds_up_neither_a_rename_nor_a_signal(lab):
    proxy = lab.proxy(table([lab.server("redis")]))
    with proxy.file.open("a") as writer:
        print("limits: {clients: 101}", file=writer, flush=True)
        proxy.signal(signal.SIGHUP)
        await_clients_limit(proxy, 101)
        proxy.rewrite(with_clients_limit(proxy, 102))
        print("# to the file that was replaced", file=writer, flush=True)
        await_clients_limit(proxy, 102)


def test_a_table_that_lacked_only_a_password_file_applies_when_that_arrives(lab):
    fleet, file = [lab.server("redis")], lab.directory / "password"
    proxy = lab.proxy(table(fleet))
    proxy.reload(table(fleet, listener={"auth": {"password_file": str(file)}}, limits={"clients": 101}), result="error")
    file.write_text("word")
    await_clients_limit(proxy, 101)


def test_a_file_that_is_replaced_without_pause_is_still_reloaded(lab):
    proxy = lab.proxy(table([lab.server("redis")]))
    text, deadline = with_clients_limit(proxy, 101), time.monotonic() + PATIENCE
    while "reloaded" not in proxy.log():
        assert time.monotonic() < deadline
        proxy.rewrite(text)
        time.sleep(0.005)


def test_a_bad_table_leaves_the_old_one_serving(lab):
    server = lab.server("redis")
    proxy = lab.proxy(table([server]))
    client, good = proxy.connect(), proxy.file.read_text()
    client.set("key", "value")
    port_in_use = good.replace(proxy.address, lab.server("redis").address)
    for text, complaint in [("", "is empty"), (good[:good.index("listeners:")], "listeners"),
                            ("pools: [", "sluice.yaml:"), (good.replace("timeout", "timout"), "timout"),
                            (port_in_use, "cannot listen"), (None, "No such file")]:
        failed, seen = reloads(proxy, "error"), len(proxy.log())
        proxy.file.unlink() if text is None else proxy.rewrite(text)
        wait_until(lambda failed=failed: reloads(proxy, "error") > failed, "the refusal")
        assert "the running table stays" in proxy.log()[seen:] and complaint in proxy.log()[seen:]
        assert client.get("key") == proxy.connect().get("key") == b"value"
        assert proxy.metric("sluice_config_last_reload_successful") == 0 and proxy.admin("/readyz")[0] == 200
    proxy.rewrite(good)
    wait_until(lambda: proxy.metric("sluice_config_last_reload_successful") == 1, "the mended table")


def test_a_journal_that_a_restart_would_lose_is_warned_of(lab):
    fleet, warning = [lab.server("memcached")], "routes[0].failover: with no `state_dir`"
    proxy = lab.proxy(table(fleet))
    assert "state_dir" not in proxy.log()
    proxy.reload(table(fleet, route={"failover": {}}))
    assert warning in proxy.log()
    assert warning in lab.proxy(table(fleet, route={"failover": {}})).log()
    checked = run_sluice("check", proxy.file)
    assert checked.returncode == 0 and warning in checked.stderr


def test_what_needs_a_restart_says_so_and_the_rest_applies(lab):
    proxy = lab.proxy(table([lab.server("redis")]))
    proxy.reload(yaml.safe_dump({**proxy.table, "workers": 1, "state_dir": "state", "limits": {"clients": 101},
                                 "admin": {"listen": f"127.0.0.1:{free_port()}"}}))
    for key in ("workers", "state_dir", "admin.listen"):
        assert f"the change to {key} takes effect only after a restart" in proxy.log()
    assert (proxy.metric("sluice_workers"), proxy.metric("sluice_client_limit")) == (2, 101)

    proxy.reload(yaml.safe_dump(proxy.table).replace(proxy.address, f"localhost:{proxy.port}"), result="error")
    assert "takes a restart" in proxy.log()


def test_only_a_cache_gives_up_its_keys_in_a_reload(lab):
    first, second = lab.fleet("redis", 2)
    proxy = lab.proxy(table([first]))
    client = proxy.connect()
    client.set("key", "value")
    rerouted = {"route": {"pool": "other"}, "pools": {"other": pool_of([second])}}
    for moved in (table([first, second]), table([first], **rerouted)):
        proxy.reload(moved, result="error")
        assert client.get("key") == b"value"
    proxy.reload(table([first], pool=CACHE, **rerouted))
    wait_until(lambda: client.get("key") is None, "the other pool")


def test_clients_stay_with_a_listener_that_moves_or_is_renamed_and_leave_with_one_that_goes(lab, protocol):
    route_table = table([lab.server(protocol)])
    proxy = lab.proxy(route_table)
    client, first_door = proxy.connect(), proxy.listeners["app"]
    client.set("key", "value")

    def reload_with(name, address):
        proxy.reload({**route_table, "listeners": {name: {"listen": address, "routes": [{"pool": "main"}]}}})
        assert proxy.listeners[name].connect().get("key") == b"value"

    moved = f"127.0.0.1:{free_port()}"
    reload_with("app", moved)
    with pytest.raises(ConnectionRefusedError):
        first_door.connect()
    reload_with("renamed", moved)
    assert client.get("key") == b"value"
    wait_until(lambda: proxy.metric("sluice_client_connections", listener="renamed") == 3, "the clients to be counted")
    reload_with("other", f"127.0.0.1:{free_port()}")
    assert client.read_to_end() == b""


def stopping(lab, grace):
    """A proxy that has had SIGTERM, and a client from before it."""
    proxy = lab.proxy(table([lab.server("redis")], shutdown={"grace": grace}))
    client = proxy.connect()
    client.set("key", "value")
    assert proxy.admin("/readyz")[0] == 200
    proxy.signal(signal.SIGTERM)
    wait_until(lambda: "stopping" in proxy.log(), "the signal to arrive")
    return proxy, client


def test_after_sigterm_old_and_new_clients_are_served_until_they_have_left(lab):
    proxy, client = stopping(lab, "1h")
    assert (proxy.admin("/readyz")[0], proxy.admin("/healthz")[0]) == (503, 200)
    assert client.get("key") == proxy.connect().get("key") == b"value"
    proxy.close_clients()
    # An application that connects for each request is often not connected at all.
    for _ in range(3):
        time.sleep(0.1)
        with proxy.connect() as brief:
            assert brief.get("key") == b"value"
    assert proxy.child.wait(PATIENCE) == 0


@pytest.mark.parametrize("grace, second_signal", [("100ms", None), ("1h", signal.SIGTERM), ("1h", signal.SIGINT)])
def test_the_grace_or_a_second_signal_ends_it_with_clients_still_there(lab, grace, second_signal):
    proxy, client = stopping(lab, grace)
    if second_signal:
        proxy.signal(second_signal)
    assert proxy.child.wait(PATIENCE) == 0
    assert client.read_to_end() == b""


def test_readiness_does_not_depend_on_the_servers(lab):
    server = lab.server("redis")
    server.kill()
    proxy = lab.proxy(table([server], pool={"health": {"failures": 1}}))
    proxy.connect().call("GET", "key")
    assert proxy.metric("sluice_server_up") == 0 and proxy.admin("/readyz")[0] == 200


def test_a_stopping_proxy_replays_its_journal_if_the_server_is_back(lab, protocol):
    rig = GutterSetup(lab, protocol, shutdown={"grace": "1h"}, pool={"health": {"failures": 1, "probe_every": "1s"}})
    rig.fill([rig.key])
    rig.go_down()
    rig.fill([rig.key], "new")
    rig.proxy.close_clients()
    time.sleep(1.1)  # so that the clients count as gone
    rig.relay.heal()
    rig.proxy.signal(signal.SIGTERM)
    assert rig.proxy.child.wait(PATIENCE) == 0
    assert rig.server.connect().get(rig.key) is None


def test_a_server_that_stays_down_does_not_hold_a_stopping_proxy_for_its_grace(lab):
    rig = GutterSetup(lab, "redis", shutdown={"grace": "1h"})
    rig.go_down()
    rig.fill([rig.key])
    rig.proxy.stop()
    assert "keys that a server has yet to forget" in rig.proxy.log()
