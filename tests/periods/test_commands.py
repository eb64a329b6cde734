"""`report`, and the periods of `show`, `top` and `explain`, beside a real worker."""

import csv
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal
from uuid import uuid4

import openpyxl
import pytest

from dataflow.admin.amend import amendments
from dataflow.admin.amend.amendments import Amendment
from dataflow.admin.amend.record import Author
from dataflow.settings import DatabaseSettings
from dataflow.store import runs
from dataflow.store.amendments import Selection
from dataflow.store.connection import session
from tests.admin.conftest import Operator
from tests.correction.cases.test_upgrade import FIRST_RELEASE
from tests.support.deployment import Deployment
from tests.support.events import FEBRUARY, MARCH, created
from tests.support.waiting import wait_for

MOSCOW = {"time_zone": "Europe/Moscow"}
APRIL = "2026-04-15T12:00:00+03:00"
Q1 = "--period", "2026-Q1"
KEPT = """SELECT commit_number >= (SELECT max(commit_number) FROM rewards.agent_performance_facts)
          FROM rewards.agent_performance_daily_state"""


@pytest.fixture(scope="module")
def operator(postgres, kafka, tmp_path_factory):
    with Deployment.anew(postgres, kafka, tmp_path_factory.mktemp("periods")) as deployment:
        deployment.start(**MOSCOW)
        yield Operator(deployment)


def record(operator, *timed):
    """Each event with its OccurredAt."""
    topics = operator.deployment.topics
    topics.send(*(topics.message(event, OccurredAt=at) for event, at in timed))
    operator.deployment.wait_for_facts(*(event for event, _ in timed))


def sums(part):
    return part["won"], part["lost"], Decimal(part["accrued"]), Decimal(part["paid"])


@pytest.fixture(scope="module")
def deal(operator):
    """It was completed at half past midnight in Moscow, which in UTC is still the old year."""
    deal = created("100.50", at="2026-01-01T00:30:00+03:00", agent=uuid4(), tenant=uuid4())
    old, foreign = (deal.but(accrual=uuid4(), amount=n) for n in (40, 7))
    record(
        operator,
        *((deal, MARCH), (deal.paid(), APRIL), (old.cancelled(), FEBRUARY)),
        (old.but(completed_at="2025-06-01T00:00:00Z"), MARCH),
        (foreign.but(currency="USD", completed_at=MARCH), MARCH),
    )
    operator.deployment.record(old.paid(3).but(message_id="import:1"))
    return deal


def test_a_report_gives_opening_change_and_closing_in_the_chosen_zone(operator, deal):
    report = operator.json("report", *Q1, "--tenant", deal.tenant, **MOSCOW)
    [row], [aside] = report["rows"], report["set_aside"]
    assert [sums(row[part]) for part in ("opening", "change", "closing", "undated")] == [
        (1, 0, 40, 0),
        (0, 1, Decimal("60.50"), 0),
        (1, 1, Decimal("100.50"), 0),
        (0, 0, 0, 3),
    ]
    assert (aside["currency_id"], sums(aside["change"])) == ("USD", (1, 0, 7, 0))
    [in_utc] = operator.json("report", *Q1, "--agent", deal.agent)["rows"]
    assert sums(in_utc["change"]) == (-1, 1, -40, 0)

    text = operator("report", *Q1, "--agent", deal.agent, **MOSCOW).stdout
    assert "from 2026-01-01 until 2026-04-01 (Europe/Moscow)" in text
    assert "Undated" in text
    assert "Set aside" in text


def test_show_top_and_explain_take_a_period(operator, deal):
    april = "--since", "2026-04-01", "--until", "2026-05-01T00:00+03:00"
    [row] = operator.json("show", deal.agent, *april, **MOSCOW)["report"]["rows"]
    assert sums(row["change"]) == (0, 0, 0, Decimal("100.50"))
    [best] = operator.json("top", *Q1, "--tenant", deal.tenant, **MOSCOW)
    assert (best["rank"], best["commission_accrued_total"]) == (1, "60.50")
    assert operator.json("top", "--period", "2024", "--tenant", deal.tenant) == []
    facts = operator.json("explain", deal.agent, "--period", "2026-02", **MOSCOW)["facts"]
    assert [(each["kind"], sums(each["added"])) for each in facts] == [
        ("Cancelled", (-1, 1, -40, 0))
    ]
    assert len(operator.json("explain", "--accrual", deal.accrual, *april)["facts"]) == 1
    for command in (["show", deal.agent], ["top"], ["top", "--csv"], ["explain", deal.agent]):
        assert "Europe/Moscow" in operator(*command, *Q1, **MOSCOW).stdout


def test_in_a_workbook_amounts_are_numbers_and_text_stays_text(operator, tmp_path):
    agent, file = uuid4(), tmp_path / "q1.xlsx"
    small = created("0.10", currency=643, agent=agent)
    large = created("12345678901234567.89", agent=agent, tenant=uuid4())
    record(operator, (small, MARCH), (large, MARCH))
    said = operator("report", *Q1, "--agent", agent, "--xlsx", file).stdout

    header, *lines = openpyxl.load_workbook(file)["Rows"].rows
    named = [{name.value: cell for name, cell in zip(header, line, strict=True)} for line in lines]
    cells = {line["currency_id"].value: line["change_accrued"] for line in named}
    assert (cells["643"].value, cells["643"].comment) == (0.1, None)
    assert cells["RUB"].comment.text == "Exactly 12345678901234567.89"
    assert "more digits than a spreadsheet holds: 2" in said
    printed = csv.DictReader(operator("report", *Q1, "--agent", agent, "--csv").stdout.splitlines())
    assert {line["change_accrued"] for line in printed} == {"0.10", "12345678901234567.89"}


