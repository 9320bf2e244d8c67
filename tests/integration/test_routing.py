"""Where keys go, in both protocols: the ring, prefixes, addresses of every kind, and split reads."""

import json
import socket

import pytest
import yaml

from harness import CacheError, Endpoint, free_port, pool_of, run_sluice, table, wait_until

KEYS = [f"{number}:key" for number in range(200)] + ["{tag}a", "b{tag}", "{}c", "d{open", "{{e}}", "é:ü", "f}{g}"]


def store_all(client, keys):
    client.send(b"".join(client.set_request(key, key) for key in keys))
    for _ in keys:
        client.read_stored()


def holders(fleet, keys, value=str.encode):
    """The address of the one server that has each key."""
    found = [(key, server.address) for server in fleet
             for key, stored in zip(keys, server.connect().get_many(keys)) if stored == value(key)]
    assert sorted(key for key, _ in found) == sorted(keys)
    return dict(found)


@pytest.mark.parametrize("placement", [{}, {"hash": "xxh3", "vnodes": 50}, {"distribution": "jump"},
                                       {"distribution": "modulo", "hash": "crc32"}], ids=str)
def test_each_key_is_stored_where_the_ring_says(lab, protocol, placement):
    fleet = lab.fleet(protocol)
    proxy = lab.proxy(table(fleet, pool=placement))
    store_all(proxy.connect(), KEYS)
    placed = holders(fleet, KEYS)
    assert placed == proxy.where(KEYS)
    assert len(set(placed.values())) == len(fleet)


@pytest.mark.parametrize("hash_name, named", [("md5", False), ("fnv1a_64", True)])
def test_a_fleet_filled_through_twemproxy_loses_no_hit(lab, protocol, hash_name, named):
    fleet = lab.fleet(protocol)
    servers = [{"address": server.address, "weight": weight, **({"name": f"shard-{weight}"} if named else {})}
               for server, weight in zip(fleet, [1, 2, 5])]
    placement = {"hash": hash_name, "hash_tag": "{}", "distribution": "ketama"}
    twemproxy = Endpoint(protocol, f"127.0.0.1:{free_port()}")
    settings = lab.directory / "twemproxy.yml"
    settings.write_text(yaml.safe_dump({"main": {
        "listen": twemproxy.address, "redis": protocol == "redis", **placement,
        "servers": [f"{each['address']}:{each['weight']} {each.get('name', '')}".strip() for each in servers]}}))
    lab.process("twemproxy", ["/usr/sbin/nutcracker", "-c", settings, "-a", "127.0.0.1", "-s", free_port()],
                [twemproxy.address])
    with twemproxy.connect() as client:
        store_all(client, KEYS)

    proxy = lab.proxy(table(fleet, pool={"servers": servers, **placement}))
    assert proxy.connect().get_many(KEYS) == [key.encode() for key in KEYS]


def test_hash_tags_are_on_by_default_only_for_redis(lab, protocol):
    fleet = lab.fleet(protocol)
    keys = [f"{number}{{user}}" for number in range(30)]
    store_all(lab.proxy(table(fleet)).connect(), keys)
    assert len(set(holders(fleet, keys).values())) == (1 if protocol == "redis" else 3)


def test_the_longest_prefix_wins_also_within_one_read(lab, protocol):
    fleet = rest, short, long = lab.fleet(protocol)
    routes = [{"prefix": "user:", "pool": "short"}, {"pool": "main"}, {"prefix": "user:vip:", "pool": "long"}]
    pools = {"short": pool_of([short]), "long": pool_of([long])}
    client = lab.proxy(table([rest], listener={"routes": routes}, pools=pools)).connect()
    expected = {"user:vip:1": long, "user:1": short, "user": rest, "user:vip": short, "user:": short, "User:1": rest}
    keys = list(expected)
    store_all(client, keys)
    assert holders(fleet, keys) == {key: server.address for key, server in expected.items()}
    assert client.get_many(keys) == [key.encode() for key in keys]


