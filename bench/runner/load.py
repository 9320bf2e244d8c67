"""Drives the C++ load generator."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from .client import Protocol
from .lab import Lab

DEFAULT_WIRE = {"redis": "resp2", "memcached": "text"}


@dataclass(frozen=True)
class Workload:
    """The options of `sluice-bench load`, whose --help describes them."""

    wire: str = ""  # the protocol's default when empty
    connections: int = 16
    pipeline: int = 1
    width: int = 1
    transactions: bool = False
    reconnect: bool = False
    rate: float = 0
    keys: int = 100_000
    key_size: int = 16
    value_size: int = 100
    popularity: str = "uniform"
    writes: float = 0.1
    absent: float = 0
    cache_aside: bool = False
    query_seconds: float = 0
    seed: int = 1
    warm_up: float = 0
    seconds: float = 60
    requests: int = 0
    slice: float = 0

    def sweep(self, writes: float) -> "Workload":
        """Reads or writes each of this workload's keys once."""
        pipeline = max(1, min(256, 2**20 // self.value_size))
        data = Workload(keys=self.keys, key_size=self.key_size, value_size=self.value_size)
        return replace(
            data, connections=2, pipeline=pipeline, popularity="sequential", requests=self.keys, writes=writes
        )


@dataclass(frozen=True)
class Counts:
    requests: int = 0
    hits: int = 0
    misses: int = 0
    absent: int = 0
    queries: int = 0
    read_errors: int = 0
    write_errors: int = 0

    def hit_percent(self, since: "Counts | None" = None) -> float:
        start = since or Counts()
        hits, misses = self.hits - start.hits, self.misses - start.misses
        return 100 * hits / max(1, hits + misses)


@dataclass(frozen=True)
class Outcome:
    counts: Counts
    timeline: list[Counts]
    seconds: float
    # Latencies in microseconds.
    p50: float
    p99: float
    p999: float


@dataclass(frozen=True)
class Endpoint:
    protocol: Protocol
    address: str
    tls_ca: Path | None = None


class Load:
    """Connected and warmed up once made. Nothing moves before `start` or after `finish`."""

    def __init__(self, lab: Lab, tools: Path, endpoint: Endpoint, workload: Workload) -> None:
        options = asdict(workload) | {"wire": workload.wire or DEFAULT_WIRE[endpoint.protocol]}
        if endpoint.tls_ca:
            options["tls_ca"] = endpoint.tls_ca
        arguments = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        self.process = lab.start(tools, "load", "--handshake", *arguments, endpoint.address, converses=True)
        self._read_outcome()

    def __enter__(self) -> "Load":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()

    def start(self) -> None:
        self.process.write_line()

    def finish(self) -> Outcome:
        return self._read_outcome()

    def run_flawlessly(self, may_miss: bool = False) -> Outcome:
        """A proxy that answers with errors or misses is not doing the work that is being timed."""
        self.start()
        outcome = self.finish()
        counts = outcome.counts
        if counts.read_errors or counts.write_errors or (counts.misses and not may_miss):
            raise self.process.failure(f"met errors or misses, {counts}")
        return outcome

    def _read_outcome(self) -> Outcome:
        report = json.loads(self.process.read_line())
        counts = Counts(**report.pop("counts"))
        timeline = [Counts(**totals) for totals in report.pop("timeline")]
        return Outcome(counts, timeline, **report)