def test_a_report_is_reproduced_after_later_events_an_amendment_and_a_rebuild(operator):
    first = created(100, agent=uuid4())
    late, repaired = (first.but(accrual=uuid4(), amount=n) for n in (20, 5))
    asking = "report", *Q1, "--agent", first.agent
    record(operator, (first, MARCH), (late.cancelled(), MARCH))
    then = operator.json(*asking)

    record(operator, (late, APRIL), (first.paid(), APRIL))
    record(operator, (repaired.but(message_id="repair:1"), MARCH))
    operator.amend("void", "--accrual", first.accrual, "--kind", "Created")
    operator.deployment.worker.kill()
    operator.deployment.wipe()
    operator.deployment.start(**MOSCOW)

    assert operator.json(*asking, "--known-at", then["known_at"]) == then
    assert operator.json(*asking, "--known-at", "2020-01-01")["rows"] == []
    changes = operator.json(*asking, "--changed-since", then["known_at"])["changes"]
    assert sorted((each["cause"], each["kind"], sums(each)) for each in changes) == [
        ("amendment", "Created", (-1, 0, -100, 0)),
        ("event", "Cancelled", (-1, 0, -20, 0)),
        ("event", "Created", (1, 0, 20, 0)),
        ("repair", "Created", (1, 0, 5, 0)),
    ]
    assert "void by" in operator(*asking, "--changed-since", then["known_at"]).stdout


def test_a_past_report_waits_for_a_transaction_that_took_its_time_before_then(operator):
    deal, database = created(100, agent=uuid4()), operator.deployment.database
    record(operator, (deal, MARCH))
    waiting = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
    settings = DatabaseSettings(database_url=database.url)
    with ThreadPoolExecutor(1) as thread, session(settings) as slow:
        with runs.amending(slow):
            amendment = Amendment("void", Selection(accruals=[str(deal.accrual)]))
            amendments.apply(slow, amendment, Author("alice", None))
            asking = *Q1, "--agent", deal.agent, "--known-at", datetime.now(UTC).isoformat()
            asked = thread.submit(operator.json, "report", *asking)
            wait_for(lambda: asked.done() or database.value(waiting), "the report to wait")
        assert asked.result()["rows"] == []


def test_verify_finds_entries_that_do_not_add_up_and_a_rebuild_mends_them(operator, deal):
    database = operator.deployment.database
    wait_for(lambda: database.query(KEPT) == [(True,)], "the worker's daily sums")
    assert operator.json("verify", **MOSCOW)["unbalanced"] == []
    database.execute(
        "UPDATE rewards.agent_performance_daily_sums SET paid = paid + 1 WHERE currency_id = 'USD'"
    )
    found = operator.json("verify", exits=1, **MOSCOW)
    assert found["unbalanced"] == [[str(deal.agent), str(deal.tenant), "USD"]]
    operator("rebuild")
    operator("verify", **MOSCOW)


@pytest.mark.parametrize(
    ("arguments", "example"),
    [
        (["--period", "2026-Q5"], "2026-Q1"),
        (["--period", "2026-13"], "2026-03"),
        (["--period", "0000"], "2026"),
        (["--since", "01.03.2026"], "2026-03-01"),
        (["--until", "2026-02-30"], "2026-03-01"),
        (["--since", "2026-04-01", "--until", "2026-01-01"], "since 2026-01-01 until 2026-04-01"),
        ([*Q1, "--since", "2026-01-01"], "not both"),
        ([*Q1, "--known-at", "yesterday"], "2026-03-01T12:00+03:00"),
        ([*Q1, "--known-at", "2999-01-01"], "yet to come"),
        ([], "2026-Q1"),
    ],
)
def test_a_bad_period_gets_an_example(operator, arguments, example):
    assert example in operator("report", *arguments, exits=2).stderr


@pytest.mark.parametrize("zone", ["Moscow", "+03:00", "Europe"])
def test_a_bad_zone_gets_an_example(operator, zone):
    assert "such as Europe/Moscow" in operator("report", *Q1, exits=1, time_zone=zone).stderr


def test_when_facts_from_before_the_upgrade_were_recorded_is_not_guessed(deployment):
    deal, operator = created(100), Operator(deployment)
    deployment.database.execute(
        f"""CREATE SCHEMA rewards; {FIRST_RELEASE.read_text()}
            CREATE TABLE rewards.agent_performance_migrations AS SELECT '0001' AS version_num"""
    )
    deployment.database.execute(
        """INSERT INTO rewards.agent_performance_runs (rebuild, shadow, commit_number)
           VALUES (false, false, 7)"""
    )
    deployment.database.execute(
        """INSERT INTO rewards.agent_performance_facts (
               accrual_id, kind, agent_user_id, tenant_id, currency_id, amount, completed_at,
               topic_number, kafka_partition, kafka_offset, commit_number
           ) VALUES (%s, 'Created', %s, %s, 'RUB', 100, %s, 1, 0, 0, 5)""",
        *(deal.accrual, *deal.row, MARCH),
    )
    before = datetime.now(UTC).isoformat()
    operator("init", "--only", "database")

    for option in ("--known-at", "--changed-since"):
        assert "isn't known" in operator("report", *Q1, option, before, exits=2).stderr
    [row] = operator.json("report", *Q1, "--known-at", datetime.now(UTC).isoformat())["rows"]
    assert sums(row["change"]) == (1, 0, 100, 0)