def test_a_key_with_no_route_gets_an_error(lab, protocol):
    client = lab.proxy(table(lab.fleet(protocol, 1), route={"prefix": "user:"})).connect()
    for attempt in (lambda: client.set("other", "value"), lambda: client.get_many(["user:1", "other"])):
        with pytest.raises(CacheError, match="sluice: "):
            attempt()
    assert client.get("user:1") is None


def test_the_proxys_own_keys_are_out_of_reach(lab, protocol):
    server = lab.server(protocol)
    server.connect().set("__sluice:own", "1")
    client = lab.proxy(table([server])).connect()
    for attempt in (client.get, client.delete, client.incr, client.ttl, lambda key: client.set(key, "2"),
                    lambda key: client.get_many(["plain", key])):
        with pytest.raises(CacheError, match="sluice: "):
            attempt("__sluice:own")
    assert server.connect().get("__sluice:own") == b"1"


def test_one_proxy_serves_both_protocols(lab):
    layout = table(lab.fleet("redis", 1), pools={"other": pool_of(lab.fleet("memcached", 1))})
    layout["listeners"]["other"] = {"routes": [{"pool": "other"}]}
    clients = {name: listener.connect() for name, listener in lab.proxy(layout).listeners.items()}
    for name, client in clients.items():
        client.set("key", name)
    assert [client.get("key") for client in clients.values()] == [b"app", b"other"]


@pytest.mark.parametrize("form", ["unix:{directory}/proxy.sock", "localhost:{port}", "[::1]:{port}"])
def test_listeners_and_servers_take_every_kind_of_address(lab, protocol, form):
    if "::1" in form:
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            pytest.skip("this machine has no IPv6 loopback")
    fleet = [lab.server(protocol, unix=True), lab.server(protocol)]
    layout = table(fleet, listener={"listen": form.format(directory=lab.directory, port=free_port())})
    layout["pools"]["main"]["servers"][1]["address"] = f"localhost:{fleet[1].port}"
    store_all(lab.proxy(layout).connect(), KEYS)
    assert len(set(holders(fleet, KEYS).values())) == 2


def test_a_socket_file_left_by_a_crash_is_replaced(lab):
    proxy = lab.proxy(table(lab.fleet("redis", 1), listener={"listen": f"unix:{lab.directory}/proxy.sock"}))
    assert proxy.restart().connect().ping()


@pytest.mark.parametrize("unix", [False, True])
def test_an_address_in_use_is_named_and_left_alone(lab, unix):
    server = lab.server("redis", unix=unix)
    file = lab.directory / "sluice.yaml"
    file.write_text(json.dumps(table(lab.fleet("redis", 1), listener={"listen": server.address})))
    done = run_sluice("run", file)
    assert done.returncode == 1
    assert server.address in done.stderr
    assert "redis_version" in server.stats()


@pytest.mark.sanitize
def test_a_split_read_keeps_order_duplicates_and_misses(lab, protocol):
    client = lab.proxy(table(lab.fleet(protocol))).connect()
    stored = set(KEYS[::2])
    store_all(client, stored)
    asked = KEYS + KEYS[::-3] + [f"absent:{number}" for number in range(10000)]
    assert client.get_many(asked) == [key.encode() if key in stored else None for key in asked]


def test_a_split_read_is_one_command_for_each_server(lab, protocol):
    relays = [lab.relay(server) for server in lab.fleet(protocol)]
    lab.proxy(table(relays)).connect().get_many(KEYS[:50])
    command = b"MGET\r\n" if protocol == "redis" else b"GET "
    assert [relay.requests.upper().count(command) for relay in relays] == [1, 1, 1]


@pytest.mark.threads
def test_clients_spread_over_the_workers_and_share_their_connections(lab, protocol):
    relay = lab.relay(lab.server(protocol))
    proxy = lab.proxy(table([relay], workers=4))
    clients = [proxy.connect() for _ in range(32)]
    relay.hold("replies")
    for client in clients:
        client.send(client.get_request("key"))
    wait_until(lambda: relay.held >= 4, "a request from each worker")
    relay.heal()
    assert [client.read_value() for client in clients] == [None] * 32
    assert relay.accepted <= 5  # one for each worker, and perhaps one for probes
