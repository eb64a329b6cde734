"""Finding the facts that a mapping of a tenant or a currency bears on."""

from dataflow.domain.facts import Place
from dataflow.store.connection import Connection
from dataflow.store.sql import queries


def accruals_with(connection: Connection, term: str, value: str) -> set[str]:
    """Those with a fact or a conflict that has this tenant or currency."""
    with connection.unhurried():
        found = queries.accruals_with_reference(connection, **_wanted(term, value))
        return {accrual for (accrual,) in found}


def moved(connection: Connection, term: str, value: str, outcome: str) -> set[tuple[str, Place]]:
    """The accrual and origin of each statement that a mapping has taken this value from."""
    with connection.unhurried():
        found = queries.moved_statements(connection, outcome=outcome, **_wanted(term, value))
        return {(accrual, (topic, part, offset)) for accrual, topic, part, offset in found}


def _wanted(term: str, value: str) -> dict[str, str | None]:
    return {"tenant_id": None, "currency_id": None, term: value}
