"""The targets, and where the results stand against them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from bench.contestants import CONTESTANTS, Peer
from bench.plan import Plan
from bench.results import Key, Results
from bench.shapes import COMPARED_SHAPES

_PEERS = [name for name, who in CONTESTANTS.items() if isinstance(who, Peer)]
_STREAM_PROCESSORS = [name for name in _PEERS if CONTESTANTS[name].stream_processor]


class Measured(NamedTuple):
    value: float | None = None  # None if it hasn't been measured, or a run failed
    note: str = ""
    invocation: str = ""


class Target(NamedTuple):
    what: str
    measured: Measured
    unit: str
    must: float | None = None
    aim: float | None = None

    @property
    def verdict(self) -> str:
        value = self.measured.value
        if value is None or self.must is None:
            return ""
        # The aim lies on the better side of what it must reach.
        sign = 1 if self.aim is not None and self.aim > self.must else -1
        if self.aim is not None and sign * value >= sign * self.aim:
            return "aim met"
        return "met" if sign * value >= sign * self.must else "MISSED"


def targets(plan: Plan, results: Results) -> Iterator[Target]:
    def median(
        scenario: str, measurement: str, figure: str, name: str = "product", shape: str = "plain"
    ) -> Measured:
        work = plan.entry(scenario, name, shape).work
        series = results.series.get(Key(scenario, name, work, measurement))
        return Measured(series.median(figure), "", series.invocation) if series else Measured()

    def rate(scenario: str, name: str = "product", shape: str = "plain") -> Measured:
        return median(scenario, "load", "events_per_second", name, shape)

    def against(scenario: str, peers: Iterable[str]) -> Measured:
        fastest = max(peers, key=lambda name: rate(scenario, name).value or 0)
        return _ratio(rate(scenario), rate(scenario, fastest), fastest)

    first = against("first-load", _STREAM_PROCESSORS)
    yield Target("First load of 1M / fastest stream processor", first, "x", 2, 3)
    yield Target("The same at 10M", against("large", _STREAM_PROCESSORS), "x", 1.2, 2)
    yield Target("First load of 1M / tuned loop", against("first-load", ["loop"]), "x", 1.8, 2.5)
    rebuild = _ratio(median("rebuild", "rebuild", "events_per_second"), rate("rebuild", "loop"))
    yield Target("Rebuild / the loop's first load", rebuild, "x", 1.5, 2.5)
    backlog = against("backlog", _PEERS)
    yield Target("Backlog of 1M onto 10M facts / fastest peer", backlog, "x", 1, 1.5)

    others = [name for name in COMPARED_SHAPES if name != "plain"]
    shapes = {each: _ratio(rate("shapes", shape=each), rate("shapes")) for each in others}
    known = [ratio._replace(note=name) for name, ratio in shapes.items() if ratio.value]
    worst = min(known, default=Measured())
    if known and len(known) < len(shapes):
        worst = worst._replace(note=f"{worst.note}, of only {len(known)} in {len(shapes)}")
    yield Target("Worst shape / plain", worst, "x", 0.6, 0.8)

    cpu = (median("processes", "load", "cpu_seconds", name) for name in ("product-x2", "product"))
    yield Target("CPU of two processes / one", _ratio(*cpu), "x", 1.4, 1.15)
    yield Target("Live memory, 10M accruals", median("live", "memory", "peak_mb"), " MB", 400, 250)
    yield Target("Produce to visible, p50", median("live", "latency", "p50_ms"), " ms", 15, 5)
    yield Target("Produce to visible, p99", median("live", "latency", "p99_ms"), " ms", 100, 30)
    yield Target("Restart to live", median("live", "restart", "seconds"), " s", 5, 2)
    after_kill = median("live", "restart-after-kill", "seconds")
    yield Target("Restart to live after kill -9", after_kill, " s", 5, 2)
    held_up = median("live", "amendment", "max_ms")
    yield Target("Events held up by one amendment", held_up, " ms", 1000, 100)
    yield Target("verify of 10M facts", median("verify", "verify", "seconds"), " s", 12, 6)
    mended = median("flood", "flood", "letters_per_second")
    yield Target("Mendable dead letters a second", mended, "", 5000, 10_000)
    yield Target("Idle, of a core", median("live", "idle", "cpu_percent"), "%", 3, 1)

    yield Target(
        "Idle, writing transactions (the lease is renewed every 3 s)",
        median("live", "idle", "writes"),
        "",
    )
    yield Target("Memory of verify", median("verify", "verify", "peak_mb"), " MB")
    yield Target("Memory, 600 events of 0.95 MB", median("bulky", "load", "peak_mb"), " MB")
    for name in _PEERS:
        if (memory := median("heap", "smallest", "peak_mb", name)).value:
            heap = median("heap", "smallest", "heap_mb", name).value
            note = f"with a heap of {heap:g} MB"
            yield Target(f"Memory of {name}", memory._replace(note=note), " MB")
    for name, ratio in shapes.items():
        yield Target(f"{name} / plain", ratio, "x")


def _ratio(ours: Measured, theirs: Measured, note: str = "") -> Measured:
    if not (ours.value and theirs.value):
        return Measured()
    if ours.invocation != theirs.invocation:
        note = f"{note} (two invocations)".strip()
    return Measured(ours.value / theirs.value, note)
