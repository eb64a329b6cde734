"""`status`, `wait`, `show`, `top`, `explain` and `verify`, on one ledger that has everything."""

import csv
import json
from decimal import Decimal
from types import SimpleNamespace
from uuid import UUID, uuid4

import pytest

from dataflow.store import ledger_columns
from tests.support.events import ABSENT, MARCH, TENANT, created
from tests.support.reference import fold

ANNA, BORIS, VERA, GLEB, OTHER_TENANT = (UUID(int=n << 120) for n in range(1, 6))
FORMULA = "=1+[RED]"


@pytest.fixture(scope="module")
def story(shared):
    s = SimpleNamespace(
        paid=created("100.10", agent=ANNA),
        lost=created(40, at=MARCH, agent=ANNA),
        dollars=created(7, "USD", MARCH, agent=ANNA),
        tiny=created("0.0000001", agent=ANNA, tenant=OTHER_TENANT),
        refunded=created(120, agent=BORIS),
        big=created(500, agent=BORIS),
        orphan=created(5, agent=VERA),
        strange=created(9, FORMULA, agent=GLEB),
    )
    s.events = [
        *(s.paid, s.paid.status("Confirmed"), s.paid.paid(), s.lost, s.lost.cancelled(150)),
        *(s.dollars, s.tiny, s.refunded, s.refunded.paid(), s.refunded.cancelled(), s.big),
        *(s.orphan.paid(), s.strange, s.strange.cancelled(1, reason="\x1b[2J")),
    ]
    topics = shared.deployment.topics
    s.origins = topics.send(*s.events)
    [s.conflict, _] = topics.send(s.paid.but(amount=1), topics.message(created(), TenantId=ABSENT))
    topics.send(s.big.status("Payed"), s.orphan.status("Payed"))
    shared.deployment.run()
    return s


@pytest.fixture
def ask(shared, story):
    return shared


def test_show_gives_each_agency_and_the_lifetime_total_exactly(ask):
    found = ask.json("show", ANNA.hex.upper())

    accrued = {row["tenant_id"]: row["commission_accrued_total"] for row in found["rows"]}
    assert accrued == {str(TENANT): "100.10", str(OTHER_TENANT): "0.0000001"}
    [lifetime] = found["lifetime"]
    assert (lifetime["tenant_count"], lifetime["commission_accrued_total"]) == (2, "100.1000001")
    assert "100.1000001" in ask("show", ANNA).stdout


@pytest.mark.parametrize("command", [("show",), ("explain",), ("explain", "--accrual")])
def test_unknown_or_malformed_id_gets_one_line(ask, command):
    assert ask(*command, uuid4(), exits=1).output.count("\n") == 1
    assert "isn't a GUID" in ask(*command, "x'; --", exits=2).stderr


def test_top_ranks_each_currency_alone(ask):
    def ranking(*options):
        return [
            (line["currency_id"], line["rank"], UUID(line["agent_user_id"]))
            for line in ask.json("top", *options)
        ]

    assert ranking("--limit", 2) == [(FORMULA, 1, GLEB), ("RUB", 1, BORIS), ("RUB", 2, ANNA)]
    assert ranking("--by", "won", "--currency", "rub", "--limit", 1) == [("RUB", 1, ANNA)]
    assert ranking("--tenant", OTHER_TENANT) == [("RUB", 1, ANNA)]


def test_top_as_csv_is_exact_and_holds_no_formula(ask):
    lines = {
        line["agent_user_id"]: line
        for line in csv.DictReader(ask("top", "--csv").stdout.splitlines())
    }

    assert lines[str(ANNA)]["commission_accrued_total"] == "100.1000001"
    assert lines[str(GLEB)]["currency_id"] == f"'{FORMULA}"


