"""What the tests of the fleet policies share."""

from harness import pool_of, table
from outages import QUICK_HEALTH

CACHE = {"data": "cache", "health": QUICK_HEALTH}
KEYS = [f"key:{number}" for number in range(120)]


def cache_table(servers, route=(), pool=(), listener=(), limits=None, **other_pools):
    """A table whose pools are all caches. Each further keyword names a pool and gives its servers."""
    pools = {name: pool_of(members, **CACHE) for name, members in other_pools.items()}
    return table(servers, pool={**CACHE, **dict(pool)}, route=route, listener=listener, pools=pools,
                 **({"limits": limits} if limits else {}))


def effect(proxy, policy, name):
    return proxy.metric("sluice_policy_effects_total", policy=policy, effect=name)


def store_all(client, keys, value="old"):
    client.send(b"".join(client.set_request(key, value) for key in keys))
    for _ in keys:
        client.read_stored()


def token_of(client, key):
    """A Memcached key's compare-and-swap token."""
    return int(client.call(f"gets {key}").split(b"\r\n")[0].split()[4])


def swap(client, key, token):
    return client.call(f"cas {key} 0 0 7 {token}", b"swapped") == b"STORED\r\n"


def listed_keys(client):
    """What KEYS gives, sorted, having checked that SCAN agrees."""
    cursor, scanned = client.call("SCAN", 0)
    while cursor != b"0":
        cursor, page = client.call("SCAN", cursor)
        scanned += page
    keys = client.call("KEYS", "*")
    assert set(scanned) == set(keys)
    return sorted(key.decode() for key in keys)
