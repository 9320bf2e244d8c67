"""The same random requests go to three servers behind the proxy and to one server; the bytes must agree.

$SLUICE_SEEDS runs more seeds than the first.
"""

import os
import random
import re
import time
from functools import partial

import pytest

import random_requests
from harness import BinaryClient, resp, table

pytestmark = [pytest.mark.sanitize, pytest.mark.parametrize("seed", range(int(os.environ.get("SLUICE_SEEDS", 1))))]


def send_in_pieces(client, data, chance):
    cuts = sorted(chance.randrange(len(data)) for _ in range(chance.randrange(12)))
    if cuts:
        cuts = sorted(cuts + [cuts[0] + 1, cuts[0] + 2])
    for start, end in zip([0, *cuts], [*cuts, len(data)]):
        client.send(data[start:end])
        time.sleep(0.0002)  # makes it likely that the proxy reads each piece by itself


def compare(clients, seed, next_request, last_request, is_last_reply, mask=bytes):
    def replies(client):
        received = []
        while not is_last_reply(reply := client.read_raw()):
            received.append(mask(reply))
        return received

    through, direct = clients
    chance = random.Random(seed)
    for _ in range(120):
        batch = [next_request(chance) for _ in range(chance.choice([1, 5, 50]))]
        data = b"".join(batch) + last_request
        send_in_pieces(through, data, chance)
        direct.send(data)
        assert replies(through) == replies(direct), repr([request[:120] for request in batch])


@pytest.fixture(params=["plain", "guarded"])
def connect_both(lab, request):
    """A route with a policy takes other paths, key by key, and must look no different while all is well."""
    def connect(protocol, client_type=None, **listener):
        route = {"failover": {}} if request.param == "guarded" else {}
        proxy = lab.proxy(table(lab.fleet(protocol), pool={"data": "cache"}, route=route, listener=listener))
        return [each.connect(client_type) for each in (proxy, lab.server(protocol))]
    return connect


@pytest.mark.parametrize("version, transactions", [(2, "atomic"), (3, "per_shard")])
def test_redis(connect_both, version, transactions, seed):
    clients = connect_both("redis", transactions=transactions)
    for client in clients:
        client.call("HELLO", version)
    next_request = partial(random_requests.redis_request, transactions_span_servers=transactions == "per_shard")
    compare(clients, f"{version}:{seed}", next_request, resp("ECHO", "the end"), b"$7\r\nthe end\r\n".__eq__)


def mask_text(reply):
    """Each server counts its own CAS tokens, and reads its own clock."""
    reply = re.sub(rb"(?m)^(VALUE \S+ \d+ \d+) \d+\r$", rb"\1 token\r", reply)
    line, newline, rest = reply.partition(b"\r\n")
    return re.sub(rb" ([ctl])\d+", rb" \1", line) + newline + rest


@pytest.mark.parametrize("next_request", [random_requests.text_request, random_requests.meta_request])
def test_memcached_text(connect_both, next_request, seed):
    compare(connect_both("memcached"), seed, next_request, b"mn\r\n", b"MN\r\n".__eq__, mask_text)


def test_memcached_binary(connect_both, seed):
    def mask_token(reply):
        return reply[:16] + (b"token" if any(reply[16:24]) else b"none") + reply[24:]

    compare(connect_both("memcached", BinaryClient), seed, random_requests.binary_request,
            BinaryClient.request("noop"), lambda reply: reply[1] == BinaryClient.OPCODES["noop"], mask_token)
