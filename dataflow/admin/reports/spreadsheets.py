"""Tables for a spreadsheet. Amounts are numbers, and no text can become a formula."""

import csv
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any, BinaryIO, TextIO

from dataflow.admin.reports.display import csv_cell
from dataflow.errors import Fatal

Lines = Iterable[Sequence[object]]

_MOST_LINES = 1_048_575  # of a sheet, below its header
_DIGITS = 15  # that a spreadsheet's number holds


def write_csv(file: TextIO, columns: Sequence[str], lines: Lines, **dialect: Any) -> None:
    writer = csv.writer(file, **dialect)
    writer.writerow(columns)
    writer.writerows(map(csv_cell, line) for line in lines)


def write_workbook(file: BinaryIO, columns: Sequence[str], sheets: dict[str, Lines]) -> int:
    """Returns how many amounts are too long for a cell. Each has a note with all its digits."""
    from xlsxwriter import Workbook

    too_long = 0
    as_is = {"strings_to_formulas": False, "strings_to_urls": False, "constant_memory": True}
    with Workbook(file, as_is) as book:
        bold = book.add_format({"bold": True})
        money = book.add_format({"num_format": "#,##0.00########"})
        for name, lines in sheets.items():
            sheet = book.add_worksheet(name)
            for at, column in enumerate(columns):
                is_wide = column.endswith(("user_id", "tenant_id", "accrual_id", "at", "since"))
                sheet.set_column(at, at, 38 if is_wide or column == "until" else 18)
            sheet.write_row(0, 0, columns, bold)
            sheet.freeze_panes(1, 0)
            for row, line in enumerate(lines, 1):
                if row > _MOST_LINES:
                    raise Fatal(f"A sheet holds {_MOST_LINES:,} lines at most. Use CSV instead.")
                for at, value in enumerate(line):
                    if isinstance(value, Decimal):
                        sheet.write_number(row, at, float(value), money)
                        if Decimal(f"{value:.{_DIGITS}g}") != value:
                            sheet.write_comment(row, at, f"Exactly {value:f}")
                            too_long += 1
                    else:
                        sheet.write(row, at, csv_cell(value) if type(value) is datetime else value)
    return too_long