@pytest.mark.parametrize("agent", [ANNA, BORIS, VERA, GLEB])
def test_what_the_facts_added_sums_to_the_row(ask, story, agent):
    found = ask.json("explain", agent, "--tenant", TENANT)

    added = [fact["added"] for fact in found["facts"] if fact["added"]]
    sums = [
        sum(Decimal(each[name]) for each in added) for name in ("won", "lost", "accrued", "paid")
    ]
    assert tuple(sums) == fold(story.events)[agent, TENANT].counters
    assert [row["agrees"] for row in found["rows"]] == [True]


def test_explain_gives_origins_and_what_was_set_aside(ask, story):
    found = ask.json("explain", ANNA)

    facts = {(UUID(fact["accrual_id"]), fact["kind"]): fact for fact in found["facts"]}
    assert facts[story.paid.accrual, "Created"]["origin"] == story.origins[0]._asdict()
    assert facts[story.lost.accrual, "Cancelled"]["added"]["accrued"] == "-40"
    assert facts[story.dollars.accrual, "Created"]["set_aside"] == "other-currency"
    [conflict] = found["conflicts"]
    assert (conflict["amount"], conflict["origin"]) == ("1", story.conflict._asdict())


def test_explain_of_an_accrual_names_what_is_odd_about_it(ask, story):
    def text(event):
        return ask("explain", "--accrual", event.accrual).stdout

    assert "anomaly: also paid" in text(story.refunded)
    assert "its creation hasn't come" in text(story.orphan)
    assert "set aside: not the row's currency" in text(story.dollars)
    assert "(\\x1b[2J)" in text(story.strange)
    assert str(story.big.accrual) not in text(story.refunded)


@pytest.mark.parametrize("batch", [1, 3, 20_000])
def test_verify_names_each_row_that_differs_and_writes_nothing(ask, monkeypatch, batch):
    monkeypatch.setattr(ledger_columns, "ACCRUALS_AT_ONCE", batch)
    database, table = ask.deployment.database, "rewards.agent_performance"
    assert ask.json("verify") == {
        "differences": [],
        "shadow": False,
        "facts": 13,
        "rows": 5,
        "differing": 0,
        "unbalanced": [],
    }
    stranger = UUID(int=2**128 - 1)
    database.execute(f"CREATE TABLE saved AS TABLE {table}")
    try:
        database.execute(
            f"UPDATE {table} SET commission_paid_total = 1 WHERE agent_user_id = %s", BORIS
        )
        database.execute(
            f"UPDATE {table} SET agent_user_id = %s WHERE agent_user_id = %s", stranger, VERA
        )
        database.execute(f"UPDATE {table} SET first_activity_at = '2020-01-01Z'")  # only wider
        before = database.contents()

        found = ask.json("verify", exits=1)["differences"]

        assert [UUID(row["agent_user_id"]) for row in found] == [BORIS, VERA, stranger]
        assert f"{BORIS} {TENANT}  paid 1.00 -> 120.00\n" in ask("verify", exits=1).stdout
        assert "drifted" in ask("explain", BORIS).stdout
        assert database.contents() == before
    finally:
        database.execute(f"TRUNCATE {table}; INSERT INTO {table} TABLE saved; DROP TABLE saved")


def test_show_and_explain_say_how_much_is_set_aside_in_another_currency(ask):
    [shown] = ask.json("show", ANNA)["set_aside"]
    [explained] = ask.json("explain", ANNA, "--tenant", TENANT)["rows"][0]["set_aside"]

    assert shown == explained | {"tenant_id": str(TENANT)}
    assert (shown["currency_id"], shown["commission_accrued_total"]) == ("USD", "7")
    for command in ("show", "explain"):
        assert "7.00" in ask(command, ANNA).stdout.partition("Set aside: in a currency")[2]
    assert "Set aside" not in ask("show", BORIS).stdout


def test_unknown_statuses_and_unmapped_reasons_show_with_no_corrector(ask, story):
    found = ask.json("status")

    assert found["unknown_statuses"] == {"Payed": 2}
    assert found["unmapped_cancel_reasons"] == ["\\x1b[2J"]
    assert "2  events with an unknown status: Payed" in ask("status").stdout
    [waiting] = ask.json("explain", BORIS)["unknown_statuses"]
    assert (waiting["kind"], UUID(waiting["accrual_id"])) == ("Payed", story.big.accrual)
    assert "Payed" in ask("explain", "--accrual", story.big.accrual).stdout
    assert "its reason has no mapping" in ask("explain", GLEB).stdout


