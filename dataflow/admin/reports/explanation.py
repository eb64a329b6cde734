"""The facts behind a number: what each added, where it came from, and what was set aside."""

from datetime import datetime
from typing import Any, Final

from msgspec import Struct

from dataflow.domain import counters, folding
from dataflow.domain.facts import CANCELLED, COUNTED_KINDS, CREATED, Fact
from dataflow.domain.lines import Lines
from dataflow.domain.origin import Origin
from dataflow.domain.periods import Period, Sums
from dataflow.domain.totals import Counters, RowKey, Totals
from dataflow.store import entries as stored_entries
from dataflow.store import explanations, rows, runs, table
from dataflow.store.connection import Connection, snapshot
from dataflow.store.explanations import About, Correction, Withheld
from dataflow.store.ledger import facts_of

# The fields of a fact that JSON and CSV show as they are. An entry says the rest in other words.
FIELDS: Final = [
    name
    for name in Fact.__struct_fields__
    if name not in ("voided", "topic_number", "kafka_partition", "kafka_offset")
]


class Entry:
    """One statement of a fact, and what became of it."""

    def __init__(self, fact: Fact, topics: dict[int, str], set_aside: str | None = None) -> None:
        self.fact = fact
        topic = topics.get(fact.topic_number)  # an import is recorded before it has one
        self.origin = Origin(topic, fact.kafka_partition, fact.kafka_offset) if topic else None
        self.time = fact.completed_at or fact.occurred_at  # None if it is undated
        self.added: Sums | None = None  # None if it counts for nothing
        # Why it doesn't count: voided, other-currency, conflict or unknown-status.
        self.set_aside = "voided" if fact.voided else set_aside
        self.notes: list[str] = []  # awaits-creation, unmapped-reason, and the anomalies

    def as_dict(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("origin", "added", "set_aside", "notes")}
        dated = {"at": self.time, "undated": self.time is None}
        return {n: getattr(self.fact, n) for n in FIELDS} | own | dated


class Amended(Struct):
    """What an amendment did to one statement of a fact."""

    amendment: int
    outcome: str
    made_at: datetime
    made_by: str
    reason: str | None
    fact: Entry


class ExplainedRow(Struct):
    agent_user_id: str
    tenant_id: str
    table: Counters | None
    ledger: Counters
    agrees: bool
    set_aside: list[Counters]  # its totals in other currencies
    undated: Sums | None  # what those of the listed facts that have no time added to it


class Explanation(Struct):
    shadow: bool
    rows: list[ExplainedRow]
    facts: list[Entry]
    conflicts: list[Entry]
    unknown_statuses: list[Entry]
    amendments: list[Amended]
    withheld: list[Withheld]
    corrections: list[Correction]

    def keep_only(self, period: Period) -> None:
        """Leave out the statements of other times. The rows stay the lifetime's."""
        for listed in (self.facts, self.conflicts, self.unknown_statuses):
            listed[:] = [entry for entry in listed if period.includes(entry.time)]

    @property
    def is_empty(self) -> bool:
        return not any(getattr(self, name) for name in self.__struct_fields__ if name != "shadow")


def of_agent(connection: Connection, agent_id: str, tenant_id: str | None = None) -> Explanation:
    with snapshot(connection):
        accruals = explanations.accruals_of(connection, agent_id, tenant_id)
        return explain(connection, About(accruals, agent_id, tenant_id))


def explain(connection: Connection, about: About) -> Explanation:
    """The facts of the accruals: if an agent or a tenant is given, only those that name it."""

    def is_ours(agent: str, tenant: str) -> bool:
        return about.agent in (None, agent) and about.tenant in (None, tenant)

    with snapshot(connection):
        run, topics = runs.latest(connection), explanations.topic_names(connection)
        shadow = run is not None and run.shadow
        facts = facts_of(connection, about.accruals)
        entries = [Entry(f, topics) for f in facts if is_ours(f.agent_user_id, f.tenant_id)]
        keys = {(entry.fact.agent_user_id, entry.fact.tenant_id) for entry in entries}
        agents = {about.agent} if about.agent else {agent for agent, _ in keys}
        held = table.stored(connection, agents)
        totals = counters.by_row(rows.totals_of_agents(connection, agents))
        keys |= {key for key in held if about.agent and is_ours(*key)}
        _account_for(connection, entries, facts, totals)
        keys &= {*held, *totals}
        shown = Lines.of(totals[key][0] if key in totals else Totals(*key, "") for key in keys)
        due = held | {
            (c.agent_user_id, c.tenant_id): c.after for c in rows.changes(connection, shown)
        }
        unknown = explanations.unknown_statuses(connection, about)
        return Explanation(
            shadow,
            [
                _row(key, held.get(key), due[key], totals.get(key, []), entries)
                for key in sorted(keys)
            ],
            entries,
            [Entry(each, topics, "conflict") for each in explanations.conflicts(connection, about)],
            [Entry(each, topics, "unknown-status") for each in unknown],
            [
                Amended(a.amendment, a.outcome, a.made_at, a.made_by, a.reason, Entry(a, topics))
                for a in explanations.amended(connection, about)
            ],
            explanations.withheld(connection, about) if shadow else [],
            explanations.corrections(connection, about),
        )


def _account_for(
    connection: Connection,
    entries: list[Entry],
    facts: list[Fact],
    totals: dict[RowKey, list[Totals]],
) -> None:
    """`facts` are the entries' own, and whatever else the ledger has on the same accruals."""
    by_key = {(entry.fact.accrual_id, entry.fact.kind): entry for entry in entries}
    for stored in stored_entries.of_accruals(connection, list({a for a, _ in by_key})):
        if entry := by_key.get((stored.accrual_id, stored.kind)):
            entry.time, row = stored.at, totals.get((stored.agent_user_id, stored.tenant_id))
            if row and row[0].currency_id != stored.currency_id:
                entry.set_aside = "other-currency"
            else:
                entry.added = stored.added
    for accrual, anomaly in folding.anomalies(facts):
        if noted := by_key.get((accrual, CANCELLED)) or by_key.get((accrual, CREATED)):
            noted.notes.append(anomaly)

    unmapped = set(explanations.unmapped_reasons(connection))
    created = {fact.accrual_id for fact in facts if fact.kind == CREATED}
    for (accrual, kind), entry in by_key.items():
        if kind in COUNTED_KINDS and accrual not in created and not entry.set_aside:
            entry.notes.append("awaits-creation")
        if entry.fact.cancel_reason in unmapped and not entry.set_aside:
            entry.notes.append("unmapped-reason")


def _row(
    key: RowKey, held: Counters | None, ledger: Counters, totals: list[Totals], entries: list[Entry]
) -> ExplainedRow:
    undated = [
        entry.added
        for entry in entries
        if entry.added is not None
        and not entry.time
        and (entry.fact.agent_user_id, entry.fact.tenant_id) == key
    ]
    sums = Sums.total(undated) if undated else None
    set_aside = [
        Counters.of(line) for line in sorted(totals[1:], key=lambda line: line.currency_id)
    ]
    return ExplainedRow(*key, held, ledger, ledger == held, set_aside, sums)
