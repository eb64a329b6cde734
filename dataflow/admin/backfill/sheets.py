"""CSV as psql or a spreadsheet saves it."""

import csv
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from io import BytesIO, TextIOWrapper
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TextIO

from charset_normalizer import from_bytes

from dataflow.admin.progress import Advance, silent
from dataflow.domain.values import respell_guid
from dataflow.errors import Fatal

_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 50
_MAX_LINE = 2**20

_ENCODINGS = ["utf_8", "utf_16", "cp1251"]

# What psql prints around a table, in English or Russian: a count, the time taken, its settings.
is_psql_remark = re.compile(
    r"\(\d+ \w+\)|COPY \d+|(Time|Время): [\d.,]+ (ms|мс)( \([\d:., d]+\))?"
    r"|(Timing|Null display|Pager usage|Output format|Expanded display) is .*\.|Секундомер \w+\."
).fullmatch
_is_null_marker = re.compile(r"null|\(null\)|\[null\]|<null>|\\N|[¤∅␀]", re.IGNORECASE).fullmatch
_null_display = re.compile(r'Null display is "(.+)"\.').match


class Sheet(NamedTuple):
    delimiter: str
    columns: list[str]  # as `column_name` gives them
    rows: Iterator[tuple[int, list[str]]]  # each with the number of its first line; NULL is ""


def column_name(header: str) -> str:
    """`accrual_id`, `AccrualId` and `Accrual ID` are one column."""
    return re.sub(r"[\W_]", "", header).lower()


class Text(NamedTuple):
    lines: Iterator[str]
    is_guessed: bool  # nothing marks a file as Windows-1251, so it may be in another code page


@contextmanager
def text_of(path: Path, advance: Advance = silent) -> Iterator[Text]:
    data = path.read_bytes()
    # Every encoding that fits, however odd the text looks, so that UTF-8 is always read as UTF-8.
    fits = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    names = [name for each in fits for name in each.could_be_from_charset]
    if not names:
        raise Fatal(f"{path} isn't text in UTF-8, UTF-16 or Windows-1251. Save it as CSV UTF-8.")
    encoding = min(names, key=_ENCODINGS.index)
    with TextIOWrapper(BytesIO(data), encoding, newline="") as file:
        yield Text(_lines(file, path, advance), is_guessed=encoding == "cp1251")


def find_sheet(
    lines: Iterator[str], path: Path, columns: Sequence[str], optional: Sequence[str] = ()
) -> Sheet | None:
    """The table under the first line that names enough of `columns`. Titles may come above it.

    The first of `columns` holds ids. A line with one is a row, so it is never passed over.
    """
    wanted, titles = set(map(column_name, columns)), list[str]()
    for number, line in enumerate(islice(lines, _LINES_ABOVE_HEADER), 1):
        readings = {each: list(map(column_name, _cells(line, each))) for each in _DELIMITERS}
        delimiter = max(
            readings, key=lambda each: (len(wanted.intersection(readings[each])), each in line)
        )
        names = readings[delimiter]
        if len(wanted.intersection(names)) <= len(wanted) // 3:
            titles.append(line)
            continue
        if twice := [
            name for name in map(column_name, (*columns, *optional)) if names.count(name) > 1
        ]:
            raise Fatal(f"{path}, line {number}: there are two columns {twice[0]}.")
        key = column_name(columns[0])
        is_row = partial(_has_id, delimiter, names.index(key) if key in names else 0)
        if any(map(is_row, titles)):
            raise Fatal(f"{path}, line {number}: there are rows above this header. Put it first.")
        records = _records(chain([line], lines), delimiter, number, path, is_row)
        nulls = [shown[1] for shown in map(_null_display, titles) if shown]
        return Sheet(delimiter, names, _rows(records, nulls))
    return None


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def _has_id(delimiter: str, place: int, line: str) -> bool:
    cells = _cells(line, delimiter)
    return any(respell_guid(cell.strip('" \t')) for cell in cells[:1] + cells[place : place + 1])


def _lines(file: TextIO, path: Path, advance: Advance) -> Iterator[str]:
    size, done = path.stat().st_size, 0
    for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE), ""), 1):
        if len(line) == _MAX_LINE:
            raise Fatal(f"{path}, line {number}: it is longer than 1 MB, so this isn't CSV.")
        if "\0" in line:
            raise Fatal(f"{path} isn't text, or is UTF-16 with no mark. Save it as CSV UTF-8.")
        done += len(line)
        if number % 10_000 == 0:
            advance(done, size)
        yield line.removeprefix("\ufeff")  # where files have been joined


def _records(
    lines: Iterator[str], delimiter: str, first: int, path: Path, is_row: Callable[[str], bool]
) -> Iterator[tuple[int, list[str]]]:
    """A quoted cell may span lines, so a stray quote would swallow the rows that follow it."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    number = first
    try:
        for cells in reader:
            following = first + reader.line_num
            if following > number + 1:
                spanning = [parts for cell in cells if len(parts := cell.splitlines()) > 1]
                if any(map(is_row, chain.from_iterable(spanning))):
                    raise csv.Error("a cell runs on into the next rows")
            yield number, [cell.strip() for cell in cells]
            number = following
    except csv.Error as error:
        raise Fatal(f"{path}, line {number}: {error}. Is a quote left open?") from None


def _rows(
    records: Iterator[tuple[int, list[str]]], nulls: list[str]
) -> Iterator[tuple[int, list[str]]]:
    _, header = next(records)
    for number, cells in records:
        filled = [cell for cell in cells if cell]
        is_rule = len(filled) == 1 and not filled[0].strip("-+")
        if filled and not (is_rule or is_psql_remark(",".join(filled))) and cells != header:
            yield number, ["" if cell in nulls or _is_null_marker(cell) else cell for cell in cells]
