"""What a person has asked for in the console, and what it would do."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from decimal import Decimal, localcontext
from hashlib import blake2b
from typing import Literal

from msgspec import Struct, json

from dataflow.admin.amend.record import Author
from dataflow.correction.cases import details, learned, listing, mappings
from dataflow.correction.cases.plans import Planner
from dataflow.correction.cases.records import Plan
from dataflow.correction.cases.service import CaseService
from dataflow.correction.intake.drafts import Fields
from dataflow.correction.rules.decisions import Decision
from dataflow.domain.facts import EXACT
from dataflow.domain.totals import COUNTERS
from dataflow.store.rows import RowChange

_SHOWN = 200  # cases, and rows; the sums are of all


class Proposal(Struct):
    author: Author
    action: Literal["accept", "edit", "drop", "undo", "map", "approve"]
    cause: str = ""
    case: int | None = None  # None for a group or a mapping
    versions: dict[int, int] = {}  # of the cases, as they were seen
    values: dict[str, str] = {}
    suggestion: int | None = None
    mapping: tuple[str, str, str | None] | None = None  # a field, its old value and its new one
    rule: str | None = None  # one that the model offers


class Line(Struct):
    case: int
    fields: Fields
    decision: Decision
    warnings: list[str]


class Preview(Struct):
    digests: dict[int, str]  # of the plan for each case that would be decided
    lines: list[Line]
    refusals: dict[str, int]
    faulty: list[str]
    warned: int  # cases
    notes: list[str]  # of a mapping
    rows: list[RowChange]
    row_count: int
    sums: dict[str, list[Decimal]]  # by currency, the step in each counter


def of(service: CaseService, proposal: Proposal) -> Preview:
    """Changes nothing. Raises Refused."""
    connection = service.connection
    with connection.transaction(force_rollback=True):
        effect = effect_of(service, proposal)
        rows = effect.rows + details.rows_after(connection, effect.plans)
    # Those with a warning come first, so that they are among the shown.
    plans = sorted(effect.plans, key=lambda plan: not plan.warnings)
    lines = [
        Line(plan.case.id, made.fields or plan.case.fields, made, plan.warnings)
        for plan in plans
        if (made := plan.decision)
    ]
    refused = [plan for plan in plans if not plan.decision]
    return Preview(
        digests={plan.case.id: digest_of(plan) for plan in plans if plan.decision},
        lines=lines[:_SHOWN],
        refusals=dict(Counter(plan.detail or "" for plan in refused).most_common(20)),
        faulty=refused[0].faulty if refused else [],
        warned=sum(bool(line.warnings) for line in lines),
        notes=effect.lines,
        rows=rows[:_SHOWN],
        row_count=len(rows),
        sums=_sums(rows),
    )


def effect_of(service: CaseService, proposal: Proposal) -> mappings.Effect:
    """A mapping or a rule is made, in the caller's transaction. Anything else is only planned."""
    if proposal.mapping:
        return mappings.change(service, *proposal.mapping, proposal.author)
    if proposal.rule is not None:
        kind, offer = learned.named(service.connection, proposal.rule)
        plans = learned.preview(service, proposal.rule, proposal.author)
        learned.approve(service, proposal.rule, proposal.author, plans)
        return mappings.Effect([f"From now on, {kind.symptom}: {offer.means}."], plans=plans)
    planner, seen = Planner(service, proposal.author), proposal.versions
    found = listing.get(service.connection, list(seen))
    changed = [case for case in found if case.version != seen[case.id]]
    words = listing.last_words(service.connection, [case.id for case in changed])
    chosen = [case for case in found if case.id not in words]
    match proposal.action:
        case "accept":
            plans = planner.accept(chosen, proposal.suggestion)
        case "edit":
            plans = planner.fix(chosen, proposal.values)
        case "undo":
            plans = planner.undo(chosen)
        case _:
            plans = planner.drop(chosen)
    return mappings.Effect(plans=plans + [Plan(case, detail=words[case.id]) for case in changed])


def digest_of(plan: Plan) -> str:
    return digest([plan.decision, plan.warnings])


def digest(value: object) -> str:
    return blake2b(json.encode(value), digest_size=12).hexdigest()


def _sums(rows: Sequence[RowChange]) -> dict[str, list[Decimal]]:
    """A row that changes its currency leaves one sum, and enters another."""
    sums: dict[str, list[Decimal]] = defaultdict(lambda: [Decimal(0)] * len(COUNTERS))
    with localcontext(EXACT):
        for row in rows:
            for sign, counters in (-1, row.before), (1, row.after):
                if counters and counters.currency_id:
                    for at, column in enumerate(COUNTERS.values()):
                        sums[counters.currency_id][at] += sign * getattr(counters, column)
    return dict(sums)
