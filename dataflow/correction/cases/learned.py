"""The model's track record, and approving the standing rules that it offers."""

from hashlib import blake2b

from msgspec import Struct

from dataflow.admin.amend.record import Author
from dataflow.correction.cases import records
from dataflow.correction.cases.listing import Case
from dataflow.correction.cases.records import Plan
from dataflow.correction.cases.service import CaseService
from dataflow.correction.intake import privacy
from dataflow.correction.intake.checker import Refused
from dataflow.correction.intake.drafts import FIELDS
from dataflow.correction.model.lessons import ACCURACY, CONFIDENCE, Book, Record, Tally
from dataflow.correction.rules import edits
from dataflow.correction.rules.checks import MEMORY, is_contested
from dataflow.correction.rules.evidence import rules_for
from dataflow.store import lessons, standing_rules
from dataflow.store.connection import Connection
from dataflow.store.sql import from_json, queries

_PREFIX = "learned-"
BOUND = (
    f"It acts alone once its record shows, with {CONFIDENCE:.0%} confidence, that people agree "
    f"at least {ACCURACY:.0%} of the time."
)


class Offer(Struct):
    """An edit that people have made, which may become a standing rule."""

    rule: str
    edit: str
    means: str
    tally: Tally
    approved_by: str | None
    lacking: int | None  # right predictions until the model acts alone, if it ever may
    status: str


class Kind(Struct):
    """A kind of case, and how the model has done on it."""

    symptom: str
    open_cases: int
    decisions: int
    first: Tally  # of its first suggestions
    offers: list[Offer]


def kinds(connection: Connection) -> list[Kind]:
    """Those with the most open cases first."""
    book = Book(lessons.recent(connection, MEMORY))
    waiting = dict(queries.count_open_symptoms(connection))
    approved = standing_rules.learned(connection)
    found = []
    for symptom in book.lessons.keys() | approved.keys():
        record, approvers = book[symptom], approved.get(symptom, {})
        offers = [
            _offer(record, edit, approvers.get(edit), book.lessons.get(symptom, []))
            for edit in dict.fromkeys([*approvers, *record.offers()])
        ]
        found.append(Kind(symptom, waiting.get(symptom, 0), record.decisions, record.first, offers))
    return sorted(found, key=lambda kind: (-kind.open_cases, kind.symptom))


def meaning(rule: standing_rules.Approval) -> str:
    return f"{rule.symptom}: {edits.describe(rule.edit)}" if rule.edit else rule.name


def named(connection: Connection, rule: str) -> tuple[Kind, Offer]:
    """Raises Refused."""
    for kind in kinds(connection):
        for offer in kind.offers:
            if offer.rule == rule:
                return kind, offer
    raise Refused("The model offers no such rule. `cases model` lists those that it does.")


def preview(service: CaseService, rule: str, author: Author) -> list[Plan]:
    """What the rule would do to each open case of its kind. Raises Refused."""
    connection = service.connection
    kind, offer = named(connection, rule)
    if offer.approved_by:
        raise Refused(f"The rule {rule} is in force already, so nothing was changed.")
    rules = rules_for(connection, service.checker).with_rule(kind.symptom, offer.edit, author.name)
    chosen = from_json(queries.cases_with_symptom(connection, symptom=kind.symptom), Case)
    batch = service.batch(chosen, rules.needs_letter)
    batch.apply(rules)
    return [
        Plan(case, found.decision)
        if found.decision
        else Plan(case, None, next(iter(found.doubts), "it needs a person as well"), "open")
        for case, found in batch
    ]


def approve(service: CaseService, rule: str, author: Author, plans: list[Plan]) -> None:
    """Put the rule in force, and decide the cases as its preview said. Raises Refused."""
    connection = service.connection
    if privacy.holds_a_guid(author.reason or ""):
        raise Refused("A note may not hold a GUID, since it might be an investor's.")
    with connection.transaction():
        kind, offer = named(connection, rule)
        taught = kind.symptom, offer.edit
        if not standing_rules.approve(connection, rule, author.name, author.reason, *taught):
            raise Refused(f"The rule {rule} is in force already, so nothing was changed.")
        records.record(connection, plans)


def _offer(record: Record, edit: str, approver: str | None, own: list[lessons.Lesson]) -> Offer:
    lacking = record.lacking(edit)
    if approver:
        status = f"in force, approved by {approver}"
    elif lacking is None:
        status = "only with approval"
    elif lacking:
        status = f"acts alone after {lacking} more right"
        status += ", since an undo or the producer took its trust" * record.was_reset
    else:
        status = "trusted to act alone"
    field = next((each for each in FIELDS if record.symptom.startswith(f"{each}.")), "")
    is_doubted = is_contested(edit, own) if approver else record.is_contested(edit)
    if is_doubted or edits.needs_confirming(
        field, edit, approved=bool(approver) or lacking is None
    ):
        status += ", where the event or its accrual confirms it"
        status += ", since some cases were decided otherwise" * is_doubted
    name = _PREFIX + blake2b(f"{record.symptom}\n{edit}".encode(), digest_size=4).hexdigest()
    return Offer(name, edit, edits.describe(edit), record.tally(edit), approver, lacking, status)
