"""What the stages and a person go by: the ledger's facts, the mappings and the contract."""

from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from dataflow.correction.cases import Case
from dataflow.correction.drafts import AMOUNT, CURRENCY, FIELDS, Checker, Loose
from dataflow.correction.rules import MAPPABLE, Evidence, Rules
from dataflow.correction.sql import queries
from dataflow.domain import values
from dataflow.domain.facts import Fact
from dataflow.domain.spelling import fold_name
from dataflow.domain.values import Invalid
from dataflow.errors import Fatal
from dataflow.settings import Settings
from dataflow.store import shared_table
from dataflow.store.connection import Connection

_NAMES = {
    fold_name(name): field for field in FIELDS for name in (field, field.rpartition(".")[2])
} | {"amount": AMOUNT, "currency": CURRENCY}


class Refused(Fatal):
    """What a person asked for can't be done. The text says why, and quotes no value."""


class Mapping(Struct):
    field: str
    old: str
    new: str
    mapped_by: str
    mapped_at: datetime


def gather(connection: Connection, accruals: Iterable[str | None]) -> Evidence:
    evidence, wanted = Evidence(), list(set(filter(None, accruals)))
    if wanted:
        for row in queries.facts_of(connection, accruals=wanted):
            evidence.facts.setdefault(row[0], []).append(Fact(*row))
        evidence.disputed = {each for (each,) in queries.disputed(connection, accruals=wanted)}
    return evidence


def about(connection: Connection, cases: Iterable[Case], loose: dict[int, Loose]) -> Evidence:
    """The facts of the cases' accruals, and of any accrual that a case might turn out to be of."""
    accruals: list[str | None] = []
    for case in cases:
        guessing = case.draft.accrual is None and case.id in loose
        accruals += loose[case.id].possible_accruals() if guessing else [case.draft.accrual]
    return gather(connection, accruals)


def checker_for(connection: Connection, settings: Settings) -> Checker:
    guid_currencies = shared_table.needs_guid_currencies(connection)
    return Checker(settings.currencies, guid_currencies=guid_currencies)


def rules_for(connection: Connection, checker: Checker) -> Rules:
    return Rules(checker, {(each.field, each.old): each.new for each in mappings(connection)})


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


def mappings(connection: Connection) -> list[Mapping]:
    return [Mapping(*row) for row in queries.mappings(connection)]


def set_mapping(
    connection: Connection, checker: Checker, field: str, old: str, new: str | None, by: str
) -> None:
    """From now on the rules replace `old` with `new`; with None, they stop. Raises Refused."""
    if field not in MAPPABLE:
        raise Refused(f"Only these can be mapped: {', '.join(MAPPABLE)}.")
    try:
        old = values.currency(old)  # a code is compared as a currency's is
    except Invalid:
        raise Refused("The outdated value must be a code, a number or a GUID.") from None
    if new is None:
        if not queries.remove_mapping(connection, field=field, old=old):
            raise Refused("There is no such mapping.")
    elif checker.passes(field, old) and field != CURRENCY:
        raise Refused("That value is valid, so its events are counted and never become cases.")
    else:
        new = checked(checker, field, new)
        queries.set_mapping(connection, field=field, old=old, new=new, by=by)
