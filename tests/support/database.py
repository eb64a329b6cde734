"""A test's own database, read as any other client would read it."""

import secrets

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import namedtuple_row

from tests.support.reference import Row


class Database:
    """Each call opens a connection of its own, so it works across restarts of the server."""

    def __init__(self, postgres):
        self.postgres = postgres
        self.name = f"test_{secrets.token_hex(6)}"
        self.url = postgres.url_of(self.name)

    def __enter__(self):
        self._administer(f"CREATE DATABASE {self.name}")
        return self

    def __exit__(self, *_):
        self.postgres.start()  # The test may have left it down.
        self._administer(f"DROP DATABASE IF EXISTS {self.name} WITH (FORCE)")

    def _administer(self, statement):
        with psycopg.connect(self.postgres.url, autocommit=True) as connection:
            connection.execute(statement)

    def connect(self):
        return psycopg.connect(self.url, autocommit=True, row_factory=namedtuple_row)

    def execute(self, statement, *parameters):
        with self.connect() as connection:
            connection.execute(statement, parameters or None)

    def query(self, statement, *parameters):
        with self.connect() as connection:
            return connection.execute(statement, parameters or None).fetchall()

    def value(self, statement, *parameters):
        [[value]] = self.query(statement, *parameters)
        return value

    def new_role(self):
        """The name and URL of a new role that may log in and has been granted nothing."""
        role, password = f"role_{secrets.token_hex(6)}", secrets.token_hex(8)
        self.execute(f"CREATE ROLE {role} LOGIN PASSWORD '{password}'")
        return role, self.url_for(role, password)

    def url_for(self, role, password):
        server = conninfo_to_dict(self.url)
        return f"postgresql://{role}:{password}@{server['host']}:{server['port']}/{self.name}"

    def has(self, relation):
        return self.value("SELECT to_regclass(%s) IS NOT NULL", f"rewards.{relation}")

    def rows(self):
        """`{(agent, tenant): Row}`, to compare with `reference.fold`."""
        found = self.query(
            """SELECT agent_user_id, tenant_id, deals_won_count, deals_lost_count,
                      commission_accrued_total, commission_paid_total, currency_id::text,
                      first_activity_at, last_activity_at
               FROM rewards.agent_performance"""
        )
        return {(agent, tenant): Row(*values) for agent, tenant, *values in found}

    def columns(self, key):
        """Every column of one row."""
        [row] = self.query(
            "SELECT * FROM rewards.agent_performance WHERE (agent_user_id, tenant_id) = (%s, %s)",
            *key,
        )
        return row

    def image(self):
        """The table as text, with each row's transaction id: equal only if nothing was written."""
        return self.query("SELECT t::text, xmin::text FROM rewards.agent_performance t ORDER BY 1")

    def facts(self, accrual=None):
        """The ledger's rows, or those of one accrual."""
        return self.query(
            """SELECT * FROM rewards.agent_performance_facts
               WHERE accrual_id = coalesce(%s, accrual_id) ORDER BY accrual_id, kind""",
            accrual,
        )

    def conflicts(self, accrual):
        return self.query(
            "SELECT * FROM rewards.agent_performance_conflicts WHERE accrual_id = %s", accrual
        )

    def positions(self):
        """`{(topic, partition): the next offset that this pass will read}`, where above 0."""
        found = self.query(
            """SELECT DISTINCT ON (name, partition) name, partition, replay_position
               FROM rewards.agent_performance_positions
               JOIN rewards.agent_performance_topics ON number = topic_number
               ORDER BY name, partition, number DESC"""
        )
        return {(topic, partition): offset for topic, partition, offset in found if offset}

    def contents(self):
        """Everything in every table of the database but the lease, as text."""
        tables = self.query(
            """SELECT relid::regclass::text FROM pg_stat_user_tables
               WHERE relname <> 'agent_performance_lease'"""
        )
        return "\n".join(
            line for [table] in tables for [line] in self.query(f"SELECT t::text FROM {table} t")
        )
