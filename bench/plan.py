"""Which runs each scenario takes, and running them."""

from dataclasses import dataclass
from typing import NamedTuple

from bench import live
from bench.check import Failed
from bench.contestants import Contestant, Product
from bench.datasets import Dataset
from bench.heat import Heat
from bench.results import Results
from bench.servers import Servers
from bench.shapes import EVENTS_PER_ACCRUAL, SHAPES

# For each, its contestants and repeats unless others are asked for. None is every contestant.
SCENARIOS = {
    "first-load": (None, 3),
    "rebuild": (("product",), 3),
    "large": (("product",), 1),
    "shapes": (("product",), 1),
    "live": (("product",), 3),
}
PER_EVENT_LIMIT = 20_000


class Entry(NamedTuple):
    dataset: Dataset
    name: str


@dataclass(frozen=True)
class Plan:
    scenarios: list[str]
    contestants: dict[str, Contestant]
    chosen: list[str] | None
    shapes: list[str]
    repeats: int | None
    events: int
    large_events: int
    accruals: int
    seed: int
    live_seconds: float
    idle_seconds: float

    @property
    def large(self) -> Dataset:
        return Dataset("plain", self.large_events, self.seed)

    @property
    def held(self) -> Dataset:
        return Dataset("plain", round(self.accruals * EVENTS_PER_ACCRUAL), self.seed, grows=True)

    def shaped(self, shape: str = "plain") -> Dataset:
        return Dataset(shape, round(self.events * SHAPES[shape].scale), self.seed)

    def entries(self, scenario: str) -> list[Entry]:
        """Empty unless that scenario was asked for."""
        if scenario not in self.scenarios:
            return []
        datasets = {
            "large": [self.large],
            "shapes": [self.shaped(shape) for shape in self.shapes],
            "live": [self.held],
        }.get(scenario, [self.shaped()])
        entries = []
        for dataset in datasets:
            open_to_peers = (
                scenario not in ("rebuild", "live") and SHAPES[dataset.shape].suits_peers
            )
            for name in self.chosen or SCENARIOS[scenario][0] or self.contestants:
                if name == "per-event" and scenario == "first-load":
                    few = Dataset("plain", min(self.events, PER_EVENT_LIMIT), self.seed)
                    entries.append(Entry(few, name))
                elif isinstance(self.contestants[name], Product) or (
                    open_to_peers and name != "per-event"
                ):
                    entries.append(Entry(dataset, name))
        return entries

    def rounds(self, scenario: str) -> int:
        return self.repeats or SCENARIOS[scenario][1]


def run(plan: Plan, servers: Servers, results: Results) -> None:
    """In rounds, so that a slow spell of the machine falls on every contestant alike."""
    for number in range(max(map(plan.rounds, plan.scenarios))):
        due = [each for each in SCENARIOS if each != "live" and number < plan.rounds(each)]
        rebuilds = plan.entries("rebuild") if "rebuild" in due else []
        # A rebuild follows the first load that it needs, and scenarios share equal runs.
        for entry in dict.fromkeys(entry for each in due for entry in plan.entries(each)):
            heat, measurement = Heat(servers, *entry, plan.contestants[entry.name]), "first-load"
            try:
                results.add(measurement, *entry, heat.first_load())
                if entry in rebuilds:
                    measurement = "rebuild"
                    results.add(measurement, *entry, heat.rebuild())
            except Failed as failure:
                results.add(measurement, *entry, str(failure))

    for entry in plan.entries("live"):
        heat = Heat(servers, *entry, plan.contestants[entry.name])
        try:
            measured = live.measure(heat, plan.rounds("live"), plan.live_seconds, plan.idle_seconds)
        except Failed as failure:
            measured = {measurement: [str(failure)] for measurement in live.MEASUREMENTS}
        for measurement, outcomes in measured.items():
            for outcome in outcomes:
                results.add(measurement, *entry, outcome)
