"""The export of the primary accruals table, read as the facts that its events would have stated."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import islice, starmap
from pathlib import Path
from typing import Final, NamedTuple

from dataflow.admin.backfill.sheets import column_name, find_sheet, text_of
from dataflow.admin.backfill.statements import BadLine, Line, Stated, precision_of
from dataflow.admin.progress import Advance, silent
from dataflow.domain.amount_spellings import readings
from dataflow.domain.columns import batches
from dataflow.domain.contract import Contract
from dataflow.domain.envelope import Events
from dataflow.domain.facts import CANCELLED, PAID, STATUSES, Fact
from dataflow.domain.spelling import Fields, fold_name
from dataflow.domain.values import Invalid, amount, instant, respell_guid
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
}
# The optional columns with the time and the amount of a payment and of a cancellation.
_CHANGES: Final = {
    PAID: ("paid_at", "paid_amount"),
    CANCELLED: ("cancelled_at", "cancelled_amount"),
}
_OPTIONAL: Final = ("was_paid", *_CHANGES[PAID], *_CHANGES[CANCELLED])
_STATUSES = {fold_name(name): name for name in ("Created", "Accrued", "Pending", *STATUSES)}
_TRUTH = dict.fromkeys(("t", "true", "1", "yes", "y", "истина"), True)
_TRUTH |= dict.fromkeys(("f", "false", "0", "no", "n", "ложь"), False)
# Text in another code page, read as Windows-1251, has odd letters, or words in two alphabets.
_is_garbled = re.compile(r"[^ -~А-яЁё«»№–—\xa0]|[A-Za-z][А-яЁё]|[А-яЁё][A-Za-z]").search  # noqa: RUF001

_ADVICE = {
    ".encoding": "it is neither UTF-8 nor Russian in Windows-1251; save the file as CSV UTF-8",
    "amount.ambiguous": "it has two readings; give --decimal-mark",
    "amount.malformed": "give a plain number, with no exponent or currency sign",
    "_at.malformed": "give ISO 8601, such as 2026-03-01T12:00:00Z",
    "_at.no-offset": "give the time's offset, such as Z or +03:00",
    "status.unknown": f"give one of {', '.join(_STATUSES.values())}",
    "was_paid.contradicted": "it is false, but the line has a payment's time or amount",
    "status.contradicted": "it isn't Cancelled, but the line has a cancellation's time or amount",
}


class _Described(NamedTuple):
    """A line, as the events that would have led to it."""

    stated: Stated  # with no facts yet
    events: list[Fields]


def read_export(
    path: Path,
    contract: Contract,
    decimal_mark: str | None = None,
    advance: Advance = silent,
) -> Iterator[Line]:
    """Each accrual's creation, payment and cancellation. Raises Fatal if it isn't the export."""
    with text_of(path, advance) as text:
        sheet = find_sheet(text.lines, path, list(_COLUMNS.values()), _OPTIONAL)
        have = sheet.columns if sheet else []
        lacking = [c for c in _COLUMNS.values() if column_name(c) not in have]
        if sheet is None or lacking:
            raise Fatal(f"{path} has no header with the columns {', '.join(lacking)}.")
        names = (*_COLUMNS.values(), *_OPTIONAL)
        places = {c: have.index(column_name(c)) for c in names if column_name(c) in have}
        width = max(number for number, name in enumerate(have, 1) if name)
        amounts = _Amounts(path, decimal_mark, sheet.delimiter)

        def describe(number: int, cells: list[str]) -> _Described | BadLine:
            if any(cells[len(have) :]) or len(cells) < width:
                return BadLine(number, f"it has {len(cells)} cells, and the header {len(have)}")
            row = {name: cells[at] for name, at in places.items()}
            try:
                for column in ("currency_id", "cancel_reason"):
                    if text.is_guessed and _is_garbled(row[column]):
                        raise Invalid(column, "encoding")
                return _described(number, dict.fromkeys(_OPTIONAL, "") | row, amounts)
            except Invalid as invalid:
                return _bad_line(number, invalid, row["accrual_id"])

        yield from _once_each(_checked(starmap(describe, sheet.rows), contract))


def _described(number: int, row: dict[str, str], amounts: "_Amounts") -> _Described:
    status = _STATUSES.get(fold_name(row["status"]))
    if status is None:
        raise Invalid("status", "unknown" if row["status"] else "missing")
    was_paid = _TRUTH.get(row["was_paid"].lower())
    if was_paid is None and row["was_paid"]:
        raise Invalid("was_paid", "malformed")

    def money(column: str) -> Fields:
        return {"Value": amounts.read(row, column, number), "CurrencyId": row["currency_id"]}

    creation: Fields = {field: row.get(column) for field, column in _COLUMNS.items()}
    creation |= {"CommissionAmount": money("amount"), "ToStatus": None}
    events, assumed = [creation], []
    for kind, (time, part) in _CHANGES.items():
        own = money(part)
        # A table may well hold 0 for what hasn't happened.
        has_details = bool(row[time] or own["Value"])
        if status != kind and has_details and (kind == CANCELLED or was_paid is False):
            raise Invalid("status" if kind == CANCELLED else "was_paid", "contradicted")
        if status == kind or has_details or (kind == PAID and was_paid):
            events.append(creation | {"ToStatus": kind, "OccurredAt": _time(row, time)})
            if row[part]:
                events[-1]["CommissionAmount"] = own
            else:
                assumed.append(kind)
    # The status of a cancelled accrual doesn't tell whether it had been paid.
    unknown = [PAID] if status == CANCELLED and was_paid is None else []
    precision = precision_of(row["deal_completed_at"])
    return _Described(Stated(number, [], precision, assumed, unknown), events)


def _time(row: dict[str, str], column: str) -> str | None:
    """The contract passes over an event time that it can't read, and a file mustn't lose one."""
    if row[column]:
        time = instant(column, row[column])
        if time.year < 2000 or time > datetime.now(UTC) + timedelta(days=366):
            raise Invalid(column, "out-of-range")
    return row[column] or None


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
                yield _bad_line(line.stated.line, invalid, line.events[0]["AccrualId"])
            else:
                line.stated.facts = [each for each in own if isinstance(each, Fact)]
                yield line.stated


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
        self._marks = decimal_mark or ".,"
        self._delimiter = delimiter
        self._assumed_point: int | None = None  # the first line of each
        self._decimal_comma: int | None = None

    def read(self, row: dict[str, str], column: str, line: int) -> Decimal | None:
        """The cell's one reading, or None if it is empty."""
        text = row[column]
        found = {mark: number for mark, number in readings(text).items() if mark in self._marks}
        if text and not found:
            raise Invalid(column, "malformed")
        if len(set(found.values())) > 1:
            # Between commas, 1.234 is how psql writes it. Elsewhere a point may group thousands.
            if self._delimiter != "," or "," in text:
                raise Invalid(column, "ambiguous")
            self._assumed_point = self._assumed_point or line
        elif found and "." not in found:
            self._decimal_comma = self._decimal_comma or line
        if self._assumed_point and self._decimal_comma:
            raise Fatal(
                f"{self._path}, line {self._assumed_point}: the amount has two readings, since "
                f"line {self._decimal_comma} shows a decimal comma. Give --decimal-mark."
            )
        number = found.get(".", found.get(","))
        try:
            return None if number is None else amount(number)
        except Invalid as invalid:
            raise Invalid(column, invalid.reason.rpartition(".")[2]) from None


def _bad_line(number: int, invalid: Invalid, accrual: str) -> BadLine:
    field, _, problem = invalid.reason.rpartition(".")
    reason = f"{_COLUMNS.get(field, field)}.{problem}"
    advice = [text for ending, text in _ADVICE.items() if reason.endswith(ending)]
    return BadLine(number, ": ".join([reason, *advice]), respell_guid(accrual))
