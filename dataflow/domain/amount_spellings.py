"""Amounts as people and spreadsheets write them, such as `1 500,50`."""

import re
from decimal import Decimal

# By decimal mark. One kind of separator groups all the thousands: the other mark, or a space.
_NUMBERS = {
    mark: re.compile(
        rf"([-+]?(?:[0-9]+|[1-9][0-9]{{0,2}}([{group} ])[0-9]{{3}}(?:\2[0-9]{{3}})*))"
        rf"(?:[{mark}]([0-9]+))?"
    )
    for mark, group in (".,", ",.")
}
_SPACES = str.maketrans("\u00a0\u202f'\u2019", "    ")


def readings(text: str) -> dict[str, Decimal]:
    """What the text means with each decimal mark, `.` and `,`, that it can be read with.

    `1 500,50` has one reading, `12,34,5` has none, and `1,234` has two that differ.
    """
    text = text.translate(_SPACES)
    return {
        mark: Decimal(f"{re.sub('[., ]', '', parts[1])}.{parts[3] or ''}")
        for mark, number in _NUMBERS.items()
        if (parts := number.fullmatch(text))
    }
