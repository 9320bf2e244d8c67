"""What each policy costs, and what it gains."""

from dataclasses import replace
from functools import partial

from ..client import Client
from ..comparison import Comparison, Measure, Side, extra_cpu, latency_advantage, throughput_advantage
from ..lab import wait_until
from ..load import Workload
from ..proxies import Settings, cache_pool, route_table, start_sluice
from ..results import Figure
from ..scenario import Findings, Row, Scenario, Trial
from ..servers import addresses_of, start_servers
from ..stacks import Setup, build_stack
from .speed import BOTH_EXTREMES, PIPELINED, SINGLE, WIDE


def _cost_of(policy: str, settings: Settings | str, at_most: float | None = None, spare_servers: int = 0) -> Side:
    return Side(policy, Setup(policies={policy: settings}, spare_servers=spare_servers), [extra_cpu(at_most)])


_COSTS = [
    Side("no policy"),
    _cost_of("failover", {"gutter": "spare"}, 10, spare_servers=1),
    _cost_of("coalesce", {"wait": "500ms"}, 15),
    _cost_of("hot_keys", {"copies": 3}, 15),
    # Too small for the keys, so that it pays for look-ups and fills and gains almost nothing.
    _cost_of("near_cache", {"size": "1MiB"}, 15),
    _cost_of("rate_limit", {"per_second": 100_000_000}),
    _cost_of("ttl", {"default": "1h", "jitter": "10%"}),
    _cost_of("shadow", {"pool": "spare", "percent": 10}, spare_servers=1),
    _cost_of("delete_again", "1s"),
    _cost_of("origin", {"ttl": "1h"}),
    _cost_of("warm_up", {"from": "spare"}, spare_servers=1),
    _cost_of("replicas", {"pools": ["spare"]}, spare_servers=3),
    Side("resize_window", Setup(pool={"resize_window": "10m"}), [extra_cpu()]),
]
# Any policy has a multi-key read taken apart key by key, and the first few show what that costs.
_WIDE_COSTS = [_COSTS[0], *(replace(side, measures=[extra_cpu()]) for side in _COSTS[1:5])]
POLICIES = Scenario(
    "policies",
    "Each policy's cost on uniform traffic that it cannot help",
    [
        *(Row(name, Comparison(workload, _COSTS)) for name, workload in BOTH_EXTREMES.items()),
        Row("reads of 50 keys", Comparison(WIDE, _WIDE_COSTS)),
    ],
)


def _near_cache(name: str, workload: Workload, measure: Measure, round_trip: int = 0) -> Row:
    def cached(staleness: str) -> Setup:
        return Setup(round_trip=round_trip, policies={"near_cache": {"max_staleness": staleness}})

    untargeted = [replace(measure, at_least=None)]
    sides = [
        Side("twemproxy", Setup("twemproxy", round_trip=round_trip)),
        Side("near_cache, 60 s", cached("60s"), [measure], {"warm_up": 1.5}),
        # These entries expire between runs, and the cache is in its steady state after `max_staleness`.
        Side("near_cache, 1 s", cached("1s"), untargeted, {"warm_up": 1}),
        Side("no proxy", Setup("none", round_trip=round_trip), untargeted),
    ]
    return Row(name, Comparison(replace(workload, popularity="zipf", writes=0.05), sides, counts_server_reads=True))


NEAR_CACHE = Scenario(
    "near-cache",
    "The near cache, on Zipf 0.99 with 5% writes",
    [
        _near_cache("pipelines of 32", PIPELINED, throughput_advantage(3)),
        _near_cache("1 connection", SINGLE, latency_advantage(2.4)),
        _near_cache("0.3 ms away, pipelines of 32", PIPELINED, throughput_advantage(), round_trip=300),
        _near_cache("0.3 ms away, 1 connection", SINGLE, latency_advantage(), round_trip=300),
    ],
)


def _hot_key(policies: Settings, at_most: float | None, trial: Trial) -> Findings:
    servers = start_servers(trial.lab, trial.protocol, 4)
    pools = {"main": cache_pool(trial.protocol, addresses_of(servers))}
    sluice = start_sluice(trial.lab, trial.sluice, route_table(trial.lab.new_address(), pools, policies))
    workload = Workload(keys=1, writes=0, warm_up=1.5 if policies else 0, seconds=1)
    trial.run(sluice.address, workload.sweep(writes=1))
    with trial.load(sluice.address, workload) as load:
        before = [server.reads() for server in servers]
        load.run_flawlessly()
    reads = [server.reads() - start for server, start in zip(servers, before)]
    return [], [Figure("the busiest server's share of the reads", 100 * max(reads) / sum(reads), "%", at_most=at_most)]


HOT_KEY = Scenario(
    "hot-key",
    "One key read flat out on four servers",
    [
        Row("no policy", partial(_hot_key, {}, None)),
        Row("hot_keys with 4 copies", partial(_hot_key, {"hot_keys": {"copies": 4}}, 35)),
    ],
)


def _stampede(setup: Setup, at_most: float | None, trial: Trial) -> Findings:
    readers = Workload(connections=200, requests=200, keys=1, writes=0, cache_aside=True, query_seconds=0.1)
    outcome = trial.run(build_stack(trial, setup).address, readers, may_miss=True)
    queries = Figure("database queries", outcome.counts.queries, at_most=at_most)
    return [], [queries, Figure("time until all have the value", 1000 * outcome.seconds, "ms")]


STAMPEDE = Scenario(
    "stampede",
    "200 cache-aside readers miss one key whose query takes 100 ms",
    [
        Row("twemproxy", partial(_stampede, Setup("twemproxy"), None)),
        Row("coalesce, two workers", partial(_stampede, Setup(workers=2, policies={"coalesce": {"wait": "500ms"}}), 1)),
    ],
)


def _resize(pool: Settings, at_least: float | None, trial: Trial) -> Findings:
    servers = start_servers(trial.lab, trial.protocol, 4)
    address = trial.lab.new_address()

    def table(count: int) -> Settings:
        return route_table(address, {"main": cache_pool(trial.protocol, addresses_of(servers[:count]), **pool)}, {})

    sluice = start_sluice(trial.lab, trial.sluice, table(3))
    trial.run(address, Workload().sweep(writes=1))
    sluice.reload(table(4))
    with Client(trial.protocol, address) as client:

        def new_server_is_read() -> bool:
            for number in range(50):
                client.get(f"probe-{number}")
            return servers[3].reads() > 0

        wait_until(new_server_is_read, "the reload")
    counts = trial.run(address, Workload().sweep(writes=0), may_miss=True).counts
    return [], [Figure("hit rate on the first read of each key", counts.hit_percent(), "%", at_least)]


RESIZE = Scenario(
    "resize",
    "Growing from three servers to four",
    [
        Row("plain ring", partial(_resize, {}, None)),
        Row("resize_window", partial(_resize, {"resize_window": "10m"}, 100)),
    ],
)
