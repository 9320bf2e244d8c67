"""Real client libraries and tools do their ordinary work over three shards, with their default settings."""

import importlib.util
import random
import subprocess
import urllib.request
from pathlib import Path

import pylibmc
import pymemcache
import pytest
import redis

from harness import PATIENCE, free_port, resp, table, wait_until

HERE = Path(__file__).parent
VALUES = {f"{number}:key": f"value {number}".encode() for number in range(30)}


@pytest.fixture
def serve(lab):
    def start(protocol):
        settings = {"allow_flush": True, **({"transactions": "per_shard"} if protocol == "redis" else {})}
        return lab.proxy(table(lab.fleet(protocol), listener=settings))
    return start


def run(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, timeout=3 * PATIENCE, **options)
    output = (done.stdout + done.stderr).decode(errors="replace")
    assert done.returncode == 0, output
    return output


def test_redis_py(serve):
    with redis.Redis("127.0.0.1", serve("redis").port, db=1, client_name="tester", socket_timeout=PATIENCE) as client:
        assert client.mset(VALUES) and client.mget(VALUES) == list(VALUES.values())
        assert sorted(client.scan_iter()) == sorted(key.encode() for key in VALUES)
        for transaction in (True, False):
            pipeline = client.pipeline(transaction)
            for key in VALUES:
                pipeline.expire(key, 100).get(key)
            assert pipeline.execute()[1::2] == list(VALUES.values())
        assert client.transaction(lambda pipeline: (pipeline.multi(), pipeline.incr("count")), "count") == [1]
        for key in range(5):
            with client.lock(f"lock:{key}", timeout=100) as lock:
                assert lock.extend(10) and not client.lock(f"lock:{key}").acquire(blocking=False)
        with client.pubsub() as listener:
            listener.subscribe("channel")
            assert listener.get_message(timeout=PATIENCE)["type"] == "subscribe"
            assert client.publish("channel", "text") == 1
            assert listener.get_message(timeout=PATIENCE)["data"] == b"text"
        assert client.client_getname() == "tester" and client.info()["role"] == "master"


@pytest.mark.parametrize("backend", ["redis", "PyMemcacheCache", "PyLibMCCache"])
def test_django(serve, backend):
    from django.conf import settings
    from django.utils.module_loading import import_string
    if not settings.configured:
        settings.configure()
    if backend == "redis":
        # Django has had a Redis cache of its own since 4.0.
        own = "django.core.cache.backends.redis"
        path = f"{own}.RedisCache" if importlib.util.find_spec(own) else "django_redis.cache.RedisCache"
        cache = import_string(path)(f"redis://{serve('redis').address}/0", {})
    else:
        cache = import_string(f"django.core.cache.backends.memcached.{backend}")(serve("memcached").address, {})
    assert not cache.set_many(VALUES, 100)
    assert cache.get_many([*VALUES, "absent"]) == VALUES
    assert cache.add("count", 1) and not cache.add("count", 5) and cache.incr("count") == 2
    assert cache.touch("count", 100) and cache.get_or_set("object", {"a": [1]}) == cache.get("object")
    cache.set("object", "expired at once", 0)
    cache.delete_many(list(VALUES)[1:])
    assert list(cache.get_many([*VALUES, "object"])) == ["0:key"]
    cache.clear()
    assert cache.get_many(["0:key", "count"]) == {}


def test_pymemcache(serve):
    client = pymemcache.Client(("127.0.0.1", serve("memcached").port), timeout=PATIENCE)
    assert client.set_many(VALUES) == [] and client.get_many(VALUES) == VALUES
    _, token = client.gets("0:key")
    assert client.cas("0:key", "1", token) and not client.cas("0:key", "2", token)
    assert client.incr("0:key", 4) == 5 and client.append("0:key", "0") and client.get("0:key") == b"50"
    client.set("1:key", "gone", expire=-1)
    client.delete_many(list(VALUES)[3:])
    assert client.get_many(VALUES).keys() == {"0:key", "2:key"}
    assert client.version() and b"uptime" in client.stats()
    assert client.flush_all() and client.get_many(VALUES) == {}
    client.quit()


@pytest.mark.parametrize("binary", [False, True])
def test_pylibmc(serve, binary):
    client = pylibmc.Client([serve("memcached").address], binary=binary, behaviors={"cas": True})
    assert client.set_multi(VALUES) == [] and client.get_multi([*VALUES, "absent"]) == VALUES
    _, token = client.gets("0:key")
    assert client.cas("0:key", 1, token) and not client.cas("0:key", 2, token)
    assert client.incr("0:key", 4) == 5 and client.touch("0:key", 100) and not client.add("0:key", 1)
    assert client.delete_multi(list(VALUES)[1:]) and client.get_multi(list(VALUES)) == {"0:key": 5}
    assert len(client.get_stats()) == 1
    assert client.flush_all() and client.get("0:key") is None


@pytest.mark.parametrize("protocol, command", [
    ("redis", "node node/ioredis.js"), ("redis", "node node/node_redis.js"), ("redis", "node node/bullmq.js"),
    ("redis", "php programs/clients.php phpredis"), ("redis", "php programs/clients.php redis_sessions"),
    ("memcached", "php programs/clients.php memcached_text"),
    ("memcached", "php programs/clients.php memcached_binary"),
    ("memcached", "php programs/clients.php memcached_sessions"),
    ("redis", "ruby programs/clients.rb redis_rb"), ("memcached", "ruby programs/clients.rb dalli"),
    ("memcached", "java -XX:TieredStopAtLevel=1 -cp /usr/share/java/spymemcached.jar programs/Spymemcached.java"),
], ids=lambda value: value.split()[-1].split("/")[-1])
def test_program(serve, protocol, command):
    assert "all passed" in run(*command.split(), serve(protocol).port, cwd=HERE)


def test_redis_cli(serve):
    cli = ["redis-cli", "-h", "127.0.0.1", "-p", serve("redis").port]
    requests = b"".join(resp("SET", key, random.Random(key).randbytes(50)) for key in VALUES)
    assert "errors: 0, replies: 30" in run(*cli, "--pipe", input=requests)
    assert sorted(run(*cli, "--scan").split()) == sorted(VALUES)
    assert "Sampled 30 keys" in run(*cli, "--bigkeys")
    assert run(*cli, "-3", "-n", 2, input=b"hset hash a b\nhgetall hash\n").split() == ["1", "a", "b"]


def test_redis_benchmark(serve):
    output = run("redis-benchmark", "-h", "127.0.0.1", "-p", serve("redis").port, "-n", 100, "-c", 5, "-P", 4,
                 "-r", 100, "--csv")
    assert '"PING_INLINE"' in output and '"MSET' in output
    assert "WARN" not in output and "rror" not in output


def test_redis_exporter(lab, serve):
    proxy, address = serve("redis"), f"127.0.0.1:{free_port()}"
    exporter = lab.process("exporter", ["prometheus-redis-exporter", "-redis.addr", f"redis://{proxy.address}",
                                        "-web.listen-address", address], [address])
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    page = wait_until(lambda: direct.open(f"http://{address}/metrics", timeout=PATIENCE).read().decode())
    for sample in ("redis_up 1", "redis_connected_clients ", "redis_memory_used_bytes ", "redis_instance_info{",
                   "redis_commands_processed_total ", "redis_keyspace_hits_total ", "redis_uptime_in_seconds "):
        assert f"\n{sample}" in page
    assert "level=error" not in exporter.log()
