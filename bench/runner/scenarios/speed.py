"""The cost of routes with no policy."""

from collections.abc import Sequence
from dataclasses import replace

from ..comparison import Comparison, Measure, Side, cpu_advantage, extra_cpu, throughput_advantage
from ..load import Workload
from ..scenario import Row, Scenario
from ..stacks import Setup

SINGLE = Workload(connections=1)
MANY = Workload(connections=64)
PIPELINED = Workload(pipeline=32)
WIDE = Workload(width=50)
LARGE = Workload(value_size=64 * 1024, keys=1000)
# Where the kernel's share of the cost is largest, and where the proxy's is.
BOTH_EXTREMES = {"64 connections": MANY, "pipelines of 32": PIPELINED}


def against_twemproxy(
    workload: Workload, setup: Setup = Setup(), measures: Sequence[Measure] = (), others: Sequence[Side] = ()
) -> Comparison:
    sluice = Side("Sluice", setup, measures or [cpu_advantage()])
    return Comparison(workload, [Side("twemproxy", replace(setup, proxy="twemproxy")), sluice, *others])


def _headline(name: str, workload: Workload, *measures: Measure) -> Row:
    floor = Side("bare forwarder", Setup("forwarder"), [replace(measure, at_least=None) for measure in measures])
    return Row(name, against_twemproxy(workload, measures=measures, others=[floor]))


HEADLINE_ROWS = [
    _headline("1 connection", SINGLE, cpu_advantage(1.1)),
    _headline("64 connections", MANY, cpu_advantage(1.3)),
    _headline("16 connections, pipelines of 32", PIPELINED, cpu_advantage(4.5), throughput_advantage(2)),
    _headline("16 connections, reads of 50 keys", WIDE, cpu_advantage(2)),
    _headline("16 connections, 64 KiB values", LARGE, cpu_advantage(1.2)),
]
_WORKERS = [Side("one worker"), Side("two workers", Setup(workers=2), [extra_cpu(10)])]
CORE = Scenario(
    "core",
    "Against twemproxy",
    [
        *HEADLINE_ROWS,
        Row("md5, pipelines of 32", against_twemproxy(PIPELINED, Setup(key_hash="md5"))),
        Row("md5, reads of 50 keys", against_twemproxy(WIDE, Setup(key_hash="md5"))),
        *(Row(f"workers, {name}", Comparison(workload, _WORKERS)) for name, workload in BOTH_EXTREMES.items()),
    ],
    runs=5,
)

_UNIX = Side("Unix socket", Setup(unix_socket=True), [extra_cpu()])
_REDIS_INTERFACES = [
    Side("RESP2"),
    Side("RESP3", measures=[extra_cpu(10)], workload={"wire": "resp3"}),
    Side("MULTI, SET, GET, EXEC", measures=[extra_cpu()], workload={"transactions": True}),
    _UNIX,
]
_MEMCACHED_INTERFACES = [
    Side("text"),
    Side("meta", measures=[extra_cpu(10)], workload={"wire": "meta"}),
    Side("binary", measures=[extra_cpu(25)], workload={"wire": "binary"}),
    _UNIX,
]
_WIDTHS = [Side("50 keys"), Side("10,000 keys", measures=[extra_cpu(0)], workload={"width": 10_000})]
INTERFACES = Scenario(
    "interfaces",
    "Other protocols, transactions, Unix sockets and very wide reads",
    [
        *(Row(name, Comparison(load, _REDIS_INTERFACES), ["redis"]) for name, load in BOTH_EXTREMES.items()),
        *(Row(name, Comparison(load, _MEMCACHED_INTERFACES), ["memcached"]) for name, load in BOTH_EXTREMES.items()),
        Row("wide reads, per key", Comparison(replace(WIDE, writes=0), _WIDTHS, per_key=True)),
    ],
)

_CLUSTER = [Side("ring"), Side("Cluster", Setup(cluster=True), [extra_cpu(15)])]
CLUSTER = Scenario("cluster", "Redis Cluster", [Row("pipelines of 32", Comparison(PIPELINED, _CLUSTER), ["redis"])])

_TLS = [
    Side("plain"),
    Side("TLS from clients", Setup(client_tls=True), [extra_cpu()]),
    Side("TLS on both sides", Setup(client_tls=True, server_tls=True), [extra_cpu()]),
]
TLS = Scenario("tls", "TLS", [Row(name, Comparison(workload, _TLS)) for name, workload in BOTH_EXTREMES.items()])
