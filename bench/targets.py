"""The targets, and where the results stand against them."""

from collections.abc import Iterator
from typing import NamedTuple

from bench.contestants import CONTESTANTS, Peer
from bench.datasets import Dataset
from bench.plan import Plan
from bench.results import Results
from bench.shapes import SHAPES


class Target(NamedTuple):
    what: str
    value: float | None  # None if it hasn't been measured
    unit: str
    must: float | None = None
    aim: float | None = None

    @property
    def verdict(self) -> str:
        if self.value is None or self.must is None:
            return ""
        if self.aim is not None and self._reaches(self.aim):
            return "aim met"
        return "met" if self._reaches(self.must) else "MISSED"

    def _reaches(self, bound: float) -> bool:
        # A ratio of speeds should be high, and everything else low.
        return self.value >= bound if self.unit == "x" else self.value <= bound


def targets(plan: Plan, results: Results, product: str) -> Iterator[Target]:
    plain = plan.shaped()

    def rate(name: str, dataset: Dataset = plain, measurement: str = "first-load") -> float | None:
        return results.median(measurement, dataset, name, "events_per_second")

    def peak(dataset: Dataset) -> float | None:
        return results.median("first-load", dataset, product, "peak_mb")

    def held(measurement: str, figure: str) -> float | None:
        return results.median(measurement, plan.held, product, figure)

    rivals = [name for name, c in CONTESTANTS.items() if isinstance(c, Peer) and c.stream_processor]
    fastest = max(filter(rate, rivals), key=rate, default="none run")
    ours, loop, rebuild = rate(product), rate("loop"), rate(product, plain, "rebuild")

    against = f"First load / fastest stream processor ({fastest})"
    yield Target(against, _ratio(ours, rate(fastest)), "x", 2, 3)
    yield Target("First load / tuned loop", _ratio(ours, loop), "x", 1.2, 2)
    yield Target("First load / floor", _ratio(ours, rate("floor")), "x")
    yield Target("Rebuild / the loop's first load", _ratio(rebuild, loop), "x", 1, 2)
    sizes = f"{plan.large_events:,} events / {plan.events:,}"
    yield Target(sizes, _ratio(rate(product, plan.large), ours), "x", 0.8, 1)
    yield Target(f"Peak memory, {plan.events:,} events", peak(plain), " MB", 400, 250)
    yield Target(f"Peak memory, {plan.large_events:,} events", peak(plan.large), " MB", 1200, 600)
    yield Target("Produce to visible, p50", held("latency", "p50_ms"), " ms", 25, 10)
    yield Target("Produce to visible, p99", held("latency", "p99_ms"), " ms", 500, 100)
    yield Target("Restart to live", held("restart", "seconds"), " s", 10, 3)
    yield Target(
        "Restart to live after kill -9", held("restart-after-kill", "seconds"), " s", 10, 3
    )
    yield Target("Idle, of a core", held("idle", "cpu_percent"), "%", 3, 1)
    yield Target("Idle, database writes", held("idle", "writes"), "", 0)
    for name, shape in SHAPES.items():
        if name != "plain":
            ratio = _ratio(rate(product, plan.shaped(name)), ours)
            yield Target(f"{name} / plain", ratio, "x", 0.75 if shape.respell else None)


def _ratio(ours: float | None, theirs: float | None) -> float | None:
    return ours / theirs if ours and theirs else None
