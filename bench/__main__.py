"""`python -m bench`."""

import shlex
import shutil
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from filelock import FileLock, Timeout

from bench import datasets, report, servers
from bench.contestants import CONTESTANTS, Peer, Product
from bench.plan import SCENARIOS, Plan, run
from bench.results import Results
from bench.shapes import SHAPES
from dataflow.demo.conda import cache_folder
from dataflow.errors import Fatal

_COUNT = click.IntRange(1)
_SECONDS = click.FloatRange(1)


def _some_of(choices: Collection[str]) -> dict[str, Any]:
    def split(context: click.Context, option: click.Option, text: str | None) -> list[str] | None:
        choice = click.Choice(choices)
        return text and [choice.convert(name, option, context) for name in text.split(",")]

    return {"callback": split, "metavar": "A,B", "help": f"Of: {', '.join(choices)}."}


@click.command(context_settings={"show_default": True})
@click.argument("scenarios", nargs=-1, type=click.Choice(SCENARIOS))
@click.option("-c", "--contestants", "chosen", **_some_of(CONTESTANTS))
@click.option("--shapes", default=",".join(SHAPES), show_default=False, **_some_of(SHAPES))
@click.option("-n", "--repeats", type=_COUNT, help="[default: 3; for large and shapes, 1]")
@click.option("--events", type=_COUNT, default=1_000_000)
@click.option("--large-events", type=_COUNT, default=10_000_000)
@click.option("--accruals", type=_COUNT, default=1_000_000, help="Held in the live scenario.")
@click.option("--seed", default=1)
@click.option("--live-seconds", type=_SECONDS, default=35)
@click.option("--idle-seconds", type=_SECONDS, default=20)
@click.option("--wrap", default="", help="Run the product under this command; save no figures.")
@click.option("--set", "settings", multiple=True, metavar="NAME=VALUE", help="For the product.")
@click.option("--work", type=Path, default=cache_folder() / "bench", help="Kept between runs.")
@click.option("--prepare", is_flag=True, help="Build the peers and load the topics; time nothing.")
@click.option("--report", "only_report", is_flag=True, help="Print the figures so far.")
def main(
    scenarios: tuple[str, ...],
    wrap: str,
    settings: tuple[str, ...],
    work: Path,
    prepare: bool,
    only_report: bool,
    **options: Any,
) -> None:
    """Time the product and its peers in the given scenarios, or in all of them."""
    wrapper, work = shlex.split(wrap), work.absolute()
    if wrapper and not shutil.which(wrapper[0]):
        raise click.BadParameter(f"there is no program {wrapper[0]}", param_hint="--wrap")
    if not all("=" in each for each in settings):
        raise click.BadParameter("use NAME=VALUE", param_hint="--set")
    changes = {"wrapper": wrapper, "settings": dict(each.split("=", 1) for each in settings)}
    contestants = {
        name: replace(each, **changes) if isinstance(each, Product) else each
        for name, each in CONTESTANTS.items()
    }
    plan = Plan(list(scenarios or SCENARIOS), contestants, **options)
    # The targets are for default settings, so no other figures are kept.
    results = Results(None if wrapper or settings else work / "results.json")

    if not only_report:
        try:
            _work_through(plan, work, None if prepare else results)
        except Timeout:
            raise click.ClickException(f"Another benchmark is using {work}.") from None
        except Fatal as error:
            raise click.ClickException(str(error)) from None
    if not prepare:
        report.show(plan, results)
    if results.failed:
        raise click.ClickException("Some runs failed: see FAILED above.")


def _work_through(plan: Plan, work: Path, results: Results | None) -> None:
    entries = [entry for scenario in plan.scenarios for entry in plan.entries(scenario)]
    work.mkdir(parents=True, exist_ok=True)
    with FileLock(work / "lock", timeout=0):
        for contestant in (plan.contestants[entry.name] for entry in entries):
            if isinstance(contestant, Peer):
                contestant.build(contestant.program, work)
        with servers.running(work) as both:
            datasets.prepare(both, (entry.dataset for entry in entries))
            if results:
                run(plan, both, results)


if __name__ == "__main__":
    main()
