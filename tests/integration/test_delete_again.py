"""delete_again: a late fill does not survive."""

from fleets import cache_table, effect
from harness import wait_until


def test_a_late_fill_goes_from_the_server_and_the_near_cache(lab, protocol):
    route = {"delete_again": "500ms", "near_cache": {"max_staleness": "100s"}}
    proxy = lab.proxy(cache_table([lab.server(protocol)], route))
    client = proxy.connect()
    client.send(b"DEL key\r\n" if protocol == "redis" else b"delete key\r\n")
    client.send(client.set_request("key", "lagging"))
    client.read()
    client.read_stored()
    wait_until(lambda: client.get("key") is None, "the repeat")
    assert effect(proxy, "delete_again", "repeated") == 1


def test_a_delete_in_a_transaction_is_repeated_before_the_proxy_stops(lab):
    server = lab.server("redis")
    proxy = lab.proxy({**cache_table([server], {"delete_again": "300ms"}), "shutdown": {"grace": "15s"}})
    proxy.connect().pipeline(["MULTI"], ["DEL", "key"], ["SET", "kept", 1], ["EXEC"], ["SET", "key", "lagging"])
    proxy.stop()
    assert server.connect().get_many(["key", "kept"]) == [None, b"1"]
