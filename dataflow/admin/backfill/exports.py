"""The export of the primary accruals table, read as the facts that its events would have stated."""

import re
from collections.abc import Iterator
from itertools import islice, starmap
from pathlib import Path
from typing import Final, NamedTuple

from dataflow.admin.backfill.sheets import column_name, find_sheet, lines_of
from dataflow.admin.backfill.statements import BadLine, Line, Stated
from dataflow.admin.progress import Advance, silent
from dataflow.domain.columns import batches
from dataflow.domain.contract import Contract
from dataflow.domain.envelope import Events
from dataflow.domain.facts import CANCELLED, PAID, STATUSES, Fact
from dataflow.domain.spelling import Fields, fold_name
from dataflow.domain.values import Invalid, respell_guid
from dataflow.errors import Fatal

# Each column, by the field of an event that it stands for.
_COLUMNS: Final = {
    "AccrualId": "accrual_id",
    "AgentUserId": "agent_user_id",
    "TenantId": "tenant_id",
    "CommissionAmount.Value": "amount",
    "CommissionAmount.CurrencyId": "currency_id",
    "DealCompletedAt": "deal_completed_at",
    "ToStatus": "status",
    "CancelReason": "cancel_reason",
    "WasPaid": "was_paid",
}
_OPTIONAL = "was_paid"
_STATUSES = {fold_name(name): name for name in ("Created", "Accrued", "Pending", *STATUSES)}
_TRUTH = dict.fromkeys(("t", "true", "1", "yes", "y", "истина"), True)
_TRUTH |= dict.fromkeys(("", "f", "false", "0", "no", "n", "ложь"), False)
_NULLS = ("NULL", "null", "\\N")

_SPACES = " \u00a0\u202f'\u2019"
_NUMBERS = {
    mark: re.compile(
        rf"(-?(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}{_SPACES}][0-9]{{3}})+))(?:[{mark}]([0-9]+))?"
    ).fullmatch
    for mark, group in (".,", ",.")
}
_ADVICE = {
    "amount.ambiguous": "it has two readings; give --decimal-mark",
    "amount.malformed": "give a plain number, with no exponent or currency sign",
    "deal_completed_at.malformed": "give ISO 8601, such as 2026-03-01T12:00:00Z",
    "deal_completed_at.no-offset": "give the time's offset, such as Z or +03:00",
    "status.unknown": f"give one of {', '.join(_STATUSES.values())}",
}


class _Described(NamedTuple):
    """A line, as the events that would have led to it."""

    number: int
    events: list[Fields]


def read_export(
    path: Path,
    contract: Contract,
    decimal_mark: str | None = None,
    advance: Advance = silent,
) -> Iterator[Line]:
    """Each accrual's creation, payment and cancellation. Raises Fatal if it isn't the export."""
    with lines_of(path, advance) as lines:
        sheet = find_sheet(lines, path, list(_COLUMNS.values()))
        have = sheet.columns if sheet else []
        lacking = [c for c in _COLUMNS.values() if column_name(c) not in have and c != _OPTIONAL]
        if sheet is None or lacking:
            raise Fatal(f"{path} has no header with the columns {', '.join(lacking)}.")
        places = {
            c: have.index(column_name(c)) for c in _COLUMNS.values() if column_name(c) in have
        }
        width = max(number for number, name in enumerate(have, 1) if name)
        amounts = _Amounts(path, decimal_mark, sheet.delimiter)

        def describe(number: int, cells: list[str]) -> _Described | BadLine:
            if any(cells[len(have) :]) or len(cells) < width:
                return BadLine(number, f"it has {len(cells)} cells, and the header {len(have)}")
            row = {name: "" if cells[at] in _NULLS else cells[at] for name, at in places.items()}
            try:
                return _Described(number, _events(row, amounts.read(row["amount"], number)))
            except Invalid as invalid:
                return _bad_line(number, invalid, row["accrual_id"])

        yield from _once_each(_checked(starmap(describe, sheet.rows), contract))


def _events(row: dict[str, str], amount: str) -> list[Fields]:
    status = _STATUSES.get(fold_name(row["status"]))
    if status is None:
        raise Invalid("status", "unknown" if row["status"] else "missing")
    was_paid = _TRUTH.get(row.get(_OPTIONAL, "").lower())
    if was_paid is None:
        raise Invalid(_OPTIONAL, "malformed")

    fields: Fields = {field: row.get(column) for field, column in _COLUMNS.items()}
    fields["CommissionAmount"] = {"Value": amount, "CurrencyId": row["currency_id"]}
    kinds = [None, *[PAID] * (was_paid or status == PAID), *[CANCELLED] * (status == CANCELLED)]
    return [fields | {"ToStatus": kind} for kind in kinds]


def _checked(lines: Iterator[_Described | BadLine], contract: Contract) -> Iterator[Line]:
    for batch in batches(lines):
        events = [each for line in batch if isinstance(line, _Described) for each in line.events]
        outcomes = iter(contract.read(["either"] * len(events), Events(events)))
        for line in batch:
            if isinstance(line, BadLine):
                yield line
                continue
            own = list(islice(outcomes, len(line.events)))
            if invalid := next((each for each in own if isinstance(each, Invalid)), None):
                yield _bad_line(line.number, invalid, line.events[0]["AccrualId"])
            else:
                yield Stated(line.number, [each for each in own if isinstance(each, Fact)])


def _once_each(lines: Iterator[Line]) -> Iterator[Line]:
    seen: dict[str, int] = {}
    for each in lines:
        if isinstance(each, Stated):
            accrual = each.facts[0].accrual_id
            if (first := seen.setdefault(accrual, each.line)) != each.line:
                yield BadLine(each.line, f"this accrual is on line {first} too", accrual)
                continue
        yield each


class _Amounts:
    """The amounts of one file."""

    def __init__(self, path: Path, decimal_mark: str | None, delimiter: str) -> None:
        self._path = path
        self._marks = decimal_mark or _NUMBERS
        self._delimiter = delimiter
        self._assumed_point: int | None = None  # the first line of each
        self._decimal_comma: int | None = None

    def read(self, text: str, line: int) -> str:
        """As a plain numeric string, if it has exactly one reading."""
        readings = {
            mark: re.sub("[^0-9-]", "", parts[1]) + (f".{parts[2]}" if parts[2] else "")
            for mark in self._marks
            if (parts := _NUMBERS[mark](text))
        }
        if text and not readings:
            raise Invalid("amount", "malformed")
        if len(set(readings.values())) > 1:
            # Between commas, 1.234 is how psql writes it. Elsewhere a point may group thousands.
            if self._delimiter != "," or "," in text:
                raise Invalid("amount", "ambiguous")
            self._assumed_point = self._assumed_point or line
        elif readings and "." not in readings:
            self._decimal_comma = self._decimal_comma or line
        if self._assumed_point and self._decimal_comma:
            raise Fatal(
                f"{self._path}, line {self._assumed_point}: the amount has two readings, since "
                f"line {self._decimal_comma} shows a decimal comma. Give --decimal-mark."
            )
        return readings.get(".") or readings.get(",", "")


def _bad_line(number: int, invalid: Invalid, accrual: str) -> BadLine:
    field, _, problem = invalid.reason.rpartition(".")
    reason = f"{_COLUMNS.get(field, field)}.{problem}"
    advised = f"{reason}: {_ADVICE[reason]}" if reason in _ADVICE else reason
    return BadLine(number, advised, respell_guid(accrual))
