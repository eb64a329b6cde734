"""The figures so far. A new invocation replaces those that it measures, and keeps the rest."""

from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from typing import NamedTuple

from msgspec import Struct, json

Figures = dict[str, float]


class Key(NamedTuple):
    scenario: str
    contestant: str
    work: str
    measurement: str = "load"


class Series(Struct):
    """The runs of one contestant in one measurement."""

    key: Key
    invocation: str  # series that share it took turns
    samples: list[Figures] = []
    failures: list[str] = []

    def median(self, figure: str) -> float | None:
        """None if any run failed: the others are then not to be trusted."""
        values = [sample[figure] for sample in self.samples if figure in sample]
        return median(values) if values and not self.failures else None


class Results:
    """Saved after every run, so an interrupted invocation keeps what it has measured."""

    def __init__(self, file: Path | None) -> None:
        self.file = file
        self.invocation = datetime.now(UTC).isoformat(timespec="seconds")
        saved = json.decode(file.read_bytes(), type=list[Series]) if file and file.exists() else []
        self.series = {each.key: each for each in saved}

    @property
    def failed(self) -> bool:
        return any(s.failures for s in self.series.values() if s.invocation == self.invocation)

    def add(self, key: Key, outcome: Figures | str) -> None:
        """`outcome` is a run's figures, or why it has none."""
        if key not in self.series or self.series[key].invocation != self.invocation:
            self.series[key] = Series(key, self.invocation)
        if isinstance(outcome, str):
            self.series[key].failures.append(outcome)
            print(*key, "FAILED:", outcome, flush=True)
        else:
            self.series[key].samples.append(outcome)
            print(*key, *(f"{name}={value:.1f}" for name, value in outcome.items()), flush=True)
        if self.file:
            self.file.write_bytes(json.format(json.encode(list(self.series.values()))))
