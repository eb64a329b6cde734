"""Sending facts from a file through the corrected topic, where they meet the usual checks."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import starmap
from pathlib import Path

from msgspec import Struct, structs

from dataflow.admin.amend import amendments, effects
from dataflow.admin.amend.amendments import Dating
from dataflow.admin.amend.record import Author, record
from dataflow.admin.backfill.event_files import holds_events, read_events
from dataflow.admin.backfill.exports import read_export
from dataflow.admin.backfill.message import Message, foresee
from dataflow.admin.backfill.statements import LINES_AT_ONCE, BadLine, Line, Stated, precision_of
from dataflow.admin.progress import Advance, silent
from dataflow.domain.batch import of as as_columns
from dataflow.domain.columns import batches
from dataflow.domain.contract import Contract, Outcome, UnknownStatus, event_for
from dataflow.domain.envelope import unwrap
from dataflow.domain.facts import COUNTED_KINDS, IMPORT_PREFIX, Fact, differing_terms
from dataflow.domain.limits import DEFAULT_LIMITS, EXPLANATIONS, Limits
from dataflow.domain.values import Invalid
from dataflow.errors import Fatal, Unavailable
from dataflow.kafka.cluster import Cluster
from dataflow.kafka.sender import Sender
from dataflow.settings import KafkaSettings
from dataflow.store import schema, table
from dataflow.store.connection import Connection, snapshot
from dataflow.store.ledger import conflicts_of, facts_of
from dataflow.store.rows import RowChange


class Import(Struct):
    shadow: bool
    new: list[Fact] = []
    conflicting: list[Fact] = []  # they will wait as conflicts
    times: dict[tuple[str, str], datetime] = {}  # for facts that the ledger has undated
    known: int = 0
    voided: int = 0  # known, and they stay voided
    waiting: int = 0  # known only as conflicts
    assumed: int = 0  # new, with the accrual's amount for lack of their own
    set_aside: int = 0  # new, but in a currency that their row won't show
    bad_lines: list[BadLine] = []
    rows: list[RowChange] = []
    number: int | None = None  # of its amendment, once it has been made

    @property
    def undated(self) -> int:
        return sum(not (fact.completed_at or fact.occurred_at) for fact in self.new)


def read_any(
    path: Path,
    contract: Contract,
    decimal_mark: str | None = None,
    advance: Advance = silent,
) -> Iterator[Line]:
    if not path.is_file():
        raise Fatal(f"{path} is a pipe or a device, which can't be read twice. Save it to a file.")
    if holds_events(path):
        return starmap(_line, foresee(read_events(path), contract))
    return read_export(path, contract, decimal_mark, advance)


def _line(message: Message, outcome: Outcome) -> Line:
    number = message.line or 0
    if isinstance(outcome, Invalid):
        return BadLine(number, outcome.reason)
    if isinstance(outcome, UnknownStatus):
        return BadLine(number, "ToStatus.unknown")
    return Stated(number, [outcome], precision_of(unwrap([message.value])["DealCompletedAt"][0]))


def preview(
    connection: Connection, lines: Iterator[Line], limits: Limits = DEFAULT_LIMITS
) -> Import:
    """Reads the whole file, and keeps in memory only what there is to send."""
    with snapshot(connection), connection.unhurried():
        plan = Import(schema.is_shadow(connection))
        sending: defaultdict[tuple[str, str], list[Fact]] = defaultdict(list)
        for batch in batches(lines, LINES_AT_ONCE):
            plan.bad_lines += [line for line in batch if isinstance(line, BadLine)]
            good = [line for line in batch if isinstance(line, Stated)]
            counted = facts_of(connection, {line.facts[0].accrual_id for line in good})
            held = defaultdict(list)
            for fact in counted + conflicts_of(connection, {f.accrual_id for f in counted}):
                held[fact.accrual_id, fact.kind].append(fact)
            beyond = _out_of_range(good, held, limits)
            plan.bad_lines += beyond.values()
            for line in (line for place, line in enumerate(good) if place not in beyond):
                for fact in line.facts:
                    key = fact.accrual_id, fact.kind
                    if news := _sort(plan, line, fact, held.get(key, []), sending.get(key, [])):
                        sending[key].append(news)
        plan.bad_lines.sort(key=lambda bad: bad.line)
        plan.rows = effects.of(connection, plan.new).rows
        plan.set_aside = _count_set_aside(connection, plan)
    return plan


def _out_of_range(
    lines: list[Stated], held: Mapping[tuple[str, str], list[Fact]], limits: Limits
) -> dict[int, BadLine]:
    """By their place, the lines with a fact that is out of range, and that isn't known already."""
    stated = [(place, fact) for place, line in enumerate(lines) for fact in line.facts]
    bad = {}
    for at, fault in limits.faults(as_columns([fact for _, fact in stated])).items():
        place, fact = stated[at]
        line, known = lines[place], held.get((fact.accrual_id, fact.kind), [])
        if all(differing_terms(each, line.beside(fact, known[0])) for each in known):
            why = f"{fault.reason}: {EXPLANATIONS[fault.reason]}"
            bad[place] = BadLine(line.line, why, fact.accrual_id)
    return bad


