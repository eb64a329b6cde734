"""Mapping a tenant or a currency that is well-formed. The worker maps those itself."""

from dataflow.admin.amend import amendments
from dataflow.admin.amend.record import Author
from dataflow.admin.amend.references import ReferenceMapping
from dataflow.correction.cases.service import CaseService
from dataflow.correction.intake.checker import Refused
from dataflow.correction.intake.drafts import CURRENCY, TENANT
from dataflow.domain.values import is_stored_guid
from dataflow.store import mappings
from dataflow.store.connection import Connection
from dataflow.store.rows import RowChange


def is_one(field: str, old: str) -> bool:
    return field == CURRENCY or (field == TENANT and bool(is_stored_guid(old)))


def checked(service: CaseService, field: str, old: str, new: str) -> str:
    """The stored form of `new`. A value is mapped only once, so a chain raises Refused."""
    new = service.checker.typed(field, new)
    if new == old:
        raise Refused("Those two are the same value already.")
    for each in mappings.listed(service.connection):
        if each.field == field and each.old == new:
            raise Refused(f"{new} is itself mapped to {each.new}. Map to that instead.")
        if each.field == field and each.new == old and is_one(field, each.old):
            raise Refused(f"{each.old} is mapped to {old}. Map it to {new} first.")
    return new


def amend(
    connection: Connection,
    field: str,
    old: str,
    earlier: str | None,
    new: str | None,
    author: Author,
) -> tuple[list[RowChange], list[str]]:
    """Change the past facts. Returns the rows that change, and what to tell the person."""
    mapping = ReferenceMapping("tenant_id" if field == TENANT else "currency_id", old, new, earlier)
    amended = amendments.apply(connection, mapping, author)
    lines = [f"Past facts that now have {new or f'{old} again'}: {len(amended.edits):,}."]
    if earlier and earlier != new:
        lines.append(
            f"Events that arrived while it was mapped keep {earlier}, since the ledger never had "
            "their own value. `rebuild` changes no row, and makes a conflict of each that Kafka "
            "still has. Accepting those conflicts moves them too."
        )
    return amended.rows, lines
