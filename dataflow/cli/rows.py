"""Rows, and changes to rows, for people."""

from collections.abc import Sequence
from typing import Final

import click

from dataflow.cli.conventions import cell
from dataflow.domain.totals import COUNTERS, Counters

HEADERS: Final = ("Currency", *map(str.title, COUNTERS), "First activity", "Last activity")

SET_ASIDE: Final = "Set aside: in a currency that the row doesn't show, so in no total above"
SHADOW: Final = "In shadow: the table holds the old consumer's counters, not ours."


def cells(counters: Counters) -> list[object]:
    return [getattr(counters, name) for name in Counters.__struct_fields__]


def contrast(one: object, other: object) -> tuple[str, str]:
    """Two values that differ, in enough detail to show it: times may be a microsecond apart."""
    if cell(one) == cell(other):
        one, other = str(one), str(other)
    return cell(one) or "none", cell(other) or "none"


def change_line(agent: str, tenant: str, before: Counters | None, after: Counters) -> str:
    """One row on one line, with only the columns that differ."""
    pairs = zip(HEADERS, cells(before or Counters()), cells(after), strict=True)
    steps = [
        f"{name.lower()} {' -> '.join(contrast(old, new))}"
        for name, old, new in pairs
        if old != new
    ]
    return f"{agent} {tenant}  {'' if before else 'no row; '}{', '.join(steps)}".removesuffix("; ")


def print_lines(lines: Sequence[str], *, whole: bool, err: bool = False) -> None:
    """A preview's rows. Unless `whole`, only as many as a person would read."""
    shown = lines if whole else lines[:40]
    if shown:
        click.secho(f"{'Agent':36} {'Tenant':36}  Change", underline=True, err=err)
        click.echo("\n".join(shown), err=err)
    if len(shown) < len(lines):
        click.echo(f"... and {len(lines) - len(shown):,} more; --dry-run lists all.", err=err)
