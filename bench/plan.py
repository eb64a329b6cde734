"""Which runs each scenario takes."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from bench.contestants import CONTESTANTS, Contestant, Peer, Product
from bench.datasets import Dataset
from bench.heat import Entry
from bench.ledgers import NO_EVENTS, Ledger
from bench.shapes import SHAPES


class Scenario(NamedTuple):
    """Its contestants and repeats, unless others are asked for."""

    contestants: tuple[str, ...] = ("product",)
    repeats: int = 1


_FASTEST = ("kafka-streams-x2", "flink-x2")

SCENARIOS = {
    "first-load": Scenario(tuple(CONTESTANTS), 3),
    "rebuild": Scenario(("product", "loop"), 3),
    "processes": Scenario(("product", "product-x2"), 3),
    "large": Scenario(("product", *_FASTEST)),
    "backlog": Scenario(("product", "loop", *_FASTEST)),
    "shapes": Scenario(),
    "bulky": Scenario(),
    "heap": Scenario(_FASTEST),
    "verify": Scenario(repeats=3),
    "live": Scenario(repeats=3),
    "flood": Scenario(),
}
_PER_EVENT_LIMIT = 20_000


@dataclass(frozen=True)
class Plan:
    scenarios: list[str]
    contestants: dict[str, Contestant]
    chosen: list[str] | None
    shapes: list[str]
    repeats: int | None
    scale: float
    seed: int
    live_seconds: float
    idle_seconds: float

    @property
    def letters(self) -> int:
        return self._scaled(100_000)

    def rounds(self, scenario: str) -> int:
        return self.repeats or SCENARIOS[scenario].repeats

    def entry(self, scenario: str, name: str, shape: str = "plain") -> Entry:
        ten_million_facts = Ledger.of_facts(self._scaled(10_000_000), self.seed)
        events = _PER_EVENT_LIMIT if name == "per-event" else 1_000_000 * SHAPES[shape].scale
        match scenario:
            case "large":
                return Entry(name, self._dataset(shape, 10_000_000))
            case "bulky":
                return Entry(name, self._dataset("bulky", 600))
            case "backlog":
                return Entry(name, self._dataset(shape, events), ten_million_facts)
            case "verify":
                return Entry(name, NO_EVENTS, ten_million_facts)
            case "live":
                return Entry(name, NO_EVENTS, Ledger(self._scaled(10_000_000), self.seed))
            case "flood":
                return Entry(name, replace(NO_EVENTS, own_name=f"letters-{self.letters}"))
            case _:
                return Entry(name, self._dataset(shape, events))

    def entries(self, scenario: str) -> list[Entry]:
        """Empty unless that scenario was asked for."""
        if scenario not in self.scenarios:
            return []
        # Every shape is compared with the plain one.
        shapes = dict.fromkeys(["plain", *self.shapes]) if scenario == "shapes" else ["plain"]
        return [
            self.entry(scenario, name, shape)
            for shape in shapes
            for name in self.chosen or SCENARIOS[scenario].contestants
            if self._takes_part(scenario, name, shape)
        ]

    def _takes_part(self, scenario: str, name: str, shape: str) -> bool:
        who = self.contestants[name]
        match scenario:
            case "first-load":
                return True
            case "rebuild":
                return isinstance(who, Product) or name == "loop"
            case "large" | "backlog" | "shapes":
                return isinstance(who, Product) or (
                    SHAPES[shape].suits_peers and name != "per-event"
                )
            case "heap":
                return isinstance(who, Peer) and who.has_heap
            case "verify" | "flood":
                return name == "product"
            case _:
                return isinstance(who, Product)

    def _dataset(self, shape: str, events: float) -> Dataset:
        return Dataset(shape, self._scaled(events), self.seed)

    def _scaled(self, count: float) -> int:
        return max(1, round(count * self.scale))
