"""Connecting, and turning PostgreSQL's errors into ours. Its own text may quote amounts.

Behind a pooler each transaction may get another session, so nothing is left in a session.
"""

import re
import select
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime
from time import monotonic
from typing import Any, Self

import psycopg
from psycopg import errors
from psycopg.abc import Buffer
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg.types.datetime import TimestamptzLoader
from psycopg.types.string import TextLoader

from dataflow.errors import BadState, Fatal, Stale, Unavailable
from dataflow.settings import DatabaseSettings
from dataflow.store.binary import Encoded, EncodedDumper
from dataflow.store.sql import queries

_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
}

_TRANSACTION_TIMEOUT = "25P04"

_ENDS_OF_TIME = {
    b"-infinity": datetime.min.replace(tzinfo=UTC),
    b"infinity": datetime.max.replace(tzinfo=UTC),
}

# A failed connection has no error code. Whatever isn't known to be a mistake is an outage.
_is_wrong_setting = re.compile(
    "authentication failed|no password supplied|does not exist|pg_hba.conf|permission denied"
    "|not permitted to log in|certificate|does not support SSL|invalid .* value"
    "|проверку подлинности|не существует|доступ к базе|вход запрещён"
).search


class _Undefined(Stale):
    """A statement named a table or column that isn't there, as in the middle of a restore."""


class _AnyTime(TimestamptzLoader):
    """Other services' rows may hold -infinity, which is how .NET's least time is stored."""

    def load(self, data: Buffer) -> datetime:
        return _ENDS_OF_TIME.get(bytes(data)) or super().load(data)


class _Cursor(psycopg.Cursor[Any]):
    """Gives a lone statement a transaction, and with that our settings."""

    connection: "Connection"

    def execute(self, *args: Any, **options: Any) -> Self:
        with nullcontext() if self.connection.in_transaction else self.connection.transaction():
            return super().execute(*args, **options)


class Connection(psycopg.Connection[tuple[Any, ...]]):
    """A connection that has our settings, and doesn't wait for ever on a server that hangs."""

    patience: float | None = None
    preamble = ""  # the first statements of every transaction

    @property
    def in_transaction(self) -> bool:
        return self.info.transaction_status != TransactionStatus.IDLE

    def was_dropped(self) -> bool:
        """Between statements a server speaks only to hang up, as after its idle timeout."""
        idle = select.poll()
        idle.register(self, select.POLLIN)
        if idle.poll(0):
            self.close()
        return self.closed

    @contextmanager
    def transaction(
        self, savepoint_name: str | None = None, force_rollback: bool = False
    ) -> Iterator[psycopg.Transaction]:
        is_nested = self.in_transaction
        with super().transaction(savepoint_name, force_rollback) as transaction:
            if not is_nested:
                self.execute(self.preamble.encode())
            yield transaction

    @contextmanager
    def unhurried(self) -> Iterator[None]:
        """For statements that grow with the ledger, and so may outlast the usual timeout."""
        usual = self.patience
        self.patience = usual and max(usual, 3600)
        try:
            yield
        finally:
            self.patience = usual

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        """Every exchange with the server comes through here. psycopg has no setting for this."""
        began = monotonic()
        try:
            return super().wait(gen, interval, timeout or self.patience)
        except psycopg.OperationalError as error:
            if error.sqlstate or not self.patience or monotonic() - began < self.patience:
                raise
            self.pgconn.finish()
            raise Unavailable("postgres", f"no answer in {self.patience:g} s") from None
        except ValueError:
            # psycopg can't unpack two errors at the end of a COPY: the server's and a pooler's.
            if not self.closed:
                raise
            raise Unavailable("postgres", "the connection was closed") from None
        except errors.ReadOnlySqlTransaction:
            self.pgconn.finish()  # after a failover, only a new connection finds the new primary
            raise


