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
    symptom: str | None  # this and the edit, if the model offered it
    edit: str | None


def approvals(connection: Connection) -> list[Approval]:
    """Oldest first, withdrawn ones too."""
    return select(connection, queries.standing_rule_approvals, Approval)


def learned(connection: Connection) -> dict[str, dict[str, str]]:
    """Those of the model's offers that are in force: by symptom, each edit and its approver."""
    found: dict[str, dict[str, str]] = {}
    for symptom, edit, approver in queries.learned_rules(connection):
        found.setdefault(symptom, {})[edit] = approver
    return found


def approve(
    connection: Connection,
    name: str,
    by: str,
    note: str | None,
    symptom: str | None = None,
    edit: str | None = None,
) -> bool:
    """False if the rule is in force already."""
    taught = {"symptom": symptom, "edit": edit}
    return bool(queries.approve_standing_rule(connection, name=name, by=by, note=note, **taught))


def withdraw(connection: Connection, name: str, by: str, note: str | None) -> bool:
    """False if the rule isn't in force."""
    return bool(queries.withdraw_standing_rule(connection, name=name, by=by, note=note))
