"""Bringing the schema up to date."""

from pathlib import Path

from dataflow.errors import Fatal, Stale
from dataflow.store import entries, rows, runs, shared_table
from dataflow.store.connection import Connection
from dataflow.store.sql import queries

_REVISIONS = sorted(
    path.name[:4] for path in Path(__file__).parent.glob("migrations/versions/*.sql")
)


def setup_sql(current: str | None = None) -> str:
    """What takes schema `rewards` from revision `current` to the latest."""
    # Alembic takes 0.3 s to import, and most starts have nothing to migrate.
    from dataflow.store.migrations import upgrade_sql

    return f"{upgrade_sql(current)}{queries.create_indexes.sql}\n{entries.view_sql()}\n"


def printable_sql() -> str:
    return f"BEGIN;\n\n{queries.create_schema.sql}\n\n{setup_sql()}\nCOMMIT;"


def is_current(connection: Connection) -> bool:
    return _revision(connection) == _REVISIONS[-1]


def require_current(connection: Connection) -> None:
    if not is_current(connection):
        raise Stale(
            "the tables aren't there, or are those of an earlier release; "
            "`agent-performance init` makes or migrates them"
        )


def is_shadow(connection: Connection) -> bool:
    """Whether the table holds counters that we didn't write, and nobody has adopted them."""
    shadow = (
        queries.latest_run_is_shadow(connection) if queries.has_migrations(connection) else None
    )
    return shared_table.has_counters(connection) if shadow is None else bool(shadow)


def table(connection: Connection) -> rows.Table:
    return rows.Table(is_shadow(connection), shared_table.needs_guid_currencies(connection))


def migrate(connection: Connection) -> None:
    """Check the shared table, unless it isn't ours to write yet, and apply what is missing.

    The caller holds the lease, or has locked out a release that knows none.
    """
    with connection.transaction():
        if not is_shadow(connection):
            shared_table.check(connection)
        current = _revision(connection)
        if current == _REVISIONS[-1]:
            return
        if not queries.schema_exists(connection):
            queries.create_schema(connection)
        with connection.unhurried():
            runs.lock_ledger(connection)
            connection.execute(setup_sql(current).encode())
        if current is not None:
            _recompute(connection)


def _recompute(connection: Connection) -> None:
    """A release may change the rules. The rows are to be the fold of the ledger in every commit."""
    from dataflow.store import whole_ledger  # NumPy and Arrow, which most commands don't need

    whole_ledger.replace_totals(connection, table(connection), whole_ledger.fold(connection))


def check_grants(connection: Connection) -> None:
    """Stop now for a permission that the first event would otherwise find missing."""
    grants = [
        f"GRANT {privileges} ON {table} TO {role};"
        for privileges, table, role in queries.missing_grants(connection)
    ]
    if grants:
        raise Fatal(f"PostgreSQL: a permission is missing. Run: {' '.join(grants)}")


def _revision(connection: Connection) -> str | None:
    current: str | None = None
    if queries.has_migrations(connection):
        current = queries.revision(connection)
    if current is not None and current not in _REVISIONS:
        raise Fatal(f"The database is at revision {current}, from a later release. Run that one.")
    return current