def connect(
    settings: DatabaseSettings,
    name: str = "agent-performance",
    patience: float | None = None,
    *,
    brief: bool = False,
) -> Connection:
    """An autocommit connection. Raises Fatal for a wrong setting, else Unavailable.

    `brief` is for statements that take milliseconds. Outside a transaction they then run with the
    server's settings, in one round trip, and hold no lock while we are frozen.
    """
    options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(settings.database_url.get_secret_value())
    options |= {"application_name": name, "client_encoding": "utf8"}
    try:
        # Never prepared: a plan made for an empty table would outlive the first load.
        connection = Connection.connect(autocommit=True, prepare_threshold=None, **options)
    except psycopg.Error as error:
        cause = _first_line(error)
        if _is_wrong_setting(cause):
            raise Fatal(f"REWARDS_DATABASE_URL: {cause}") from None
        raise Unavailable("postgres", cause) from None
    connection.adapters.register_loader("timestamptz", _AnyTime)
    connection.adapters.register_loader("uuid", TextLoader)
    connection.adapters.register_dumper(Encoded, EncodedDumper)
    connection.patience = patience or settings.database_timeout_seconds
    if connection.info.server_version < 140000:
        raise Fatal("REWARDS_DATABASE_URL: PostgreSQL 14 or later is needed")
    if connection.info.parameter_status("server_encoding") not in ("UTF8", "SQL_ASCII"):
        raise Fatal("REWARDS_DATABASE_URL: the database must have the UTF8 encoding")
    connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
    connection.preamble = queries.configure_transaction.sql
    if connection.info.server_version >= 170000:
        connection.preamble += queries.lift_transaction_timeout.sql
    with translated():
        queries.set_time_formats(connection)
    if not brief:
        connection.cursor_factory = _Cursor
    return connection


@contextmanager
def session(settings: DatabaseSettings) -> Iterator[Connection]:
    """A connection for one piece of work, with its errors translated."""
    with translated(), connect(settings) as connection, diagnosed(connection):
        yield connection


@contextmanager
def diagnosed(connection: Connection) -> Iterator[None]:
    """As `translated`, but if something is missing, it looks whether the revision is the cause."""
    try:
        with translated():
            yield
    except _Undefined:
        from dataflow.store import schema  # which imports this module

        with translated():
            schema.require_current(connection)
        raise


@contextmanager
def snapshot(connection: Connection) -> Iterator[None]:
    """One read-only view of the database, which holds up no writer.

    Inside a transaction it does nothing: the caller has made its own arrangements.
    """
    if connection.in_transaction:
        yield
        return
    with connection.transaction():
        queries.begin_snapshot(connection)
        yield


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise _translate(error) from None


def _translate(error: psycopg.Error) -> Exception:
    diag = error.diag
    names = filter(None, (diag.table_name, diag.column_name, diag.constraint_name))
    what = " ".join((type(error).__name__, f"(SQLSTATE {error.sqlstate})", *names))
    match error:
        case psycopg.OperationalError(sqlstate=None):
            return Unavailable("postgres", _first_line(error))
        case errors.UniqueViolation() if diag.table_name == "agent_performance_facts":
            return BadState("the ledger already has a fact that the recovery state lacks")
        # A unique violation here is another service making the same row at the same moment.
        case psycopg.OperationalError() | errors.UniqueViolation():
            return Unavailable("postgres", what)
        case errors.ReadOnlySqlTransaction() | errors.IdleInTransactionSessionTimeout():
            return Unavailable("postgres", what)
        case _ if error.sqlstate == _TRANSACTION_TIMEOUT:
            return Unavailable("postgres", what)
        case errors.UndefinedTable() | errors.UndefinedColumn() | errors.InvalidSchemaName() if (
            not diag.context
        ):
            return _Undefined(
                f"PostgreSQL: {diag.message_primary}. If it was dropped or renamed, restore it. "
                "If not, this is a fault in agent-performance."
            )
        case errors.InsufficientPrivilege() if (diag.source_function or "").startswith("aclcheck"):
            return Fatal(
                f"PostgreSQL: {diag.message_primary}. Give REWARDS_DATABASE_URL a role that may "
                "do this (docs/permissions.md). If the tables are yet to be made, have their owner "
                "run `agent-performance init`."
            )
    return Fatal(
        f"PostgreSQL refused a statement: {what}. Nothing is lost. "
        "The server's log has the details, which may quote amounts."
    )


def _first_line(error: psycopg.Error) -> str:
    return " ".join(str(error).partition("\n")[0].split())