def test_status_counts_what_needs_a_look(ask):
    found = ask.json("status")

    counts = ("dead_letters", "conflicts", "anomalies", "currency_clashes", "awaiting_creation")
    assert [found[name] for name in counts] == [1, 1, 1, 1, 1]
    assert (found["mode"], found["lag"]) == ("stopped", 0)
    read = {(p["topic"], p["partition"]): p["position"] for p in found["partitions"] if p["end"]}
    assert read == ask.deployment.topics.ends()
    assert "stopped" in ask("status", "--check", exits=3).stdout


def test_every_question_can_be_asked_by_a_role_that_only_reads(ask):
    database = ask.deployment.database
    role, url = database.new_role()
    database.execute(f"GRANT pg_read_all_data TO {role}")

    assert ask.json("status", database_url=url)["anomalies"] == 1
    for command in (["wait"], ["show", ANNA], ["top"], ["explain", ANNA], ["verify"]):
        ask(*command, database_url=url)


def test_installed_command_prints_json_or_one_line(ask):
    deployment = ask.deployment
    assert json.loads(deployment.command("show", str(VERA), "--json").stdout)["rows"]
    failed = deployment.command("top", database_url=deployment.database.url + "_not")
    assert (failed.returncode, failed.stderr.count("\n")) == (1, 1)


def test_status_and_wait_follow_the_worker_from_before_its_first_start(operator):
    deployment, topics = operator.deployment, operator.deployment.topics
    early, late, moved = (created(agent=uuid4()) for _ in range(3))
    topics.send(early, late.paid(), moved)
    assert "init" in operator("status", exits=1).stderr
    assert "Gave up" in operator("wait", "--timeout", 0, exits=1).stderr
    operator("init")

    unread = operator.json("status")
    assert (unread["mode"], unread["lag"]) == ("stopped", 3)
    assert {(p["position"], p["behind"]) for p in unread["partitions"]} == {(None, True)}
    assert operator.json("wait", "--timeout", 0, exits=1)["unread"] == 3

    def counts():
        found = operator.json("status")
        return found["awaiting_creation"], found["anomalies"], found["currency_clashes"]

    deployment.launch()
    operator("wait")
    assert deployment.database.rows() == fold([early, late.paid(), moved])
    deployment.worker.wait_for_log("caught-up")
    assert operator.json("status", "--check")["mode"] == "live"
    assert counts() == (1, 0, 0)

    dollars = created(currency="USD", agent=early.agent)
    topics.send(late, moved.cancelled(tenant=OTHER_TENANT), dollars)
    operator("wait")
    assert counts() == (0, 1, 1)
    operator("rebuild")
    assert counts() == (0, 1, 1)

    operator.amend("void", "--accrual", dollars.accrual, "--accrual", moved.accrual)
    assert counts() == (0, 0, 0)


def test_unknown_status_and_reason_stop_showing_once_they_are_decided(operator):
    deal = created()
    events = deal, deal.status("Payed"), deal.status("OnHold"), deal.cancelled(reason="Void")
    operator.deployment.topics.send(*events)
    operator.deployment.run()

    def waiting():
        found = operator.json("status")
        explained = operator.json("explain", deal.agent)["unknown_statuses"]
        assert {each["kind"] for each in explained} == set(found["unknown_statuses"])
        return [*found["unknown_statuses"], *found["unmapped_cancel_reasons"]]

    assert waiting() == ["OnHold", "Payed", "Void"]
    operator("cases", "map", "ToStatus", "Payed", "Paid")
    operator("cases", "map", "CancelReason", "void", "Other")
    assert waiting() == ["OnHold"]
    operator("cases", "drop", "--group", "ToStatus.unknown", "--yes")
    assert waiting() == []
