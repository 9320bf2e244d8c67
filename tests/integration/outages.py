"""What the tests of failures share."""

from harness import CacheError, pool_of, table, wait_until

QUICK_HEALTH = {"failures": 2, "probe_every": "20ms"}
# For tests that wait for a time-out.
IMPATIENT = {"timeout": "400ms", "health": {**QUICK_HEALTH, "failures": 1}}


def outcome(request, *arguments):
    """What the request returns, or its CacheError."""
    try:
        return request(*arguments)
    except CacheError as error:
        return error


def servers_down(proxy):
    return sum(name == "sluice_server_up" and value == 0 for name, _, value in proxy.metrics())


def wait_for_down(proxy, key, count=1):
    """Reads the key until `count` servers are marked down."""
    with proxy.connect() as client:
        wait_until(lambda: (outcome(client.get, key), servers_down(proxy))[1] >= count, f"{count} down")


def wait_for_recovery(proxy):
    wait_until(lambda: servers_down(proxy) == 0, "every server to be up")


class GutterSetup:
    """A pool of two servers, the first behind `relay`, with a gutter. `keys` belong to the first."""

    def __init__(self, lab, protocol, failover=(), pool=(), proxy_options=(), **top_level):
        self.server, self.healthy, self.gutter = lab.fleet(protocol)
        self.relay = lab.relay(self.server)
        common = {"data": "cache", "health": QUICK_HEALTH}
        self.table = table([self.relay, self.healthy], pool={**common, **dict(pool)},
                           pools={"spare": pool_of([self.gutter], **common)},
                           route={"failover": {"gutter": "spare", "ttl": "100s", **dict(failover)}}, **top_level)
        self.proxy = lab.proxy(self.table, **dict(proxy_options))
        self.keys = self.proxy.keys_on(self.relay, 20)
        self.key = self.keys[0]
        self.client = self.proxy.connect()

    def fill(self, keys, value="old"):
        for key in keys:
            self.client.set(key, value)

    def go_down(self):
        self.relay.cut()
        wait_for_down(self.proxy, self.keys[-1])

    def come_back(self):
        """Waits until the server itself answers for its keys again."""
        self.server.connect().set(self.keys[-1], "back")
        self.relay.heal()
        wait_until(lambda: outcome(self.client.get, self.keys[-1]) == b"back", "the server to serve again")

    def restart_proxy(self):
        self.client = self.proxy.restart().connect()
