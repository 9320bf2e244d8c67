"""Sizes and shapes far from the core scenario's, where cost must grow no faster than the job."""

import time
from dataclasses import replace

from ..client import Client
from ..comparison import Comparison, Side, extra_cpu
from ..load import Workload
from ..proxies import start_sluice
from ..results import Figure
from ..scenario import Findings, Row, Scenario, Trial
from ..servers import start_servers
from ..stacks import Setup, pool_members, sluice_table
from .speed import MANY, PIPELINED, against_twemproxy


def _start_and_reload(trial: Trial) -> Findings:
    setup = Setup(members=1000, prefixes=10_000)
    members = pool_members(trial, setup, start_servers(trial.lab, trial.protocol, 3))
    table = sluice_table(trial, setup, trial.lab.new_address(), members)

    began = time.monotonic()
    sluice = start_sluice(trial.lab, trial.sluice, table)
    with Client(trial.protocol, sluice.address) as client:
        client.get("key")
    started = time.monotonic()

    # The new table drops a server, and shows that it is in force by opening another listener.
    marker = trial.lab.new_address()
    table["pools"]["main"]["servers"].pop()
    table["listeners"]["marker"] = {"listen": marker, "routes": [{"pool": "main"}]}
    sluice.reload(table)
    signalled = time.monotonic()
    sluice.process.await_listening(marker)
    with Client(trial.protocol, marker) as client:
        client.get("key")
    return [], [
        Figure("start-up, to the first reply", 1000 * (started - began), "ms"),
        Figure("reload, to the first reply", 1000 * (time.monotonic() - signalled), "ms"),
        Figure("peak memory", sluice.process.resident_bytes(peak=True) / 2**20, "MiB"),
    ]


def _scraping(workload: Workload, members: int, at_most: float | None) -> Comparison:
    # Whole seconds, so that each run has its share of the scrapes.
    sides = [
        Side("not scraped", Setup(members=members), [], {"seconds": 2}),
        Side("scraped", Setup(members=members, scraped=True), [extra_cpu(at_most)], {"seconds": 2}),
    ]
    return Comparison(workload, sides)


METRICS = Scenario(
    "metrics",
    "Reading /metrics once a second",
    [
        Row("pipelines of 32", _scraping(PIPELINED, 0, 3), ["redis"]),
        Row("1,000 servers, 5,000 requests a second", _scraping(replace(MANY, rate=5000), 1000, None), ["redis"]),
    ],
)

_ROUTES = [Side("1 route"), Side("10,000 routes", Setup(prefixes=10_000), [extra_cpu()])]
SCALE = Scenario(
    "scale",
    "Other sizes, mixes and fleets",
    [
        Row("200-byte keys, pipelined", against_twemproxy(replace(PIPELINED, key_size=200))),
        Row("4 KiB values, pipelined", against_twemproxy(replace(PIPELINED, value_size=4096, keys=10_000))),
        Row("1 MB values", against_twemproxy(Workload(connections=4, value_size=10**6, keys=60))),
        Row("10 MB values", against_twemproxy(Workload(connections=2, value_size=10**7, keys=9, warm_up=0.3))),
        Row("90% writes, pipelined", against_twemproxy(replace(PIPELINED, writes=0.9))),
        Row("90% misses, pipelined", against_twemproxy(replace(PIPELINED, absent=0.9))),
        Row("a connection per request", against_twemproxy(Workload(reconnect=True))),
        Row("10,000 busy clients", against_twemproxy(Workload(connections=10_000))),
        Row("10,000 requests a second", against_twemproxy(replace(MANY, rate=10_000))),
        Row("1,000 servers", against_twemproxy(MANY, Setup(members=1000))),
        Row("10,000 routes, pipelined", Comparison(PIPELINED, _ROUTES)),
        Row("start-up and reload with 1,000 servers and 10,000 routes", _start_and_reload, ["redis"]),
    ],
)
