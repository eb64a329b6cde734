"""The shape of a faulty value: how it is written, without what it says.

`user:<a GUID>` has the shape `user:#`. Producers differ in shape, so it tells their faults apart.
"""

import re
from typing import Final, NamedTuple

from dataflow.correction.intake import privacy
from dataflow.correction.intake.drafts import (
    ACCRUAL,
    AGENT,
    AMOUNT,
    COMPLETED,
    CURRENCY,
    TENANT,
)

MONTHS: Final = re.compile(
    r"\b(?:(jan|янв)|(feb|фев)|(mar|мар)|(apr|апр)|(may|ма[йя])|(jun|июн)|(jul|июл)|(aug|авг)"
    r"|(sep|сен)|(oct|окт)|(nov|ноя)|(dec|дек))[^\W\d_]*",
    re.IGNORECASE,
)
_LONGEST_TEXT = 120
# A GUID that touches another hexadecimal digit may be a typo, with more than one reading.
_GUID = re.compile(r"(?<![0-9a-f])[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}(?![0-9a-f])", re.I)
_PARTS = {
    **dict.fromkeys((ACCRUAL, AGENT, TENANT), _GUID),
    AMOUNT: re.compile(r"[0-9](?:[0-9 \xa0\u202f.,']*[0-9])?"),
    CURRENCY: re.compile(r"(?<![A-Z])[A-Z]{3}(?![A-Z])"),
}
_NUMBER = re.compile(r"\d+(?:[ \xa0\u202f.,]\d+)*")
_WEEKDAY = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*", re.IGNORECASE)
_is_dated = re.compile(r"[0-9]:[0-9]{2}|^[-+0-9./ ]+$").search
# Cutting one of these off an amount would change its sign, or its decimal point.
_changes_an_amount = re.compile(r"[-(\u2010-\u2015\u2212]|[.,]#|#.*#").search


class Shape(NamedTuple):
    pattern: str
    parts: list[str]  # what each # stands for. Of a date, the whole text


def shape_of(field: str, text: str) -> Shape | None:
    """None if the text holds no value of that field, or its pattern isn't safe to store."""
    if len(text) > _LONGEST_TEXT:
        return None
    if field == COMPLETED and _is_dated(text):
        shape = Shape(_date_pattern(text), [text])
    elif field in _PARTS and "#" not in text:
        shape = Shape(_NUMBER.sub("9", _PARTS[field].sub("#", text)), _PARTS[field].findall(text))
    else:
        return None
    if not shape.parts or (field == AMOUNT and _changes_an_amount(shape.pattern)):
        return None
    return shape if privacy.is_safe_pattern(shape.pattern) else None


def _date_pattern(text: str) -> str:
    if (whole := text.partition(".")[0]).isdigit() and text.count(".") < 2:
        return f"{len(whole)} digits"
    text = re.sub(r"(?<=:[0-9]{2})[.,][0-9]+", "", text)  # one producer's fractions come and go
    text = MONTHS.sub("Jan", _WEEKDAY.sub("Mon", text)).replace("PM", "AM")
    return re.sub(r"\d+", "9", text)
