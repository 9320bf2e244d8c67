"""One protocol's servers, and the pools, routes and listeners in front of them."""

import random

from harness import PATIENCE, pool_of

POOLS = ("main", "store", "gutter", "zone-a", "zone-b")
# What a reload may take away and bring back. The Unix socket's routes never have these.
OPTIONAL = {"near_cache", "coalesce", "hot_keys", "shadow", "ttl", "delete_again"}
SERVE_STALE_SECONDS = 1


def routes(protocol, origin_url):
    """Every policy, by prefix. Some may not share a route, and the near cache would hide the work of others."""
    main, store, gutter, zone_a, zone_b = (f"{protocol}-{name}" for name in POOLS)
    on_main = {"pool": main, "failover": {"gutter": gutter, "ttl": "5s"}}
    # Small, so that it is full before the warm-up ends.
    near = {"near_cache": {"max_staleness": "10s", "size": "64KiB"}}
    coalesce = {"coalesce": {"wait": "20ms", "scope": "fleet", "drop_stale_fills": True, "early_refresh": True}}
    return {
        "plain:": {"pool": store},
        "all:": {**on_main, **near, **coalesce, "hot_keys": {"pin": ["all:busy:*"]}, "shadow": {"pool": zone_b},
                 "ttl": {"max": "4s", "jitter": "20%"}, "delete_again": "100ms"},
        "hot:": {**on_main, "hot_keys": {"pin": ["hot:busy:*"], "ttl": "30s"}},
        "stale:": {**on_main, "coalesce": {"wait": "50ms", "serve_stale": f"{SERVE_STALE_SECONDS}s"}},
        "origin:": {**on_main, **near, "origin": {"url": origin_url, "ttl": "3s", "negative_ttl": "1s",
                                                  "timeout": f"{PATIENCE // 2}s", "concurrency": 1000}},
        "warm:": {"pool": main, "warm_up": {"from": zone_a}, **near},
        "zones:": {"pool": zone_a, "replicas": {"pools": [zone_b]}, **coalesce},
        "limited:": {**on_main, "rate_limit": {"per_second": 1, "burst": 5}},
    }


class Fleet:
    def __init__(self, lab, protocol, origin_url, identity):
        self.protocol = protocol
        self.main, self.store = lab.fleet(protocol, 3), lab.fleet(protocol, 2)
        self.newcomer, self.gutter, self.zone_a, self.zone_b = lab.fleet(protocol, 4)
        self.routes = routes(protocol, origin_url)
        self._transports = {"tcp": {}, "tls": {"tls": identity}, "unix": {"listen": f"unix:{lab.directory / protocol}"}}

    def owner_and_replica(self):
        return [random.choice(self.main), random.choice([self.zone_a, self.zone_b])]

    def any_two(self):
        """For a pause alone: the store must lose nothing."""
        return random.sample([*self.main, *self.store, self.gutter, self.zone_a, self.zone_b], 2)

    def pools(self, grown, window, timeout):
        common = {"health": {"failures": 2, "probe_every": "50ms"}, "timeout": timeout}
        pools = [pool_of(self.main + [self.newcomer] * grown, data="cache", resize_window=window, **common),
                 pool_of(self.store, **common),
                 *(pool_of([server], data="cache", **common) for server in (self.gutter, self.zone_a, self.zone_b))]
        return {f"{self.protocol}-{name}": pool for name, pool in zip(POOLS, pools, strict=True)}

    def listeners(self, without, idle_prefix):
        """`without` has policies to leave out, and `idle_prefix` gets a route that no key takes."""
        def routes_without(policies):
            return [{"prefix": prefix, **{key: value for key, value in route.items() if key not in policies}}
                    for prefix, route in {**self.routes, idle_prefix: self.routes["all:"]}.items()]

        return {f"{self.protocol}-{name}":
                {**settings, "routes": routes_without(OPTIONAL if name == "unix" else without)}
                for name, settings in self._transports.items()}
