"""The table may be there before us, and other services write to it too."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from uuid import uuid4

import pytest

from tests.support.events import MARCH, created
from tests.support.reference import fold

THEIR_COLUMNS = {
    "agent_user_id": "uuid NOT NULL",
    "tenant_id": "uuid NOT NULL",
    "deals_won_count": "integer NOT NULL DEFAULT 0",
    "deals_lost_count": "integer NOT NULL DEFAULT 0",
    "commission_accrued_total": "numeric NOT NULL DEFAULT 0",
    "commission_paid_total": "numeric NOT NULL DEFAULT 0",
    "currency_id": "text",
    "first_activity_at": "timestamptz",
    "last_activity_at": "timestamptz",
    "version": "integer NOT NULL DEFAULT 0",
    "updated_at": "timestamptz NOT NULL DEFAULT now()",
    "membership_status": "text NOT NULL DEFAULT 'Active'",
    "fixations_count": "integer NOT NULL DEFAULT 0",
}
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)
FAR_AHEAD = datetime(2030, 1, 1, tzinfo=UTC)


def make_their_table(database, key="agent_user_id, tenant_id", **changes):
    columns = [f"{name} {kind}" for name, kind in (THEIR_COLUMNS | changes).items() if kind]
    database.execute("CREATE SCHEMA rewards")
    database.execute(
        f"CREATE TABLE rewards.agent_performance ({', '.join(columns)}, PRIMARY KEY ({key}))"
    )


def add_their_row(database, key, **values):
    database.execute(
        f"""INSERT INTO rewards.agent_performance (agent_user_id, tenant_id, {", ".join(values)})
            VALUES (%s, %s{", %s" * len(values)})""",
        *key,
        *values.values(),
    )


def test_we_write_only_our_counters_and_only_widen_their_times(deployment):
    database = deployment.database
    make_their_table(database)
    early, late, new, idle = (created(agent=uuid4()) for _ in range(4))
    theirs = {"membership_status": "Left", "fixations_count": 3, "version": 7}
    add_their_row(
        database, early.row, **theirs, first_activity_at=LONG_AGO, last_activity_at=LONG_AGO
    )
    add_their_row(database, late.row, first_activity_at=FAR_AHEAD, last_activity_at=FAR_AHEAD)
    add_their_row(database, idle.row, **theirs, last_activity_at=LONG_AGO)
    idle_row = database.columns(idle.row)
    table = database.value("SELECT 'rewards.agent_performance'::regclass::oid")
    deployment.topics.send(early, late, new)

    deployment.run()

    ours = fold([early, late, new])
    assert deployment.row(early) == ours[early.row]._replace(first_activity=LONG_AGO)
    assert deployment.row(late) == ours[late.row]._replace(last_activity=FAR_AHEAD)
    assert deployment.row(new) == ours[new.row]
    shared = database.columns(early.row)
    assert (shared.membership_status, shared.fixations_count, shared.version) == ("Left", 3, 8)
    assert database.columns(new.row).membership_status == "Active"
    assert database.columns(idle.row) == idle_row

    before = database.image()
    deployment.wipe()
    deployment.run()
    assert database.image() == before
    assert database.value("SELECT 'rewards.agent_performance'::regclass::oid") == table


def test_times_that_others_widen_under_a_running_worker_are_kept(live, deal):
    live.record(deal)
    live.database.execute(
        """UPDATE rewards.agent_performance SET first_activity_at = %s, last_activity_at = %s
           WHERE agent_user_id = %s""",
        LONG_AGO,
        FAR_AHEAD,
        deal.agent,
    )

    live.record(created(at=MARCH, agent=deal.agent))

    assert live.row(deal) == (2, 0, 200, 0, "RUB", LONG_AGO, FAR_AHEAD)


def test_uuid_currency_column_works_and_makes_any_other_currency_invalid(deployment, deal):
    make_their_table(deployment.database, currency_id="uuid")
    valid = created(currency=uuid4().hex.upper())
    _, origin = deployment.topics.send(valid, deal)

    deployment.run()

    assert deployment.database.rows() == fold([valid])
    assert "CurrencyId" in deployment.topics.dead_letter(origin).note("reason")


UNFIT = {
    "narrow columns": {
        "commission_accrued_total": "numeric(18,2) NOT NULL DEFAULT 0",
        "commission_paid_total": "double precision NOT NULL DEFAULT 0",
        "deals_won_count": "smallint NOT NULL DEFAULT 0",
        "currency_id": "varchar(3)",
        "last_activity_at": "timestamptz(0)",
    },
    "required and missing columns": {
        '"Display name"': "text NOT NULL",
        "membership_status": "text NOT NULL",
        "first_activity_at": "timestamp NOT NULL",
        "deals_lost_count": None,
    },
    "constraints that an event could break": {
        "agent_user_id": "uuid NOT NULL UNIQUE",
        "commission_paid_total": "numeric CHECK (commission_paid_total <= deals_won_count)",
    },
    "another key": {"id": "uuid DEFAULT gen_random_uuid()", "key": "id"},
}


@pytest.mark.parametrize("flaw", UNFIT)
def test_unfit_table_stops_us_with_sql_that_really_fixes_it(deployment, flaw):
    database = deployment.database
    make_their_table(database, **UNFIT[flaw])
    events = [
        created("0.123456789", str(uuid4())),
        created(agent=uuid4()).paid(Decimal(10**17) + 1),
    ]
    deployment.topics.send(*events)

    message = deployment.launch(stop_at_end="true").refusal()

    assert database.value("SELECT count(*) FROM rewards.agent_performance") == 0
    database.execute(re.search(r"(ALTER|CREATE) .*;", message, re.DOTALL)[0])
    deployment.run()
    assert database.rows() == fold(events)


def test_first_start_leaves_alone_counters_that_no_ledger_explains(deployment, deal):
    database = deployment.database
    make_their_table(database)
    add_their_row(database, deal.row, deals_won_count=5, commission_accrued_total=500)
    before = database.image()
    deployment.topics.send(deal)

    for _attempt in range(2):  # A supervisor's restart must not count as consent.
        assert deployment.run().logged("shadow")

    assert database.image() == before


def test_foreign_key_stops_us_but_a_check_against_negatives_does_not(deployment, deal):
    database = deployment.database
    database.execute("CREATE TABLE tenants (id uuid PRIMARY KEY)")
    make_their_table(
        database,
        tenant_id="uuid NOT NULL CONSTRAINT to_tenant REFERENCES tenants",
        commission_paid_total="numeric CHECK (commission_paid_total >= 0 AND deals_won_count >= 0)",
    )

    message = deployment.launch(stop_at_end="true").refusal()

    assert message.endswith("ALTER TABLE rewards.agent_performance DROP CONSTRAINT to_tenant;")
