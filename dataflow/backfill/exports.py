"""The export of the primary accruals table, read as the facts that its events would have stated."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from dataflow.backfill.sheets import column_name, find_sheet, lines_of
from dataflow.backfill.statements import BadLine, Line, Stated
from dataflow.domain.contract import Contract
from dataflow.domain.envelope import NO_METADATA, PAYLOAD
from dataflow.domain.facts import CANCELLED, PAID, STATUSES, Fact
from dataflow.domain.spelling import fold_name
from dataflow.domain.values import Invalid, respell_guid
from dataflow.errors import Fatal
from dataflow.inquiry.reading import Advance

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


def read_export(
    path: Path,
    contract: Contract,
    decimal_mark: str | None = None,
    advance: Advance = lambda done, total: None,
) -> Iterator[Line]:
    """Each accrual's creation, payment and cancellation. Raises Fatal if it isn't the export."""
    with lines_of(path, advance) as lines:
        sheet = find_sheet(lines, path, _COLUMNS.values())
        have = sheet.columns if sheet else []
        lacking = [c for c in _COLUMNS.values() if column_name(c) not in have and c != _OPTIONAL]
        if sheet is None or lacking:
            raise Fatal(f"{path} has no header with the columns {', '.join(lacking)}.")
        places = {
            c: have.index(column_name(c)) for c in _COLUMNS.values() if column_name(c) in have
        }
        width = max(number for number, name in enumerate(have, 1) if name)
        seen: dict[str, int] = {}
        for number, cells in sheet.rows:
            if any(cells[len(have) :]) or len(cells) < width:
                yield BadLine(number, f"it has {len(cells)} cells, and the header {len(have)}")
                continue
            row = {name: "" if cells[at] in _NULLS else cells[at] for name, at in places.items()}
            try:
                amount = _amount(row["amount"], decimal_mark, sheet.delimiter)
                facts = _facts(row, amount, contract)
            except Invalid as invalid:
                yield BadLine(number, _in_columns(invalid), respell_guid(row["accrual_id"]))
                continue
            accrual = facts[0].accrual_id
            if (first := seen.setdefault(accrual, number)) != number:
                yield BadLine(number, f"this accrual is on line {first} too", accrual)
            else:
                yield Stated(number, facts)


def _facts(row: dict[str, str], amount: str, contract: Contract) -> list[Fact]:
    status = _STATUSES.get(fold_name(row["status"]))
    if status is None:
        raise Invalid("status", "unknown" if row["status"] else "missing")
    was_paid = _TRUTH.get(row.get(_OPTIONAL, "").lower())
    if was_paid is None:
        raise Invalid(_OPTIONAL, "malformed")

    fields: dict[str, object] = {field: row.get(column) for field, column in _COLUMNS.items()}
    kinds = [None, *[PAID] * (was_paid or status == PAID), *[CANCELLED] * (status == CANCELLED)]
    facts = []
    for kind in kinds:
        money = {"Value": amount, "CurrencyId": row["currency_id"]}
        fields |= {"ToStatus": kind, "CommissionAmount": money}
        facts.append(contract.read("either", tuple(map(fields.get, PAYLOAD)), NO_METADATA))
    return facts


def _amount(text: str, decimal_mark: str | None, delimiter: str) -> str:
    """As a plain numeric string, if it has exactly one reading."""
    readings = {
        mark: re.sub("[^0-9-]", "", parts[1]) + (f".{parts[2]}" if parts[2] else "")
        for mark in decimal_mark or _NUMBERS
        if (parts := _NUMBERS[mark](text))
    }
    if len(set(readings.values())) > 1:
        # Between commas, 1.234 is how psql writes it. Anywhere else a point may group thousands.
        if delimiter != "," or "," in text:
            raise Invalid("amount", "ambiguous")
        return readings["."]
    if text and not readings:
        raise Invalid("amount", "malformed")
    return next(iter(readings.values()), "")


def _in_columns(invalid: Invalid) -> str:
    field, _, problem = invalid.reason.rpartition(".")
    reason = f"{_COLUMNS.get(field, field)}.{problem}"
    return f"{reason}: {_ADVICE[reason]}" if reason in _ADVICE else reason
