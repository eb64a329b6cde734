"""`python -m bench.correction`."""

from collections import Counter
from statistics import median

import click

from bench.correction import flood as flooding
from bench.correction import suspect_delay
from bench.correction import suspects as suspecting
from bench.correction.faults import KINDS
from bench.correction.later_faults import LATER_KINDS
from bench.correction.quality import measure, targets_of
from dataflow.cli.conventions import print_table

_HEADERS = ("Cases", "Wrong", "Of those, as approved", "Decisions in 1,000", "First is right")


@click.group(invoke_without_command=True)
@click.option("--seed", type=int, default=1001, show_default=True)
@click.option("--cases", type=click.IntRange(10), default=50_000, show_default=True)
@click.pass_context
def main(context: click.Context, seed: int, cases: int) -> None:
    """Wrong repairs and people's work, on synthetic faults. Exits 1 if a target is missed."""
    if context.invoked_subcommand:
        return
    scores = measure(seed, cases, KINDS | LATER_KINDS)
    for name in ("model", "model, offers reviewed"):
        rows = [(kind, *_cells(n)) for kind, n in sorted(scores[name].kinds.items())]
        print_table(f"By kind of fault: {name}", ("Fault", *_HEADERS), rows)
    print_table(
        "The model's confidence in its first suggestion",
        ("Cases", "Mean confidence", "Right"),
        [
            (n["cases"], _share(n["confidence"], n["cases"]), _share(n["right"], n["cases"]))
            for _, n in sorted(scores["model"].calibration.items())
        ],
    )
    if LATER_KINDS:
        rows = [(name, *_cells(score.total(LATER_KINDS))) for name, score in scores.items()]
        print_table("Kinds that were written after the corrector", ("Stages", *_HEADERS), rows)
    totals = {name: score.total() for name, score in scores.items()}
    rows = [(name, *_cells(n)) for name, n in totals.items()]
    print_table("All cases, on synthetic data", ("Stages", *_HEADERS), rows)

    _conclude(context, targets_of(totals))


@main.command()
@click.option("--letters", type=click.IntRange(1), default=100_000, show_default=True)
def flood(letters: int) -> None:
    """How fast a DLQ full of mendable letters clears, on Apache Kafka and PostgreSQL."""
    seconds = flooding.run(letters)
    rows = [(name, f"{taken:.1f}", round(letters / taken)) for name, taken in seconds.items()]
    title = f"{letters:,} dead letters, from the corrector's launch"
    print_table(title, ("Until all are", "Seconds", "A second"), rows)


@main.command()
@click.option("--seed", type=int, default=1001, show_default=True)
@click.option("--accruals", type=click.IntRange(1_000), default=200_000, show_default=True)
@click.option("--spread", type=click.FloatRange(0, 3), default=0.7, show_default=True)
@click.pass_context
def suspects(context: click.Context, seed: int, accruals: int, spread: float) -> None:
    """How many amounts that are 100 times off get a case, and how many others do."""
    n = suspecting.measure(seed, accruals, spread)
    alarms = 10_000 * n["false alarms"] / n["sound"]
    row = (n["wrong"], _share(n["caught"], n["wrong"]), n["sound"], f"{alarms:.2f}")
    headers = ("Wrong amounts", "Caught", "Sound amounts", "False alarms in 10,000")
    print_table("Suspects, on synthetic data", headers, [row])
    targets = {
        "95% caught": n["caught"] >= 0.95 * n["wrong"],
        "at most 2 false alarms in 10,000": alarms <= 2,
    }
    _conclude(context, targets)


@main.command()
@click.option("--suspects", "count", type=click.IntRange(1, 1_000), default=10, show_default=True)
@click.pass_context
def delay(context: click.Context, count: int) -> None:
    """How long a suspect waits for its case, with the real worker, corrector and PostgreSQL."""
    seconds = suspect_delay.run(count)
    row = (count, f"{median(seconds):.1f}", f"{max(seconds):.1f}")
    print_table("Seconds from sending to the case", ("Suspects", "Median", "Longest"), [row])
    _conclude(context, {"a case within a minute": max(seconds) <= 60})


def _conclude(context: click.Context, targets: dict[str, bool]) -> None:
    rows = [(target, "met" if is_met else "MISSED") for target, is_met in targets.items()]
    print_table("Targets", ("Target", ""), rows)
    context.exit(not all(targets.values()))


def _cells(n: Counter) -> tuple[object, ...]:
    decisions, first = (
        round(1000 * n["decisions"] / max(n["cases"], 1)),
        _share(n["first_right"], n["seen"]),
    )
    return n["cases"], n["wrong"], n["wrong_as_approved"], decisions, first


def _share(part: float, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else "-"


main()