def _sort(
    plan: Import, line: Stated, fact: Fact, held: list[Fact], sending: list[Fact]
) -> Fact | None:
    """Adds the fact to the plan, and returns what to send. `held` starts with the ledger's."""
    if not held and not sending:
        plan.new.append(fact)
        plan.assumed += fact.kind in line.assumed
        return fact
    first = (held or sending)[0]
    fact = line.beside(fact, first)
    if all(differing_terms(other, fact) for other in held + sending):
        plan.conflicting.append(fact)
        return fact
    plan.known += 1
    if held and differing_terms(first, fact):
        plan.waiting += 1
    elif held:
        plan.voided += first.voided
        if fact.occurred_at and not first.occurred_at:
            plan.times.setdefault((fact.accrual_id, fact.kind), fact.occurred_at)
    return None


def _count_set_aside(connection: Connection, plan: Import) -> int:
    """A mistyped currency is a valid one, and would otherwise pass without a word."""
    rows = table.stored(connection, {fact.agent_user_id for fact in plan.new})
    rows |= {(change.agent_user_id, change.tenant_id): change.after for change in plan.rows}
    return sum(
        fact.currency_id != row.currency_id
        for fact in plan.new
        if fact.kind in COUNTED_KINDS and (row := rows.get((fact.agent_user_id, fact.tenant_id)))
    )


def apply(
    connection: Connection,
    settings: KafkaSettings,
    plan: Import,
    source: str,
    author: Author,
    advance: Advance = silent,
) -> Import:
    """Fills in the times, and then blocks until Kafka has every new fact."""
    if plan.times:
        plan.number = amendments.apply(connection, Dating(source, plan.times), author).number
    if not (facts := plan.new + plan.conflicting):
        return plan
    Cluster(settings).inputs()  # no record of an import that can't begin
    with connection.transaction():
        touched = [("imported", fact) for fact in facts]
        number = record(connection, "import", source, author, touched)

    sender, done = Sender(settings, settings.corrected_topic), 0
    for batch in batches(facts, LINES_AT_ONCE):
        named = (structs.replace(fact, message_id=_message_id(fact, number)) for fact in batch)
        try:
            sender.send([(fact.accrual_id.encode(), event_for(fact), []) for fact in named])
        except (Fatal, Unavailable) as cause:
            raise Fatal(f"Not every fact was sent; it is safe to import again. {cause}") from None
        done += len(batch)
        advance(done, len(facts))
    return structs.replace(plan, number=number)


def _message_id(fact: Fact, amendment: int) -> str:
    """The prefix tells the worker not to date an event by the moment at which we sent it."""
    if fact.message_id and fact.occurred_at:
        return fact.message_id
    return f"{IMPORT_PREFIX}{amendment}{f':{fact.message_id}' if fact.message_id else ''}"
