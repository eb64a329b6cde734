"""`python -m bench`."""

import shlex
import shutil
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from bench import report, scenarios, servers
from bench.check import Failed
from bench.contestants import CONTESTANTS, Product
from bench.plan import SCENARIOS, Plan
from bench.results import Results
from bench.shapes import COMPARED_SHAPES
from dataflow.errors import Fatal

_COUNT = click.IntRange(1)
_SECONDS = click.FloatRange(1)


def _some_of(choices: Collection[str]) -> dict[str, Any]:
    def split(context: click.Context, option: click.Option, text: str | None) -> list[str] | None:
        choice = click.Choice(choices)
        return text and [choice.convert(name, option, context) for name in text.split(",")]

    return {"callback": split, "metavar": "A,B", "help": f"Of: {', '.join(choices)}."}


@click.command(
    context_settings={"show_default": True}, epilog=f"Scenarios: {', '.join(SCENARIOS)}."
)
@click.argument("names", metavar="[SCENARIO]...", nargs=-1, type=click.Choice(SCENARIOS))
@click.option("-c", "--contestants", "chosen", **_some_of(CONTESTANTS))
@click.option(
    "--shapes", default=",".join(COMPARED_SHAPES), show_default=False, **_some_of(COMPARED_SHAPES)
)
@click.option("-n", "--repeats", type=_COUNT, help="[default: 3 or 1, by scenario]")
@click.option("--scale", type=click.FloatRange(0.001), default=1.0, help="Multiplies every size.")
@click.option("--seed", default=1)
@click.option("--live-seconds", type=_SECONDS, default=35)
@click.option("--idle-seconds", type=_SECONDS, default=20)
@click.option("--wrap", default="", help="Run the product under this command; save no figures.")
@click.option("--set", "settings", multiple=True, metavar="NAME=VALUE", help="For the product.")
@click.option("--heap", type=_COUNT, metavar="MB", help="For the JVM peers; save no figures.")
@click.option("--work", type=Path, default=servers.WORK, help="Kept between runs.")
@click.option("--prepare", is_flag=True, help="Make the peers, topics and ledgers; time nothing.")
@click.option("--report", "only_report", is_flag=True, help="Print the figures so far.")
def main(
    names: tuple[str, ...],
    heap: int | None,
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
        name: replace(each, **changes) if isinstance(each, Product) else replace(each, heap_mb=heap)
        for name, each in CONTESTANTS.items()
    }
    plan = Plan(list(names or SCENARIOS), contestants, **options)
    # The targets are for default settings, so no other figures are kept.
    results = Results(None if wrapper or settings or heap else work / "results.json")

    if not only_report:
        try:
            with servers.running(work) as both:
                scenarios.prepare(plan, both)
                if not prepare:
                    scenarios.run(plan, both, results)
        except (Fatal, Failed) as error:
            raise click.ClickException(str(error)) from None
    if not prepare:
        report.show(plan, results)
    if results.failed:
        raise click.ClickException("Some runs failed: see FAILED above.")


if __name__ == "__main__":
    main()
