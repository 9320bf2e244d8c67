"""Runs one workload through several stacks in turn, and relates each one's medians to the first's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Any

from .load import Workload
from .results import Figure, Line
from .scenario import Findings, Trial, matches
from .stacks import Setup, Stack, build_stack

Sample = dict[str, float]
CPU = "Proxy CPU µs"
THROUGHPUT = "Requests/s"
MEDIAN = "p50 µs"
SERVER_READS = "Reads at servers %"


@dataclass(frozen=True)
class Measure:
    name: str  # {} stands for the baseline's label
    unit: str
    relate: Callable[[Sample, Sample], float]  # of a side and the baseline
    at_least: float | None = None
    at_most: float | None = None


def cpu_advantage(at_least: float | None = None) -> Measure:
    return Measure("less CPU than {}", "x", lambda side, base: base[CPU] / side[CPU], at_least)


def throughput_advantage(at_least: float | None = None) -> Measure:
    return Measure("throughput over {}", "x", lambda side, base: side[THROUGHPUT] / base[THROUGHPUT], at_least)


def latency_advantage(at_least: float | None = None) -> Measure:
    return Measure("lower median latency than {}", "x", lambda side, base: base[MEDIAN] / side[MEDIAN], at_least)


def extra_cpu(at_most: float | None = None) -> Measure:
    return Measure("more CPU than {}", "%", lambda side, base: 100 * (side[CPU] / base[CPU] - 1), None, at_most)


@dataclass(frozen=True)
class Side:
    label: str
    setup: Setup = Setup()
    measures: Sequence[Measure] = ()
    workload: dict[str, Any] = field(default_factory=dict)  # where it differs from the comparison's


@dataclass(frozen=True)
class Comparison:
    workload: Workload
    sides: Sequence[Side]  # the baseline first
    per_key: bool = False  # CPU time and throughput count keys, not requests
    counts_server_reads: bool = False

    def __call__(self, trial: Trial) -> Findings:
        sides = [self.sides[0], *(side for side in self.sides[1:] if matches(side.label, trial.sides))]
        stacks = [build_stack(trial, side.setup) for side in sides]
        workloads = [replace(self.workload, **side.workload) for side in sides]
        for stack, workload in zip(stacks, workloads):
            with trial.load(stack.address, workload.sweep(writes=1), stack.tls_ca) as load:
                load.run_flawlessly()

        samples: list[list[Sample]] = [[] for _ in sides]
        for run in range(trial.runs):
            for stack, workload, taken in zip(stacks, workloads, samples):
                timed = replace(
                    workload, seconds=trial.seconds, warm_up=workload.warm_up or trial.seconds / 8, seed=run
                )
                taken.append(self._sample(trial, stack, timed))

        medians = [{name: median(sample[name] for sample in taken) for name in taken[0]} for taken in samples]
        lines: list[Line] = [{"Through": side.label, **sample} for side, sample in zip(sides, medians)]
        figures = [
            Figure(
                f"{side.label}: {measure.name.format(sides[0].label)}",
                measure.relate(sample, medians[0]),
                measure.unit,
                measure.at_least,
                measure.at_most,
            )
            for side, sample in zip(sides, medians)
            for measure in side.measures
        ]
        return lines, figures

    def _sample(self, trial: Trial, stack: Stack, workload: Workload) -> Sample:
        def server_reads() -> int:
            return sum(server.reads() for server in stack.servers) if self.counts_server_reads else 0

        with trial.load(stack.address, workload, stack.tls_ca) as load:
            watched = {CPU: stack.proxy} if stack.proxy else {}
            watched["Load CPU µs"] = load.process
            reads_before = server_reads()
            before = {name: process.cpu_seconds() for name, process in watched.items()}
            outcome = load.run_flawlessly()
            spent = {name: process.cpu_seconds() - before[name] for name, process in watched.items()}

        counts = outcome.counts
        work = counts.hits if self.per_key else counts.requests
        sample = {name: 1e6 * seconds / work for name, seconds in spent.items()}
        sample |= {THROUGHPUT: work / outcome.seconds, MEDIAN: outcome.p50}
        sample |= {"p99 µs": outcome.p99, "p99.9 µs": outcome.p999}
        if self.counts_server_reads:
            sample[SERVER_READS] = 100 * (server_reads() - reads_before) / counts.hits
        return sample
