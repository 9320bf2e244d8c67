"""What a scenario is, and what its rows are given to work with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .client import PROTOCOLS, Protocol
from .lab import Lab
from .load import Endpoint, Load, Outcome, Workload
from .results import Figure, Line

Findings = tuple[list[Line], list[Figure]]


@dataclass(frozen=True)
class Trial:
    lab: Lab
    protocol: Protocol
    sluice: Path
    tools: Path
    seconds: float
    runs: int
    sides: Sequence[str]  # when given, a comparison keeps only its baseline and the sides that match

    def load(self, address: str, workload: Workload, tls_ca: Path | None = None) -> Load:
        return Load(self.lab, self.tools, Endpoint(self.protocol, address, tls_ca), workload)

    def run(self, address: str, workload: Workload, may_miss: bool = False) -> Outcome:
        with self.load(address, workload) as load:
            return load.run_flawlessly(may_miss)


@dataclass(frozen=True)
class Row:
    name: str
    measure: Callable[[Trial], Findings]
    protocols: Sequence[Protocol] = PROTOCOLS


@dataclass(frozen=True)
class Scenario:
    name: str
    title: str
    rows: Sequence[Row]
    runs: int = 3


def matches(text: str, filters: Sequence[str]) -> bool:
    return not filters or any(part.lower() in text.lower() for part in filters)
