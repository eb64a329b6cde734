"""Preparing and running what a plan asks for."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from bench import datasets, ledgers, live
from bench.check import Failed
from bench.contestants import AMPLE_HEAP_MB, Peer, Product
from bench.heat import Entry, Heat
from bench.plan import Plan
from bench.results import Figures, Key, Results
from bench.servers import Servers
from dataflow.errors import Fatal

Samples = Iterator[tuple[str, Figures]]  # each with the name of its measurement

_LOADS = ("first-load", "rebuild", "processes", "large", "backlog", "shapes", "bulky")
_HEAPS_MB = (128, 256, 512, 1024)
_KEPT_SPEED = 0.9


def prepare(plan: Plan, servers: Servers) -> None:
    entries = [entry for scenario in plan.scenarios for entry in plan.entries(scenario)]
    for who in (plan.contestants[entry.name] for entry in entries):
        if isinstance(who, Peer):
            who.build(who.program, servers.work)
    loaded = [entry.dataset for entry in entries if entry.dataset.events]
    datasets.prepare(servers, [ledgers.NO_EVENTS, *loaded])
    ledgers.prepare_empty(servers)
    for ledger in dict.fromkeys(entry.ledger for entry in entries if entry.ledger):
        ledgers.prepare(servers, ledger)


def run(plan: Plan, servers: Servers, results: Results) -> None:
    warm = None
    # In rounds, so that a slow spell of the machine falls on every contestant alike.
    for number in range(max(map(plan.rounds, plan.scenarios))):
        sharing: dict[Entry, list[str]] = {}  # scenarios share equal runs
        for scenario in _LOADS:
            for entry in plan.entries(scenario) if number < plan.rounds(scenario) else []:
                sharing.setdefault(entry, []).append(scenario)
        for entry, scenarios in sharing.items():
            if entry.dataset != warm:
                datasets.warm(servers, warm := entry.dataset)
            _load(plan, servers, results, entry, scenarios)

    others = {"heap": _smallest_heap, "verify": _verify, "live": _live, "flood": _flood}
    for scenario, measure in others.items():
        for entry in plan.entries(scenario):
            key = Key(scenario, entry.name, entry.work, scenario)
            try:
                for measurement, figures in measure(plan, servers, entry):
                    results.add(key._replace(measurement=measurement), figures)
            except Failed as failure:
                # It spoils what was measured before it, and what an earlier invocation left.
                for spoilt in [each for each in results.series if each[:3] == key[:3]] or [key]:
                    results.add(spoilt, str(failure))


def _load(
    plan: Plan, servers: Servers, results: Results, entry: Entry, scenarios: list[str]
) -> None:
    heat = Heat(servers, entry, plan.contestants[entry.name])
    keys = [Key(scenario, entry.name, entry.work) for scenario in scenarios]
    rebuild = Key("rebuild", entry.name, entry.work, "rebuild")
    rebuilds = "rebuild" in scenarios and isinstance(heat.contestant, Product)
    outcome = _outcome(heat.load)
    for key in keys:
        results.add(key, outcome)
    if rebuilds:
        results.add(rebuild, outcome if isinstance(outcome, str) else _outcome(heat.rebuild))


def _outcome(measure: Callable[[], Figures]) -> Figures | str:
    try:
        return measure()
    except Failed as failure:
        return str(failure)


def _smallest_heap(plan: Plan, servers: Servers, entry: Entry) -> Samples:
    """A run with an ample heap, then with the first of `_HEAPS_MB` that keeps its speed."""
    peer = replace(plan.contestants[entry.name], heap_mb=None)
    datasets.warm(servers, entry.dataset)
    for _ in range(plan.rounds("heap")):
        ample = Heat(servers, entry, peer).load()
        yield "ample", ample
        for heap_mb in _HEAPS_MB:
            heat = Heat(servers, entry, replace(peer, heap_mb=heap_mb))
            try:
                figures = heat.load(patience=ample["seconds"] / _KEPT_SPEED)
            except Failed:
                print(entry.name, f"is too slow or fails with {heap_mb} MB", flush=True)
                continue
            if ample["seconds"] / figures["seconds"] >= _KEPT_SPEED:
                yield "smallest", figures | {"heap_mb": heap_mb}
                break
        else:
            yield "smallest", ample | {"heap_mb": AMPLE_HEAP_MB}


def _verify(plan: Plan, servers: Servers, entry: Entry) -> Samples:
    heat = Heat(servers, entry, plan.contestants[entry.name])
    for _ in range(plan.rounds("verify")):
        yield "verify", heat.verify()


def _live(plan: Plan, servers: Servers, entry: Entry) -> Samples:
    heat = Heat(servers, entry, plan.contestants[entry.name])
    return live.measure(heat, plan.rounds("live"), plan.live_seconds, plan.idle_seconds)


def _flood(plan: Plan, servers: Servers, entry: Entry) -> Samples:
    from bench.correction import flood  # it loads the corrector, which nothing else here needs

    for _ in range(plan.rounds("flood")):
        try:
            seconds = flood.run(plan.letters)["applied"]
        except Fatal as error:
            raise Failed(str(error)) from None
        yield "flood", {"seconds": seconds, "letters_per_second": plan.letters / seconds}
