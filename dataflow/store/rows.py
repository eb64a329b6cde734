"""The totals, and the shared table's rows that show them.

Values are absolute, so writing them twice changes nothing.
"""

from collections.abc import Collection, Iterable
from datetime import datetime
from decimal import localcontext
from functools import cache
from typing import NamedTuple

from msgspec import Struct

from dataflow.domain.facts import EXACT
from dataflow.domain.totals import COUNTERS, SHOWN_COLUMNS, Counters, RowKey, Totals
from dataflow.store.connection import Connection
from dataflow.store.sql import as_json, queries, select

Rows = dict[RowKey, list[Totals]]  # whole rows, each with the currency that it shows first

_ROWS_PER_STATEMENT = 10_000


class RowChange(Struct, gc=False):
    agent_user_id: str
    tenant_id: str
    before: Counters | None  # None if there is no such row yet
    after: Counters

    def effect(self) -> tuple[object, ...]:
        """The part that other facts of the row, arriving meanwhile, leave as it is."""
        before = self.before or Counters()
        with localcontext(EXACT):
            steps = [getattr(self.after, n) - getattr(before, n) for n in COUNTERS.values()]
        return self.agent_user_id, self.tenant_id, self.after.currency_id, *steps


class Oddities(Struct):
    anomalies: int  # accruals both paid and cancelled, or cancelled in another row or currency
    currency_clashes: int  # rows with facts in more than one currency
    awaiting_creation: int  # payments and cancellations of accruals with no Created fact


class Table(NamedTuple):
    """The shared table, as far as writing to it goes. The caller holds the ledger's lock."""

    shadow: bool  # it isn't ours yet, so only the totals are written
    guid_currencies: bool

    def write(self, connection: Connection, rows: Rows) -> int:
        """Store the totals, and show them. Returns how many rows that changed."""
        # In key order: kinder to the index, and to another writer that locks rows in that order.
        keys, changed = sorted(rows), 0
        for start in range(0, len(keys), _ROWS_PER_STATEMENT):
            lines = [
                line for key in keys[start : start + _ROWS_PER_STATEMENT] for line in rows[key]
            ]
            store, parameters = _sql("store_totals"), {"lines": as_json(lines)}
            if self.shadow:
                connection.execute(store, parameters)
            else:
                changed += self._show(connection, f"{store} RETURNING *", parameters)
        return changed

    def mend(self, connection: Connection) -> int:
        """Make every row show its totals, whoever has edited it. Returns how many didn't."""
        if self.shadow:
            return 0
        with connection.unhurried():
            changed = self._show(connection, _sql("all_totals"), {})
            return changed + connection.execute(_sql("zero_rows_without_totals")).rowcount

    def _show(self, connection: Connection, source: str, parameters: dict[str, str]) -> int:
        statement = _sql("write_rows", "uuid" if self.guid_currencies else "text", source)
        ((changed,),) = connection.execute(statement, parameters)
        return int(changed)


def join_by_index(connection: Connection) -> None:
    """For the rest of a transaction that writes few rows."""
    queries.join_by_index(connection)


def changes(connection: Connection, shown: Iterable[Totals]) -> list[RowChange]:
    """What showing these totals would do to the table. It writes nothing."""
    found = connection.execute(_sql("rows_that_would_change"), {"lines": as_json(list(shown))})
    width = len(SHOWN_COLUMNS)
    return [
        RowChange(
            agent, tenant, Counters(*both[:width]) if exists else None, Counters(*both[width:])
        )
        for agent, tenant, exists, *both in found
    ]


def totals_of(connection: Connection, keys: Collection[RowKey]) -> list[Totals]:
    agents, tenants = ("{" + ",".join([key[part] for key in keys]) + "}" for part in (0, 1))
    return select(connection, queries.totals_of_rows, Totals, agents=agents, tenants=tenants)


def totals_of_agents(connection: Connection, agents: Collection[str]) -> list[Totals]:
    """Those that have any fact, row by row, each with the currency that it shows first."""
    return select(connection, queries.totals_of_agents, Totals, agents=list(agents))


def forget_totals(connection: Connection) -> None:
    queries.forget_totals(connection)


def activity_without(
    connection: Connection, line: Totals, accruals: Collection[str]
) -> tuple[datetime | None, datetime | None]:
    """The line's first and last activity but for these accruals, from all the agent's facts."""
    account = {name: getattr(line, name) for name in ("agent_user_id", "tenant_id", "currency_id")}
    first, last = queries.activity_without(connection, **account, accruals=list(accruals))
    return first, last


def oddities(connection: Connection) -> Oddities:
    return select(connection, queries.oddities, Oddities)[0]


def has_counters(connection: Connection) -> bool:
    ((found,),) = connection.execute(_sql("has_counters"))
    return bool(found)


@cache
def _sql(name: str, currency: str = "text", source: str = "") -> str:
    """A query of `rows.sql`, with the lists of columns that the domain gives."""

    def each(template: str, names: Iterable[str]) -> str:
        return ", ".join(map(template.format, names))

    counters, totals = COUNTERS.values(), Totals.__struct_fields__
    parts = {
        "source": source,
        "currency": currency,
        "counters": each("{}", counters),
        "zeros": each("0", counters),
        "new_counters": each("new.{}", counters),
        "held_counters": each("coalesce(stored.{}, 0)", counters),
        "columns": each("{}", SHOWN_COLUMNS),
        "stored_columns": each("stored.{}", SHOWN_COLUMNS),
        "totals": each("{}", totals),
        "excluded_totals": each("excluded.{}", totals),
        "earlier_totals": queries.earlier_totals.sql,
    }
    as_written = queries.row_as_written.sql.format(**parts)
    return str(getattr(queries, name).sql.format(**parts, as_written=as_written))
