"""Standing rules: what reviewers have let the corrector assume, and who said so."""

from datetime import datetime

from msgspec import Struct

from dataflow.store.connection import Connection
from dataflow.store.sql import queries, select


class Approval(Struct):
    name: str
    approved_by: str
    approved_at: datetime
    note: str | None
    withdrawn_by: str | None
    withdrawn_at: datetime | None
    withdrawal_note: str | None


def approvals(connection: Connection) -> list[Approval]:
    """Oldest first, withdrawn ones too."""
    return select(connection, queries.standing_rule_approvals, Approval)


def approve(connection: Connection, name: str, by: str, note: str | None) -> bool:
    """False if the rule is in force already."""
    return bool(queries.approve_standing_rule(connection, name=name, by=by, note=note))


def withdraw(connection: Connection, name: str, by: str, note: str | None) -> bool:
    """False if the rule isn't in force."""
    return bool(queries.withdraw_standing_rule(connection, name=name, by=by, note=note))
