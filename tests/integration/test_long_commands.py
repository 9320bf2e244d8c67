"""Commands with very many keys, on a route where each key passes through a policy by itself."""

from harness import resp, table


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
