"""Saying what an unknown or outdated value means, for past events as well as future ones."""

from msgspec import Struct, structs

from dataflow.admin.amend import amendments, late_facts
from dataflow.admin.amend.record import Author
from dataflow.correction.cases import filing, listing, records, references
from dataflow.correction.cases.records import Plan
from dataflow.correction.cases.service import CaseService
from dataflow.correction.intake import privacy
from dataflow.correction.intake.checker import Checker, Refused
from dataflow.correction.intake.drafts import KIND, REASON, Change, terms_of
from dataflow.correction.rules.decisions import Action, Decision
from dataflow.correction.rules.evidence import rules_for
from dataflow.correction.rules.repairs import MAPPABLE
from dataflow.domain import values
from dataflow.domain.contract import event_for
from dataflow.domain.facts import CREATED, DEAL_CANCELLED, Fact
from dataflow.domain.spelling import fold_name
from dataflow.domain.values import Invalid
from dataflow.store import cases, mappings, runs
from dataflow.store.connection import Connection
from dataflow.store.rows import RowChange
from dataflow.store.sql import queries


class Effect(Struct):
    lines: list[str] = []  # for a person; they quote no amount
    rows: list[RowChange] = []
    plans: list[Plan] = []  # for the dead letters that have the value


def change(service: CaseService, field: str, old: str, new: str | None, author: Author) -> Effect:
    """Map `old` to `new`, or with None stop doing so, in one transaction. Raises Refused."""
    connection, effect = service.connection, Effect()
    if field not in MAPPABLE:
        raise Refused(f"Only these can be mapped: {', '.join(MAPPABLE)}.")
    try:
        code = values.currency(old)  # a code is compared as a currency's is
    except Invalid:
        raise Refused("The outdated value must be a word, a number or a GUID.") from None
    # The worker itself maps the names of statuses and reasons. A code makes a dead letter.
    is_name = field in (KIND, REASON) and Checker().passes(REASON, old) is not None
    is_reference = references.is_one(field, code)
    amends = is_name or is_reference
    with connection.unhurried(), runs.amending(connection) if amends else connection.transaction():
        if new is not None and is_reference:
            new = references.checked(service, field, code, new)
        elif new is not None:
            new = _meaning(service, field, code, new, is_name=is_name)
        earlier = [
            each
            for each in mappings.listed(connection)
            if each.field == field
            and (fold_name(each.old) == fold_name(code) if is_name else each.old == code)
        ]
        if new is None and not earlier:
            raise Refused("There is no such mapping.")
        for each in earlier:
            queries.remove_mapping(connection, field=field, old=each.old)
        if new is not None:
            queries.set_mapping(connection, field=field, old=code, new=new, by=author.name)
        now = f"means {new}" if new else "is no longer mapped"
        effect.lines.append(f"From now on, {field} {old} {now}.")

        if is_reference:
            before = earlier[0].new if earlier else None
            effect.rows, lines = references.amend(connection, field, code, before, new, author)
            effect.lines += lines
        elif is_name and field == REASON:
            amended = amendments.map_reason(connection, old, new, author)
            effect.rows = amended.rows
            back = f"the reason {new}" if new else "their own reason again"
            effect.lines.append(f"Past facts that now have {back}: {len(amended.edits):,}.")
            if earlier and earlier[0].new != new:
                effect.lines.append(
                    f"Events that arrived while it was mapped keep the reason {earlier[0].new}, "
                    "since the ledger never had their own. To change one, import it with the "
                    "right reason and accept its conflict."
                )
        elif earlier and earlier[0].new != new:
            effect.lines.append(
                f"Events that have been counted as {earlier[0].new} stay so. "
                "Use `void` on any that should not count."
            )
        if is_name and field == KIND and new:
            _count_past_events(connection, old, new, author, effect)
        if new:
            batch = service.batch(listing.with_code(connection, field, code))
            batch.apply(rules_for(connection, service.checker))
            for case, found in batch:
                doubt = next(iter(found.doubts), "it needs a person as well")
                effect.plans.append(Plan(case, found.decision, doubt, "open"))
            records.record(connection, effect.plans)
        if effect.rows and (run := runs.latest(connection)) and run.shadow:
            effect.lines.append("In shadow only the ledger changes, and no row.")
    return effect


def _meaning(service: CaseService, field: str, old: str, new: str, *, is_name: bool) -> str:
    """The stored form of `new`. Refuses a mapping that could never change anything."""
    new = service.checker.typed(field, new)
    if not new or (field, new) == (KIND, CREATED):
        raise Refused(f"That is no {field} that an event can have.")
    if fold_name(old) == fold_name(new):
        raise Refused("Those two are the same value already.")
    if field == REASON and is_name:
        is_understood = values.cancel_reason(old) == DEAL_CANCELLED
    else:
        is_understood = service.checker.passes(field, old) not in (None, CREATED)
    if is_understood and not listing.with_code(service.connection, field, old):
        raise Refused("That value is valid, so its events count as they are.")
    if not (is_name or privacy.has_safe_shape(field, old)):
        raise Refused(f"Only a short number can be mapped as a {field}: no case keeps any other.")
    return new


def _count_past_events(
    connection: Connection, old: str, new: str, author: Author, effect: Effect
) -> None:
    """They are the producer's own events, so they enter the ledger as such, not as repairs."""
    if values.loggable(old) != old:
        effect.lines.append(
            "The worker doesn't store a status like this one, so past events are not counted yet. "
            "`rebuild` counts those that Kafka still has."
        )
        return
    filing.file_events(connection)
    unknown = cases.uncounted(connection, conflicts=False)
    events = [each for each in unknown if fold_name(each.kind) == fold_name(old)]
    worker, facts = Checker(meanings=mappings.meanings(connection)), []
    for event in events:
        read = worker.read("status-changes", event_for(event), [])
        mapped = ("kind", "cancel_reason", "tenant_id", "currency_id")
        meant = structs.replace(event.fact, **{name: getattr(read, name) for name in mapped})
        facts.append(structs.replace(meant, voided=event.case_state == "dropped"))
    counted = late_facts.count(connection, facts, f"status {old} as {new}", author)

    filing.file_events(connection)

    ends: list[tuple[list[Fact], Action, str]] = [
        (counted.new, "amend", "its status is mapped"),
        (counted.duplicates, "close", "the ledger has its fact, in the same terms"),
        (counted.conflicts, "close", "the ledger has its fact, so it is a conflict now"),
    ]
    changes = [Change(KIND, old, new, "it is mapped")]
    decisions = {
        fact.origin: Decision("rule", author.name, action, why, changes, terms_of(fact))
        for some, action, why in ends
        for fact in some
    }
    origins = {e.case_id: e.origin for e in events if e.case_id and e.case_state == "open"}
    ended = listing.get(connection, list(origins))
    records.record(connection, [Plan(case, decisions[origins[case.id]]) for case in ended])
    dropped = sum(fact.voided for fact in facts)
    live = sum(not fact.voided for fact in counted.new)
    others = {
        "Already in the ledger": sum(not fact.voided for fact in counted.duplicates),
        "In conflict with the ledger (`cases list --group Conflict`)": len(counted.conflicts),
        "Dropped earlier, and still not counted": dropped,
    }
    effect.rows = counted.rows
    effect.lines.append(f"Past events that are now in the ledger as {new}: {live:,}.")
    effect.lines += [f"{what}: {number:,}." for what, number in others.items() if number]
