"""rate_limit: one allowance for the whole proxy."""

from fleets import cache_table, effect
from harness import CacheError, Error, wait_until
from outages import outcome

NEXT_TO_NEVER = 0.001


def test_workers_share_one_burst_and_a_reload_does_not_renew_it(lab, protocol):
    route_table = cache_table([lab.server(protocol)], {"rate_limit": {"per_second": NEXT_TO_NEVER, "burst": 10}})
    proxy = lab.proxy(route_table)
    clients = [proxy.connect() for _ in range(4)]
    replies = [outcome(client.get, "key") for client in clients * 5]
    assert replies[:10] == [None] * 10
    assert all("rate_limit" in str(reply) for reply in replies[10:])
    assert effect(proxy, "rate_limit", "refused") == 10
    proxy.reload({**route_table, "limits": {"clients": 100}})
    assert isinstance(outcome(clients[0].get, "key"), CacheError)
    proxy.reload(cache_table([lab.server(protocol)], {"rate_limit": {"per_second": 50, "burst": 1}}))
    for _ in range(3):
        wait_until(lambda: outcome(clients[0].get, "key") is None, "a new token")


def test_a_transaction_pays_once_for_each_key_and_is_refused_before_it_runs(lab):
    server = lab.server("redis")
    client = lab.proxy(cache_table([server], {"rate_limit": {"per_second": NEXT_TO_NEVER, "burst": 4}})).connect()
    replies = [client.pipeline(["MULTI"], ["INCR", "a"], ["INCR", "b"], ["EXEC"])[-1] for _ in range(3)]
    assert replies[:2] == [[1, 1], [2, 2]]
    assert isinstance(replies[2], Error)
    assert server.connect().get("a") == b"2"
