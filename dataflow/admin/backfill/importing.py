"""Sending facts from a file through the corrected topic, where they meet the usual checks."""

from collections import defaultdict
from collections.abc import Iterator

from confluent_kafka import KafkaError
from msgspec import Struct, structs

from dataflow.admin.amend import effects
from dataflow.admin.amend.effects import RowChange
from dataflow.admin.amend.record import Author, record
from dataflow.admin.backfill.statements import LINES_AT_ONCE, BadLine, Line, Stated
from dataflow.admin.progress import Advance, silent
from dataflow.admin.reports import table
from dataflow.domain.columns import batches
from dataflow.domain.contract import event_for
from dataflow.domain.facts import COUNTED_KINDS, IMPORT_PREFIX, Fact, differing_terms
from dataflow.errors import Fatal
from dataflow.kafka import clients
from dataflow.kafka.cluster import Cluster
from dataflow.settings import KafkaSettings
from dataflow.store import schema
from dataflow.store.connection import Connection, snapshot
from dataflow.store.ledger import conflicts_of, facts_of

_TUNING = {"enable.idempotence": True, "message.timeout.ms": 30_000, "linger.ms": 20}


class Import(Struct):
    shadow: bool
    new: list[Fact] = []
    conflicting: list[Fact] = []  # they will wait as conflicts
    known: int = 0
    set_aside: int = 0  # new, but in a currency that their row won't show
    bad_lines: list[BadLine] = []
    rows: list[RowChange] = []


def preview(connection: Connection, lines: Iterator[Line]) -> Import:
    """Reads the whole file, and keeps in memory only what there is to send."""
    with snapshot(connection), connection.unhurried():
        plan = Import(schema.is_shadow(connection))
        sending: defaultdict[tuple[str, str], list[Fact]] = defaultdict(list)
        for batch in batches(lines, LINES_AT_ONCE):
            plan.bad_lines += [line for line in batch if isinstance(line, BadLine)]
            facts = [fact for line in batch if isinstance(line, Stated) for fact in line.facts]
            counted = facts_of(connection, {fact.accrual_id for fact in facts})
            held = defaultdict(list)
            for fact in counted + conflicts_of(connection, {f.accrual_id for f in counted}):
                held[fact.accrual_id, fact.kind].append(fact)
            for fact in facts:
                key = fact.accrual_id, fact.kind
                others = held.get(key, []) + sending.get(key, [])
                if all(differing_terms(other, fact) for other in others):
                    (plan.conflicting if others else plan.new).append(fact)
                    sending[key].append(fact)
                else:
                    plan.known += 1
        edits = [(None, fact) for fact in plan.new]
        plan.rows = effects.row_changes(connection, edits, shadow=plan.shadow)
        plan.set_aside = _count_set_aside(connection, plan)
    return plan


def _count_set_aside(connection: Connection, plan: Import) -> int:
    """A mistyped currency is a valid one, and would otherwise pass without a word."""
    rows = table.stored(connection, {fact.agent_user_id for fact in plan.new})
    rows |= {(change.agent_user_id, change.tenant_id): change.after for change in plan.rows}
    return sum(
        fact.currency_id != row.currency_id
        for fact in plan.new
        if fact.kind in COUNTED_KINDS and (row := rows.get((fact.agent_user_id, fact.tenant_id)))
    )


def send(
    connection: Connection,
    settings: KafkaSettings,
    plan: Import,
    source: str,
    author: Author,
    advance: Advance = silent,
) -> int:
    """Blocks until Kafka has every fact. Returns the number of the amendment that records it."""
    Cluster(settings).inputs()  # no record of an import that can't begin
    facts = plan.new + plan.conflicting
    with connection.transaction():
        touched = [("imported", fact) for fact in facts]
        number = record(connection, "import", source, author, touched)

    errors: list[KafkaError] = []
    producer = clients.producer(settings, _TUNING)
    done = 0
    for batch in batches(facts, LINES_AT_ONCE):
        for fact in batch:
            producer.produce(
                settings.corrected_topic,
                event_for(
                    structs.replace(fact, message_id=fact.message_id or f"{IMPORT_PREFIX}{number}")
                ),
                fact.accrual_id,
                on_delivery=lambda error, _: errors.append(error) if error else None,
            )
        producer.flush()
        if errors:
            cause = clients.translate(errors[0], f"topic {settings.corrected_topic}")
            raise Fatal(f"Not every fact was sent; it is safe to import again. {cause}")
        done += len(batch)
        advance(done, len(facts))
    return number
