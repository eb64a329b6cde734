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
    console = Console(width=170, markup=False, highlight=False)
    console.print(_runs(results))
    console.print(_targets(plan, results))
    if len({series.invocation for series in results.series.values()}) > 1:
        console.print("Only lines that were measured at the same time were interleaved.")
    if results.file:
        console.print(f"Every sample: {results.file}")


def _runs(results: Results) -> Table:
    heads = "Run", "Dataset", "Contestant", "n", *_COLUMNS.values(), "range, s", "measured"
    table = Table(*heads, box=box.MARKDOWN)
    for series in sorted(results.series.values(), key=_place):
        if series.measurement in ("first-load", "rebuild"):
            times = [sample["seconds"] for sample in series.samples]
            table.add_row(
                series.measurement,
                series.dataset,
                series.contestant,
                str(len(times)),
                *(_number(series.median(figure)) for figure in _COLUMNS),
                "FAILED" if series.failures else f"{min(times):.1f}-{max(times):.1f}",
                series.invocation[5:16].replace("T", " "),
            )
    return table


def _place(series: Series) -> tuple[str, str, float]:
    return series.measurement, series.dataset, -(series.median("events_per_second") or 0)


def _targets(plan: Plan, results: Results) -> Table:
    table = Table("Target", "Must", "Aim", "Default", "", "Two processes", box=box.MARKDOWN)
    both = targets(plan, results, "product"), targets(plan, results, "product-x2")
    for one, two in zip(*both, strict=True):
        bounds = ["" if bound is None else f"{bound:g}{one.unit}" for bound in (one.must, one.aim)]
        default, doubled = _number(one.value, one.unit), _number(two.value, two.unit)
        table.add_row(one.what, *bounds, default, one.verdict, doubled)
    return table


def _number(value: float | None, unit: str = "") -> str:
    if value is None:
        return "-"
    return (f"{value:,.0f}" if value >= 100 else f"{value:.3g}") + unit
