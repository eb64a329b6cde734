"""Values as people read them, alike in the terminal, the console JSON and CSV."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import msgspec

_AGES = ((86_400, "d"), (3_600, "h"), (60, "min"))


def figure(value: int | Decimal) -> str:
    """An amount is never rounded."""
    if isinstance(value, int):
        return f"{value:,}"
    whole, _, fraction = f"{value:,f}".partition(".")
    return f"{whole}.{fraction.rstrip('0'):0<2}"


def age(at: datetime) -> str:
    seconds = max(0, int((datetime.now(UTC) - at).total_seconds()))
    return next((f"{seconds // size} {u}" for size, u in _AGES if seconds >= size), f"{seconds} s")


def percent(confidence: float) -> str:
    """Rounded down, and never quite certain."""
    return f"{min(int(confidence * 1000), 999) / 10}%"


def to_json(value: object, indent: int | None = None) -> str:
    """Structs, plain values, and objects with `as_dict`. An amount is a string with no exponent."""
    plain = msgspec.to_builtins(value, builtin_types=(Decimal,), enc_hook=lambda o: o.as_dict())
    text = json.dumps(plain, default="{:f}".format)  # with `indent` it takes 50 MB more on a report
    return msgspec.json.format(text, indent=indent) if indent else text


def csv_cell(value: object) -> object:
    match value:
        case Decimal():
            return f"{value:f}"
        case datetime():
            return value.isoformat()
        case str() if value.lstrip().startswith(("=", "+", "-", "@")):
            return f"'{value}"  # or a spreadsheet would run it as a formula
    return value
