"""CSV as psql or a spreadsheet saves it."""

import csv
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TextIO

from dataflow.errors import Fatal
from dataflow.inquiry.reading import Advance

_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 50
_MAX_LINE = 2**20

is_row_count = re.compile(r"\(\d+ \w+\)").fullmatch  # psql ends a table with one


class Sheet(NamedTuple):
    delimiter: str
    columns: list[str]  # as `column_name` gives them
    rows: Iterator[tuple[int, list[str]]]  # each with the number of its first line


def column_name(header: str) -> str:
    """`accrual_id`, `AccrualId` and `Accrual ID` are one column."""
    return re.sub(r"[\W_]", "", header).lower()


@contextmanager
def lines_of(path: Path, advance: Advance = lambda done, total: None) -> Iterator[Iterator[str]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield _lines(file, path, advance)
    except UnicodeDecodeError:
        raise Fatal(f"{path} isn't text in UTF-8. Save it as CSV UTF-8.") from None


def find_sheet(lines: Iterator[str], path: Path, columns: Collection[str]) -> Sheet | None:
    """The table under the first line that names one of `columns`. Titles may come above it."""
    wanted = set(map(column_name, columns))
    for number, line in enumerate(islice(lines, _LINES_ABOVE_HEADER), 1):
        readings = {each: _names(line, each) for each in _DELIMITERS}
        delimiter = max(
            readings, key=lambda each: (len(wanted.intersection(readings[each])), each in line)
        )
        names = readings[delimiter]
        if len(wanted.intersection(names)) > len(wanted) // 3:
            if twice := [name for name in wanted if names.count(name) > 1]:
                raise Fatal(f"{path}, line {number}: there are two columns {twice[0]}.")
            return Sheet(delimiter, names, _rows(chain([line], lines), delimiter, number, path))
    return None


def _names(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []
    return list(map(column_name, cells))


def _lines(file: TextIO, path: Path, advance: Advance) -> Iterator[str]:
    size, done = path.stat().st_size, 0
    for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE), ""), 1):
        if len(line) == _MAX_LINE:
            raise Fatal(f"{path}, line {number}: it is longer than 1 MB, so this isn't CSV.")
        done += len(line)
        if number % 10_000 == 0:
            advance(done, size)
        yield line


def _rows(
    lines: Iterator[str], delimiter: str, number: int, path: Path
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    header, first = [cell.strip() for cell in next(reader)], number
    while True:
        number = first + reader.line_num
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            raise Fatal(f"{path}, line {number}: {error}. Is a quote left open?") from None
        filled = [cell for cell in cells if cell]
        is_rule = len(filled) == 1 and (is_row_count(filled[0]) or not filled[0].strip("-+"))
        if filled and not is_rule and cells != header:
            yield number, cells
