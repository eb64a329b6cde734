"""A file of accrual ids: one on each line, or the column `accrual_id` of a CSV."""

from pathlib import Path

from dataflow.admin.backfill.sheets import column_name, find_sheet, is_psql_remark, text_of
from dataflow.domain.values import respell_guid
from dataflow.errors import Fatal

_COLUMN = "accrual_id"
_SHOWN = 10


def read_ids(path: Path) -> set[str]:
    """Raises Fatal, naming the lines, unless every line is an id, blank or a # comment."""
    ids, bad = set(), []
    for number, text in _cells(path):
        if text.startswith("#"):
            continue
        if guid := respell_guid(text):
            ids.add(guid)
        else:
            bad.append(str(number))
    if bad:
        more = f" and {len(bad) - _SHOWN:,} more" if len(bad) > _SHOWN else ""
        raise Fatal(
            f"{path}, line {', '.join(bad[:_SHOWN])}{more}: this isn't an accrual id. Give one on "
            f"each line, or CSV with a column {_COLUMN}. Nothing was changed."
        )
    if not ids:
        raise Fatal(f"{path} holds no accrual ids.")
    return ids


def _cells(path: Path) -> list[tuple[int, str]]:
    with text_of(path) as file:
        lines = list(file.lines)
    sheet = find_sheet(iter(lines), path, [_COLUMN])
    if sheet is None:
        bare = [(number, line.strip().strip(",;\t\"' ")) for number, line in enumerate(lines, 1)]
        return [(number, text) for number, text in bare if text and not is_psql_remark(text)]
    at = sheet.columns.index(column_name(_COLUMN))
    return [(number, cells[at] if at < len(cells) else "") for number, cells in sheet.rows]
