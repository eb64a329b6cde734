"""The operator's table of outdated values, and the rules that go by it."""

from dataflow.correction.intake.checker import Checker
from dataflow.correction.intake.drafts import CURRENCY
from dataflow.correction.refusals import Refused, checked
from dataflow.correction.rules.repairs import MAPPABLE, STANDING, Rules
from dataflow.domain import values
from dataflow.domain.values import Invalid
from dataflow.store import standing_rules
from dataflow.store.connection import Connection
from dataflow.store.mappings import listed
from dataflow.store.sql import queries


def put(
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


def rules_for(connection: Connection, checker: Checker) -> Rules:
    approved = {(each.field, each.old): each.new for each in listed(connection)}
    for each in standing_rules.approvals(connection):
        if each.withdrawn_at is None:
            approved[STANDING, each.name] = each.approved_by
    return Rules(checker, approved)
