"""The totals, and the shared table's rows that show them.

Values are absolute, so writing them twice changes nothing.
"""

from collections.abc import Collection, Iterable
from datetime import datetime
from decimal import Decimal, localcontext
from functools import cache
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from dataflow.domain import amounts
from dataflow.domain.facts import EXACT
from dataflow.domain.lines import NEVER, Lines, WholeRows
from dataflow.domain.totals import COUNTERS, SHOWN_COLUMNS, SUMS, Counters, RowKey, Totals
from dataflow.store import binary
from dataflow.store.binary import Encoded
from dataflow.store.connection import Connection
from dataflow.store.sql import queries, select

_TYPES = {
    "agent_user_id": "uuid",
    "tenant_id": "uuid",
    "currency_id": "text",
    **{name: "numeric" if kind is Decimal else "int8" for name, kind in SUMS.items()},
    **dict.fromkeys(NEVER, "timestamptz"),
    "shown": "bool",
}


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

    def write(self, connection: Connection, rows: WholeRows) -> None:
        """Store the totals, and show them.

        Their key order is kind to the index, and to another writer that locks rows in that order.
        """
        if self.shadow:
            connection.execute(_sql("store_totals"), _arrays(rows))
        else:
            self._show(connection, f"{_sql('store_totals')} RETURNING *", _arrays(rows))

    def mend(self, connection: Connection) -> int:
        """Make every row show its totals, whoever has edited it. Returns how many didn't."""
        if self.shadow:
            return 0
        with connection.unhurried():
            changed = self._show(connection, _sql("all_totals"), {})
            return changed + connection.execute(_sql("zero_rows_without_totals")).rowcount

    def _show(self, connection: Connection, source: str, parameters: dict[str, Encoded]) -> int:
        statement = _sql("write_rows", "uuid" if self.guid_currencies else "text", source)
        ((changed,),) = connection.execute(statement, parameters)
        return int(changed)


def changes(connection: Connection, lines: Lines) -> list[RowChange]:
    """What showing these totals would do to the table. It writes nothing."""
    query, width = _sql("rows_that_would_change"), len(SHOWN_COLUMNS)
    return [
        RowChange(
            agent, tenant, Counters(*both[:width]) if exists else None, Counters(*both[width:])
        )
        for rows in lines.whole_rows()
        for agent, tenant, exists, *both in connection.execute(query, _arrays(rows))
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


def _arrays(rows: WholeRows) -> dict[str, Encoded]:
    """The parameters of `given_lines`."""
    records, keys = rows.lines.records, rows.lines.records["key"]
    digests, codes = np.unique(keys[:, 4], return_inverse=True)
    currencies = np.array([rows.lines.currencies[each].encode() for each in digests.tolist()])
    columns = {"agent_user_id": keys[:, 0:2], "tenant_id": keys[:, 2:4], "shown": rows.shown}
    columns["currency_id"] = currencies[codes]
    sizes = {"currency_id": np.char.str_len(currencies)[codes]}
    for name, kind in SUMS.items():
        sums = records[name]
        if kind is Decimal:
            columns[name] = binary.numerics(amounts.carried(sums), sums[:, amounts.PLACES])
        else:
            columns[name] = sums.astype(">i8")
    for name, never in NEVER.items():
        columns[name] = (records[name] - binary.SINCE_1970).astype(">i8")
        sizes[name] = np.where(records[name] == never, -1, 8)
    return {n: binary.array(kind, columns[n], sizes.get(n)) for n, kind in _TYPES.items()}


@cache
def _sql(name: str, currency: str = "text", source: str = "") -> str:
    """A query of `rows.sql`, with the lists of columns that the domain gives."""

    def each(template: str, names: Iterable[str]) -> str:
        return ", ".join(map(template.format, names))

    counters, totals = COUNTERS.values(), Totals.__struct_fields__
    arrays = (f"unnest((SELECT %({name})b::{_TYPES[name]}[])) AS {name}" for name in totals)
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
        "given_lines": queries.given_lines.sql.format(arrays=", ".join(arrays)),
    }
    as_written = queries.row_as_written.sql.format(**parts)
    return str(getattr(queries, name).sql.format(**parts, as_written=as_written))
