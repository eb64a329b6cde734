"""`python -m bench.correction`."""

from collections import Counter

import click

from bench.correction import flood as flooding
from bench.correction.faults import KINDS
from bench.correction.quality import Score, measure
from dataflow.cli.conventions import print_table

_HEADERS = ("Cases", "Unattended", "Of all", "Wrong", "People")


@click.group(invoke_without_command=True)
@click.option("--seed", "seeds", type=int, multiple=True, default=[1001], show_default=True)
@click.option("--cases", type=click.IntRange(10), default=10_000, help="For each seed.")
@click.option("--sequential-ids", is_flag=True, help="Agents' and agencies' ids count up by one.")
@click.pass_context
def main(context: click.Context, seeds: list[int], cases: int, sequential_ids: bool) -> None:
    """Precision and coverage on synthetic faults. Exits 1 on any wrong unattended decision."""
    if context.invoked_subcommand:
        return
    alone, both = Score(), Score()
    for seed in seeds:
        measure(alone, seed, cases, model=False, sequential_ids=sequential_ids)
        measure(both, seed, cases, model=True, sequential_ids=sequential_ids)
    print_table(
        "Rules and model, by kind of fault (* not among the model's injected faults)",
        ("Fault", *_HEADERS, "People, with rules alone"),
        [(k, *_cells(both.kinds[k]), alone.kinds[k]["people"]) for k in KINDS if k in both.kinds],
    )
    print_table(
        "In all, on synthetic data",
        ("Stages", *_HEADERS, "Repairs", "Precision"),
        [
            (name, *_cells(n), n["repairs"], _share(n["unattended"] - n["wrong"], n["unattended"]))
            for name, n in (("rules", alone.total), ("rules and model", both.total))
        ],
    )
    context.exit(bool(alone.total["wrong"] or both.total["wrong"]))


@main.command()
@click.option("--letters", type=click.IntRange(1), default=100_000, show_default=True)
def flood(letters: int) -> None:
    """How fast a DLQ full of mendable letters clears, on Apache Kafka and PostgreSQL."""
    seconds = flooding.run(letters)
    rows = [(name, f"{taken:.1f}", round(letters / taken)) for name, taken in seconds.items()]
    title = f"{letters:,} dead letters, from the corrector's launch"
    print_table(title, ("Until all are", "Seconds", "A second"), rows)


def _cells(n: Counter) -> tuple[object, ...]:
    share = _share(n["unattended"], n["cases"])
    return n["cases"], n["unattended"], share, n["wrong"], n["people"]


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.2%}" if whole else "-"


main()
