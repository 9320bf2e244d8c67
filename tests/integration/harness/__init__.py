"""Real servers, the proxy, clients and faults for the integration tests, all on loopback.

    def test_a_value_comes_back(lab, protocol):
        fleet = lab.fleet(protocol, 3)
        proxy = lab.proxy(table(fleet, route={"near_cache": {}}, pool={"data": "cache"}))
        client = proxy.connect()
        client.set("key", "value")
        assert client.get("key") == b"value"

$SLUICE names the binary (default build/sluice); $SLUICE_REDIS_SERVER and $SLUICE_MEMCACHED name the servers.
"""

from .clients import BinaryClient, CacheError, Closed, Connection, Error, MemcachedClient, RedisClient, resp
from .history import History
from .lab import Lab
from .process import Process, free_port
from .proxy import ROOT, SLUICE, Proxy, pool_of, run_sluice, table
from .relay import Relay
from .servers import Endpoint, Server
from .waiting import PATIENCE, wait_until

__all__ = [
    "BinaryClient", "CacheError", "Closed", "Connection", "Endpoint", "Error", "History", "Lab", "MemcachedClient",
    "PATIENCE", "Process", "Proxy", "ROOT", "RedisClient", "Relay", "SLUICE", "Server", "free_port", "pool_of",
    "resp", "run_sluice", "table", "wait_until",
]
