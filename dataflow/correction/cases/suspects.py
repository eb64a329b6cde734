"""The cases of suspect amounts: what each group shares, and voiding those that are dropped."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC

from dataflow.admin.amend import amendments
from dataflow.admin.amend.amendments import Amendment
from dataflow.admin.amend.record import Author
from dataflow.correction.cases.listing import Case
from dataflow.correction.cases.records import Plan
from dataflow.correction.intake.drafts import ACCRUAL, KIND
from dataflow.correction.rules.levels import MIN_HISTORY, about
from dataflow.store import suspects
from dataflow.store.amendments import Selection
from dataflow.store.connection import Connection
from dataflow.store.suspects import Group

_GROUPS = 20


def groups(connection: Connection) -> list[Group]:
    """The largest of those that have open cases."""
    return suspects.groups(connection, _GROUPS)


def describe(group: Group) -> str:
    where = f"agency {group.tenant_id}" if group.agencies == 1 else f"{group.agencies} agencies"
    since = f"{group.since.astimezone(UTC):%H:%M UTC on %Y-%m-%d}"
    return f"{about(group.distance)} the usual since {since}, in {group.currency_id}, at {where}"


def descriptions(connection: Connection) -> dict[str, str]:
    return {group.cause: describe(group) for group in groups(connection)}


def unchecked(connection: Connection) -> list[str]:
    """A sentence for each currency that has too little history."""
    return [
        f"Amounts in {currency} aren't checked yet: that takes {MIN_HISTORY} deals, and it has {n}."
        for currency, n in suspects.history(connection).items()
        if n < MIN_HISTORY
    ]


def voiding(plans: Sequence[Plan]) -> list[Case]:
    return [
        p.case for p in plans if p.case.is_suspect and p.decision and p.decision.action == "drop"
    ]


def void(connection: Connection, plans: Sequence[Plan], author: Author) -> None:
    """Void the facts of the suspects that these plans drop."""
    accruals = defaultdict(list)
    for case in voiding(plans):
        accruals[case.fields[KIND]].append(case.fields[ACCRUAL])
    for kind, own in accruals.items():
        selection = Selection(accruals=own, kinds=[kind])
        amendments.apply(connection, Amendment("void", selection), author)
