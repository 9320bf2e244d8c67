"""Commands that name very many keys, or whose reply is merged from large ones."""

from harness import Error, resp, table


def test_a_long_command_keeps_its_place_and_finishes_during_an_outage(lab):
    server, gutter = lab.server("redis"), lab.server("redis")
    spare = table([gutter], pool={"data": "cache"})["pools"]["main"]
    proxy = lab.proxy(table([server], pool={"data": "cache", "health": {"failures": 1}}, pools={"spare": spare},
                            route={"failover": {"gutter": "spare", "ttl": "10m"}}))
    server.kill()
    client = proxy.connect()
    assert client.get("key") is None
    count = 60000
    client.send(resp("SET", "key", "old") + resp("MGET", *["key"] * count) + resp("SET", "key", "new"))
    assert [client.read() for _ in range(3)] == ["OK", [b"old"] * count, "OK"]


def test_replies_that_fit_one_by_one_are_not_merged_past_the_memory_limit(lab):
    fleet = lab.fleet("redis")
    proxy = lab.proxy(table(fleet, listener={"transactions": "per_shard"}, limits={"memory": "64MiB"}))
    keys = [proxy.key_on(server) for server in fleet]
    for server, key in zip(fleet, keys):
        direct = server.connect()
        direct.call("MSET", *(word for number in range(50) for word in (f"{number}" + "k" * 100_000, 1)))
        direct.set(key, b"v" * 5_000_000)
    client = proxy.connect()
    for reply in client.call("KEYS", "*"), client.pipeline("MULTI", *(f"GET {key}" for key in keys), "EXEC")[-1]:
        assert isinstance(reply, Error) and "limits.memory" in reply
    assert sorted(client.call("KEYS", "key:*")) == sorted(key.encode() for key in keys)


def test_a_transaction_is_measured_by_its_commands_not_by_the_buffers_they_came_in(lab):
    client = lab.proxy(table([lab.server("redis")], limits={"request_size": "1MiB"})).connect()
    assert client.pipeline("MULTI", *["SET key " + "v" * 40_000] * 10, "EXEC")[-1] == ["OK"] * 10
