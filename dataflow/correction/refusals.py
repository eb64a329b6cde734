"""Checking what a person has typed."""

from dataflow.correction.intake.checker import Checker
from dataflow.correction.intake.drafts import AMOUNT, CURRENCY, FIELDS
from dataflow.domain.spelling import fold_name
from dataflow.domain.values import Invalid
from dataflow.errors import Fatal

_NAMES = {
    fold_name(name): field for field in FIELDS for name in (field, field.rpartition(".")[2])
} | {"amount": AMOUNT, "currency": CURRENCY}


class Refused(Fatal):
    """What a person asked for can't be done. The text says why, and quotes no value."""


def field_named(name: str) -> str:
    """Raises Refused."""
    if fold_name(name) not in _NAMES:
        raise Refused(f"That is no field of an event. They are: {', '.join(FIELDS)}.")
    return _NAMES[fold_name(name)]


def checked(checker: Checker, field: str, value: str) -> str:
    """Raises Refused."""
    try:
        return checker.check(field, value)
    except Invalid as invalid:
        raise Refused(f"The worker would refuse that value: {invalid.reason}.") from None
