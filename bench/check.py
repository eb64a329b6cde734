"""Comparing what a run left in PostgreSQL with the reference."""

import psycopg

from bench.reference import Expected, Row, Sums
from bench.servers import PARTITIONS

_ROWS = """
    SELECT agent_user_id::text || tenant_id::text, currency_id, deals_won_count, deals_lost_count,
           commission_accrued_total, commission_paid_total, first_activity_at, last_activity_at
    FROM rewards.agent_performance
"""
# The facts that a run starts with name a partition that no topic has.
_LEDGER = f"""
    SELECT kind, count(*), sum(amount),
           sum(('x' || right(accrual_id::text, 8))::bit(32)::bigint),
           sum(('x' || right(message_id, 8))::bit(32)::bigint),
           sum(kafka_partition), sum(kafka_offset)
    FROM rewards.agent_performance_facts
    WHERE kafka_partition < {PARTITIONS}
    GROUP BY kind
"""
_INDEXES = """
    SELECT indexname, indexdef FROM pg_indexes
    WHERE (schemaname, tablename) = ('rewards', 'agent_performance_facts')
"""


class Failed(Exception):
    """A run crashed, hung or left a wrong result, so it has no figures."""


def ledger_indexes(connection: psycopg.Connection) -> dict[str, str]:
    """The statement that builds each, by name."""
    return dict(connection.execute(_INDEXES).fetchall())


def check(connection: psycopg.Connection, expected: Expected, indexes: dict[str, str]) -> None:
    if missing := indexes.keys() - ledger_indexes(connection).keys():
        raise Failed(f"the ledger lacks {', '.join(sorted(missing))}")

    ledger = {kind: Sums(*sums) for kind, *sums in connection.execute(_LEDGER)}
    if ledger != expected.ledger:
        raise Failed(f"the ledger sums to {ledger}, not {expected.ledger}")

    rows = {key: Row(*row) for key, *row in connection.execute(_ROWS, binary=True)}
    if rows != expected.rows:
        wrong = [key for key in rows | expected.rows if rows.get(key) != expected.rows.get(key)]
        found, right = rows.get(wrong[0]), expected.rows.get(wrong[0])
        raise Failed(f"{len(wrong)} rows are wrong. One is {found}, not {right}")
