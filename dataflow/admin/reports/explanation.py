"""The facts behind a number: what each added, where it came from, and what was set aside."""

from decimal import localcontext
from typing import Any

from msgspec import structs

from dataflow.admin.reports import folding, table
from dataflow.admin.reports.entries import (
    Added,
    Amended,
    Correction,
    Entry,
    ExplainedRow,
    Explanation,
    Origin,
    Withheld,
)
from dataflow.admin.reports.table import COUNTERS, Counters
from dataflow.admin.reports.verification import as_written
from dataflow.domain.accruals import Accruals, Change
from dataflow.domain.counters import Row, RowKey
from dataflow.domain.facts import CANCELLED, COUNTED_KINDS, CREATED, EXACT, Fact
from dataflow.store import runs
from dataflow.store.connection import Connection, snapshot
from dataflow.store.ledger import facts_of
from dataflow.store.sql import queries

_FACT_COLUMNS = len(Fact.__struct_fields__)


def of_agent(connection: Connection, agent_id: str, tenant_id: str | None = None) -> Explanation:
    with snapshot(connection):
        accruals = queries.accruals_of_agent(connection, agent=agent_id, tenant=tenant_id)
        facts = facts_of(connection, accruals)
        own = [fact for fact in facts if fact.agent_user_id == agent_id]
        own = [fact for fact in own if tenant_id in (None, fact.tenant_id)]
        held = table.stored(connection, [agent_id])
        keys = {key for key in held if tenant_id in (None, key[1])}
        about = {"accruals": accruals, "agent": agent_id, "tenant": tenant_id}
        return _explain(connection, about, own, facts, keys, held, folding.fold(own))


def of_accrual(connection: Connection, accrual_id: str) -> Explanation:
    with snapshot(connection):
        facts = facts_of(connection, [accrual_id])
        agents = {fact.agent_user_id for fact in facts}
        folded: dict[RowKey, Row] = {}
        for batch in folding.by_agent(connection, agents):
            folded |= folding.fold(batch)
        about = {"accruals": [accrual_id], "agent": None, "tenant": None}
        held = table.stored(connection, agents)
        return _explain(connection, about, facts, facts, set(), held, folded)


def of_part(connection: Connection, agent_id: str, accruals: list[str]) -> Explanation:
    """Some of an agent's accruals, without reading the rest. So it has no `rows` to compare."""
    with snapshot(connection):
        facts = facts_of(connection, accruals)
        own = [fact for fact in facts if fact.agent_user_id == agent_id]
        held, folded = table.stored(connection, [agent_id]), folding.fold(own)
        for key in folded.keys() & held.keys():
            folded[key].currency_id = held[key].currency_id or folded[key].currency_id
        about = {"accruals": accruals, "agent": agent_id, "tenant": None}
        return structs.replace(
            _explain(connection, about, own, facts, set(), held, folded), rows=[]
        )


def _explain(
    connection: Connection,
    about: dict[str, Any],
    own: list[Fact],
    related: list[Fact],
    keys: set[RowKey],
    held: dict[RowKey, Counters],
    folded: dict[RowKey, Row],
) -> Explanation:
    """`related` is `own`, and whatever else the ledger has on the same accruals."""
    run, topics = runs.latest(connection), dict(queries.topic_names(connection))
    shadow = run is not None and run.shadow

    rows = []
    for key in sorted(keys | {(fact.agent_user_id, fact.tenant_id) for fact in own}):
        if key in held or key in folded:
            ledger = as_written(Counters.of(folded.get(key)), held.get(key))
            rows.append(ExplainedRow(*key, held.get(key), ledger, ledger == held.get(key)))

    entries = {(fact.accrual_id, fact.kind): _entry(fact, topics) for fact in own}
    _account_for(entries, related, folded)
    conflicts = [
        _entry(Fact(*row), topics, "conflict")
        for row in queries.conflicts_about(connection, **about)
    ]
    amendments = [
        Amended(*row[_FACT_COLUMNS:], fact=_entry(Fact(*row[:_FACT_COLUMNS]), topics))  # type: ignore[misc]
        for row in queries.amendments_of(connection, **about)
    ]
    withheld = [
        Withheld(Origin(topics[topic], partition, offset), reason, accrual)
        for topic, partition, offset, reason, accrual in queries.withheld_of(connection, **about)
        if shadow
    ]
    corrections = [Correction(*row) for row in queries.corrections_of(connection, **about)]
    facts = list(entries.values())
    return Explanation(shadow, rows, facts, conflicts, amendments, withheld, corrections)


def _account_for(
    entries: dict[tuple[str, str], Entry], facts: list[Fact], folded: dict[RowKey, Row]
) -> None:
    # Creations come first, so that a reversal shows on its cancellation.
    sifted = Accruals().sift([fact for fact in facts if not fact.voided])
    created = {fact.accrual_id for fact in facts if fact.kind == CREATED}
    for change in sifted.changes:
        fact = change[0]
        if entry := entries.get((fact.accrual_id, fact.kind)):
            if fact.currency_id == folded[fact.agent_user_id, fact.tenant_id].currency_id:
                entry.added = _added(change)
            else:
                entry.set_aside = "other-currency"
    for anomaly, fact in sifted.anomalies:
        for kind in (CANCELLED, CREATED):
            if entry := entries.get((fact.accrual_id, kind)):
                entry.notes.append(anomaly)
                break
    for entry in entries.values():
        if entry.kind in COUNTED_KINDS and entry.accrual_id not in created and not entry.set_aside:
            entry.notes.append("awaits-creation")


def _added(change: Change) -> Added:
    row = Row("", "", "")
    with localcontext(EXACT):
        row.count(*change)
    return Added(*[getattr(row, name) for name in COUNTERS.values()])


def _entry(fact: Fact, topics: dict[int, str], set_aside: str | None = None) -> Entry:
    topic = topics.get(fact.topic_number)
    return Entry(
        *(fact.accrual_id, fact.kind, fact.agent_user_id, fact.tenant_id, fact.currency_id),
        *(fact.amount, fact.cancel_reason, fact.completed_at, fact.message_id, fact.occurred_at),
        Origin(topic, fact.kafka_partition, fact.kafka_offset) if topic else None,
        set_aside="voided" if fact.voided else set_aside,
    )
