"""Large ledgers that runs start from. Each is a database that is made once and then copied."""

import shutil
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Self

from msgspec import Struct, json, msgpack

from bench.check import ledger_indexes
from bench.contestants import Product
from bench.datasets import Dataset
from bench.processes import run_to_end
from bench.reference import Row
from bench.servers import EMPTY, PARTITIONS, Servers
from dataflow.demo.traffic import Traffic
from dataflow.settings import DatabaseSettings
from dataflow.store import entries
from dataflow.store.connection import session

NO_EVENTS = Dataset("plain", 0, 0)

_FACTS_PER_ACCRUAL = 3.1
_CHUNK = 100_000  # accruals
_SAMPLED_EVENTS = 200_000
_PATIENCE = 3_600

# Of ten accruals, five are paid, two cancelled and three open, much as in the generator's traffic.
# They are dealt to the rows in turn, so a row's facts lie far apart.
_FILL = f"""
    WITH accruals AS MATERIALIZED (
        SELECT n, md5('accrual' || n)::uuid AS id,
               (%(agents)s::uuid[])[1 + n %% %(accounts)s] AS agent,
               (%(tenants)s::uuid[])[1 + n %% %(accounts)s] AS tenant,
               (n * 7919 %% 9000000 + 1000) * 0.01 AS amount,
               timestamptz '2025-01-01Z' + n * interval '1 second' AS at
        FROM generate_series(%(first)s::bigint, %(last)s::bigint) AS n
    )
    INSERT INTO rewards.agent_performance_facts (
        accrual_id, kind, agent_user_id, tenant_id, currency_id, amount, cancel_reason,
        completed_at, message_id, occurred_at, topic_number, kafka_partition, kafka_offset,
        commit_number
    )
    SELECT id, kind, agent, tenant, 'RUB', amount,
           CASE kind WHEN 'Cancelled' THEN 'DealCancelled' END,
           CASE kind WHEN 'Created' THEN at END, md5(kind || n)::uuid, at, 1, {PARTITIONS}, n, 1
    FROM (
        SELECT *, unnest(CASE n %% 10
            WHEN 5 THEN '{{Created}}'
            WHEN 6 THEN '{{Created,Confirmed}}'
            WHEN 7 THEN '{{Created,Confirmed,MoneyReceived}}'
            WHEN 8 THEN '{{Created,Cancelled}}'
            WHEN 9 THEN '{{Created,Confirmed,Cancelled}}'
            ELSE '{{Created,Confirmed,MoneyReceived,Paid}}'::text[]
        END) AS kind
        FROM accruals
    ) AS facts
"""
_ROWS = """
    SELECT agent_user_id::text || tenant_id::text, 'RUB',
           sum(CASE kind WHEN 'Created' THEN 1 WHEN 'Cancelled' THEN -1 ELSE 0 END),
           count(*) FILTER (WHERE kind = 'Cancelled'),
           sum(CASE kind WHEN 'Created' THEN amount WHEN 'Cancelled' THEN -amount ELSE 0 END),
           sum(CASE kind WHEN 'Paid' THEN amount ELSE 0 END),
           min(completed_at), max(completed_at)
    FROM rewards.agent_performance_facts
    GROUP BY agent_user_id, tenant_id
"""
_ACCRUALS = """
    SELECT accrual_id::text, agent_user_id::text, tenant_id::text, amount
    FROM rewards.agent_performance_facts
"""
_OPEN = (
    _ACCRUALS + "WHERE kind = 'Created' AND kafka_offset % 10 = 6 ORDER BY accrual_id LIMIT 50000"
)
_PAID_TO = _ACCRUALS + "WHERE kind = 'Paid' AND agent_user_id = %s ORDER BY kafka_offset"

_SET_FACTS_ASIDE = """
    CREATE SCHEMA aside;
    ALTER TABLE rewards.agent_performance_facts SET SCHEMA aside
"""
_PUT_FACTS_BACK = """
    DROP TABLE rewards.agent_performance_facts CASCADE;
    ALTER TABLE aside.agent_performance_facts SET SCHEMA rewards;
    DROP SCHEMA aside
"""


class Accrual(Struct, array_like=True):
    id: str
    agent: str
    tenant: str
    amount: Decimal


class Contents(Struct):
    rows: dict[str, Row]  # the fold of its facts
    confirmed: list[Accrual]  # some that are still open, of every age
    paid: Accrual  # one of the busiest agent's


_END_OTHER_SESSIONS = """
    SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend'
      AND pid <> pg_backend_pid()
"""


@dataclass(frozen=True)
class Ledger:
    accruals: int
    seed: int

    @classmethod
    def of_facts(cls, facts: int, seed: int) -> Self:
        return cls(round(facts / _FACTS_PER_ACCRUAL), seed)

    @property
    def name(self) -> str:
        """Also its database's."""
        return f"ledger_{self.accruals}_seed{self.seed}"

    def state(self, work: Path) -> Path:
        """The recovery state that the product left with it."""
        return work / "ledgers" / self.name / "state"

    def file(self, work: Path) -> Path:
        return work / "ledgers" / self.name / "contents.msgpack"

    def contents(self, work: Path) -> Contents:
        return msgpack.decode(self.file(work).read_bytes(), type=Contents)


