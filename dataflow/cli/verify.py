"""`agent-performance verify`."""

import functools
import sys
from collections import Counter
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import chain, pairwise
from pathlib import Path
from typing import TypeVar

import click
from msgspec import structs

from dataflow.admin.backfill import comparison
from dataflow.admin.backfill.comparison import Mismatch
from dataflow.admin.backfill.exports import read_export
from dataflow.admin.backfill.statements import contract_for
from dataflow.admin.reports import causes
from dataflow.admin.reports.display import to_json
from dataflow.admin.reports.verification import Difference, Tally, differences, unbalanced
from dataflow.cli.conventions import cell, json_option, progress
from dataflow.cli.parameters import FILE, decimal_mark_option
from dataflow.cli.rows import SHADOW, change_line, contrast
from dataflow.settings import DatabaseSettings
from dataflow.store.connection import Connection, session
from dataflow.store.periods import Account

Found = TypeVar("Found")


@click.command()
@click.option("--against", type=FILE, help="Compare the ledger with this CSV export instead.")
@click.option("--partial", is_flag=True, help="The export lists only some of the accruals.")
@decimal_mark_option
@json_option
@click.pass_context
def verify(
    context: click.Context,
    against: Path | None,
    partial: bool,
    decimal_mark: str | None,
    as_json: bool,
) -> None:
    """Recompute every row from the ledger, and name each one that differs.

    It also checks that the entries add up to the rows. It works beside the live flow and writes
    nothing, so a new release can run it to preview its rules. In shadow it gives the likely cause
    of each difference. Exits 1 if anything differs.

    \b
    Examples:
      agent-performance verify
      agent-performance verify --against accruals.csv
    """
    if not against and (partial or decimal_mark):
        raise click.UsageError("--partial and --decimal-mark go with --against.")
    settings = DatabaseSettings.load()
    with session(settings) as connection:
        if against:
            wrong = _against(connection, against, decimal_mark, partial=partial, as_json=as_json)
        else:
            wrong = _rows(settings, connection, as_json=as_json)
    context.exit(1 if wrong else 0)


def difference_line(row: Difference) -> str:
    line = change_line(row.agent_user_id, row.tenant_id, row.table, row.ledger)
    return f"{line}  [{', '.join(row.causes)}]" if row.causes else line


def legend(counts: Counter[str]) -> list[str]:
    return [f"  {cause} ({n:,}): {causes.MEANINGS[cause]}" for cause, n in counts.most_common()]


def _rows(settings: DatabaseSettings, connection: Connection, *, as_json: bool) -> int:
    tally, counts = Tally(), Counter[str]()

    def line(row: Difference) -> str:
        counts.update(row.causes)
        return difference_line(row)

    def check_entries() -> list[Account]:
        with session(settings) as own:
            return unbalanced(own, settings.time_zone.key)

    header = f"{'Agent':36} {'Tenant':36}  Table -> ledger"
    with progress("Folding the ledger") as advance, ThreadPoolExecutor(1) as beside:
        checked = beside.submit(check_entries)

        def found() -> Generator[Difference, None, None]:
            yield from differences(connection, tally, advance)
            tally.unbalanced = checked.result()

        _stream(found(), tally, as_json=as_json, header=header, line=line)
    if not as_json:
        figures = f"Rows: {tally.rows:,}. Differing: {tally.differing:,}."
        click.echo("\n".join((figures, *legend(counts))))
        if tally.shadow:
            click.echo(SHADOW)
        elif tally.differing:
            click.echo("`agent-performance rebuild` mends them.")
        for account in tally.unbalanced:
            click.echo(f"The entries don't add up to the totals of {' '.join(account)}.")
        if tally.unbalanced:
            click.echo("`agent-performance rebuild` makes the totals and the daily sums anew.")
    return tally.differing + len(tally.unbalanced)


def _against(
    connection: Connection, path: Path, decimal_mark: str | None, *, partial: bool, as_json: bool
) -> int:
    tally = comparison.Tally()
    with progress("Comparing the export") as advance:
        lines = read_export(path, contract_for(connection), decimal_mark, advance)
        found = comparison.mismatches(connection, lines, tally, partial=partial)
        _stream(found, tally, as_json=as_json, header="Problems", line=_mismatch_line)
    if not as_json:
        problems = [f"{name}: {count:,}" for name, count in tally.problems.most_common()]
        click.echo(f"Accruals in the file: {tally.accruals:,}. ", nl=False)
        click.echo(f"Problems: {', '.join(problems)}." if problems else "The ledger agrees.")
    return tally.problems.total()


def _mismatch_line(found: Mismatch) -> str:
    terms = [
        "{} {} in the ledger, {} in the file".format(term.name, *contrast(term.ledger, term.file))
        for term in found.terms
    ]
    where = f"line {found.line}" if found.line else None
    parts = (where, found.accrual_id, found.kind, found.problem, found.detail, "; ".join(terms))
    return "  ".join(cell(part) for part in parts if part)


def _stream(
    found: Generator[Found, None, None],
    tally: Tally | comparison.Tally,
    *,
    as_json: bool,
    header: str,
    line: Callable[[Found], str],
) -> None:
    """Prints each as it comes: every row may differ, and memory is to stay bounded."""
    # Named, or click would go around the progress bar's stand-in for it.
    echo = functools.partial(click.secho, file=sys.stdout)
    with closing(found):
        first = next(found, None)  # nothing is printed if the work can't begin
        everything = [] if first is None else chain([first], found)
        if as_json:
            echo('{"differences": [')
            for each, following in pairwise(chain(everything, [None])):
                echo(f"  {to_json(each)}{'' if following is None else ','}")
            echo(f"], {to_json(structs.asdict(tally)).removeprefix('{')}")
        elif first is not None:
            echo(header, underline=True)
            for each in everything:
                echo(line(each))
