"""A journaled key that its server will not delete must not keep that server down."""

import pytest

from harness import table, wait_until

pytestmark = pytest.mark.sanitize


def proxy_in_outage(lab, relay):
    pool = {"data": "cache", "health": {"failures": 1, "probe_every": "50ms"}}
    proxy = lab.proxy(table([relay], pool=pool, route={"failover": {}}))
    relay.cut()
    assert proxy.connect().get("key") is None
    return proxy


def test_a_write_to_a_database_that_the_server_lacks_is_forgotten(lab):
    relay = lab.relay(lab.server("redis"))
    proxy = proxy_in_outage(lab, relay)
    assert proxy.connect().pipeline("SELECT 99", "SET key value") == ["OK", "OK"]
    relay.heal()
    wait_until(lambda: proxy.metric("sluice_server_up") == 1, "the server's return")
    assert "refuses to delete" not in proxy.log()


def test_only_the_refused_key_stays_away_from_its_server(lab):
    server = lab.server("redis")
    direct, relay = server.connect(), lab.relay(server)
    direct.pipeline("MSET locked old open:written old open:kept old", "ACL SETUSER default resetkeys ~open:*")
    proxy = proxy_in_outage(lab, relay)
    client = proxy.connect()
    assert client.pipeline("SET locked new", "SET open:written new") == ["OK", "OK"]
    relay.heal()
    wait_until(lambda: client.get("open:kept") == b"old", "the server's return")
    assert client.get_many(["locked", "open:written"]) == [None, None]
    direct.call("ACL", "SETUSER", "default", "allkeys")
    wait_until(lambda: direct.get("locked") is None, "the last deletion")
