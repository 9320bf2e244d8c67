"""What a scenario found, in the form that is saved as JSON."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

# One line of a table, by column heading.
Line = dict[str, str | float]


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = ""
    at_least: float | None = None
    at_most: float | None = None

    def is_missed(self) -> bool:
        too_low = self.at_least is not None and self.value < self.at_least
        return too_low or (self.at_most is not None and self.value > self.at_most)


@dataclass
class Result:
    """Of one row of a scenario, with one protocol."""

    scenario: str
    protocol: str
    row: str
    lines: list[Line] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    failure: str = ""


@dataclass
class Report:
    machine: str
    command: str
    results: list[Result] = field(default_factory=list)

    def save(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(asdict(self), indent=1, ensure_ascii=False) + "\n")

    @staticmethod
    def read(file: Path) -> "Report":
        saved = json.loads(file.read_text())
        results = [
            Result(**result | {"figures": [Figure(**figure) for figure in result["figures"]]})
            for result in saved.pop("results")
        ]
        return Report(**saved, results=results)
