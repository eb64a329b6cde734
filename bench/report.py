"""The results as Markdown tables."""

from rich import box
from rich.console import Console
from rich.table import Table

from bench.plan import Plan
from bench.results import Results, Series
from bench.targets import targets

_COLUMNS = {
    "events_per_second": "events/s",
    "seconds": "seconds",
    "cpu_seconds": "CPU s",
    "postgres_cpu_seconds": "PostgreSQL s",
    "kafka_cpu_seconds": "Kafka s",
    "peak_mb": "peak MB",
}


def show(plan: Plan, results: Results) -> None:
    console = Console(width=210, markup=False, highlight=False)
    console.print(_loads(results))
    console.print(_targets(plan, results))
    if results.file:
        console.print(f"Every sample: {results.file}")


def _loads(results: Results) -> Table:
    heads = "Scenario", "Contestant", "Work", "Run", "n", *_COLUMNS.values(), "range, s", "measured"
    table = Table(*heads, box=box.MARKDOWN)
    for series in sorted(results.series.values(), key=_place):
        if series.failures or series.median("cpu_seconds"):
            times = [sample.get("seconds") for sample in series.samples]
            table.add_row(
                *series.key,
                str(len(times)),
                *(_number(series.median(figure)) for figure in _COLUMNS),
                "FAILED" if series.failures else f"{min(times):.1f}-{max(times):.1f}",
                series.invocation[5:16].replace("T", " "),
            )
    return table


def _place(series: Series) -> tuple[str, str, float]:
    return series.key.scenario, series.key.work, -(series.median("events_per_second") or 0)


def _targets(plan: Plan, results: Results) -> Table:
    title = None if plan.scale == 1 else f"At {plan.scale:g} times the sizes named"
    table = Table("Target", "Must", "Aim", "Measured", "", "", title=title, box=box.MARKDOWN)
    for each in targets(plan, results):
        bounds = [
            "" if bound is None else f"{bound:,g}{each.unit}" for bound in (each.must, each.aim)
        ]
        value = _number(each.measured.value, each.unit)
        table.add_row(each.what, *bounds, value, each.verdict, each.measured.note)
    return table


def _number(value: float | None, unit: str = "") -> str:
    if value is None:
        return "-"
    return (f"{value:,.0f}" if value >= 100 else f"{value:.3g}") + unit