def prepare_empty(servers: Servers) -> None:
    servers.create_database(EMPTY)
    _init(servers, EMPTY)


def prepare(servers: Servers, ledger: Ledger) -> None:
    """Leaves it as a worker of this checkout would, stopped. After `prepare_empty`."""
    prepare_facts(servers, ledger)
    print(f"Starting the product on {ledger.name}", flush=True)
    figures = _run_worker(servers, ledger)
    print(f"That took {figures['seconds']:.1f} s and {figures['peak_mb']:,.0f} MB", flush=True)
    # A worker that stops at the end doesn't stay long enough to make the daily sums.
    # If it had begun to, its statement is still running, and holds their lock.
    with servers.connect(ledger.name) as connection:
        connection.execute(_END_OTHER_SESSIONS)
    with session(DatabaseSettings(database_url=servers.postgres.url_of(ledger.name))) as connection:
        entries.catch_up(connection, "UTC")
    with servers.connect(ledger.name) as connection:
        connection.execute("VACUUM ANALYZE")


def prepare_facts(servers: Servers, ledger: Ledger) -> None:
    """When the schema has changed, the facts are kept unless their own table has."""
    if ledger.file(servers.work).exists():
        wanted = _schema(servers, EMPTY)
        if _schema(servers, ledger.name) != wanted:
            _renew_around_facts(servers, ledger)
        if _schema(servers, ledger.name) == wanted:
            return
        ledger.file(servers.work).unlink()
    print(f"Filling {ledger.name}", flush=True)
    servers.create_database(ledger.name)
    _begin(servers, ledger)
    contents = _fill(servers, ledger)
    ledger.file(servers.work).write_bytes(msgpack.encode(contents))


def _renew_around_facts(servers: Servers, ledger: Ledger) -> None:
    with servers.connect(ledger.name) as connection:
        # They are already aside if the last attempt failed.
        if connection.execute("SELECT to_regnamespace('aside')").fetchone() == (None,):
            connection.execute(_SET_FACTS_ASIDE)
        connection.execute("DROP SCHEMA IF EXISTS rewards CASCADE")
        _begin(servers, ledger)
        connection.execute(_PUT_FACTS_BACK)
        connection.execute(entries.view_sql())  # it went with the empty table


def _begin(servers: Servers, ledger: Ledger) -> None:
    """Empty tables, with the topic and the commit that the facts name, and no recovery state."""
    state = ledger.state(servers.work)
    shutil.rmtree(state, ignore_errors=True)
    _init(servers, ledger.name)
    _run_worker(servers, ledger)
    shutil.rmtree(state)


def _init(servers: Servers, database: str) -> None:
    init = Product(database=database).cli(servers, NO_EVENTS, "init", "--only", "database")
    run_to_end([init], servers.logs("init"), _PATIENCE)


def _run_worker(servers: Servers, ledger: Ledger) -> dict[str, float]:
    state = ledger.state(servers.work)
    state.mkdir(parents=True, exist_ok=True)
    commands = Product(database=ledger.name).commands(servers, NO_EVENTS, state)
    return run_to_end(commands, servers.logs(ledger.name), _PATIENCE)


def _schema(servers: Servers, database: str) -> list[str]:
    dump = [
        servers.postgres.programs / "pg_dump",
        "--schema-only",
        servers.postgres.url_of(database),
    ]
    lines = subprocess.check_output(dump, text=True).splitlines()
    return [line for line in lines if not line.startswith("\\")]  # those hold a random key


def _fill(servers: Servers, ledger: Ledger) -> Contents:
    # The agents of the generator's own deals, so that some are as busy here as in its traffic.
    traffic = Traffic(min(ledger.accruals, _SAMPLED_EVENTS), ledger.seed)
    deals = [json.decode(each.value) for each in traffic if each.role == "created"]
    agents, tenants = ([deal[name] for deal in deals] for name in ("AgentUserId", "TenantId"))
    accounts = {"agents": agents, "tenants": tenants, "accounts": len(deals)}

    def insert(first: int) -> None:
        last = min(first + _CHUNK, ledger.accruals) - 1
        with servers.connect(ledger.name) as own:
            own.execute(_FILL, accounts | {"first": first, "last": last})

    with servers.connect(ledger.name) as connection, ThreadPoolExecutor(2) as threads:
        indexes = ledger_indexes(connection)
        for index in indexes:
            connection.execute(f"DROP INDEX rewards.{index}")
        list(threads.map(insert, range(0, ledger.accruals, _CHUNK)))
        for statement in indexes.values():
            connection.execute(statement)
        connection.execute("VACUUM ANALYZE")

        ((busiest, _),) = Counter(agents).most_common(1)
        paid = connection.execute(_PAID_TO, [busiest]).fetchall()
        return Contents(
            rows={key: Row(*row) for key, *row in connection.execute(_ROWS)},
            confirmed=[Accrual(*each) for each in connection.execute(_OPEN)],
            paid=Accrual(*paid[len(paid) // 2]),  # neither its first activity nor its last
        )
