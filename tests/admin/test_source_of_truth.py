"""`verify --against` and `import`, with the export that the documented query makes."""

import re
from datetime import UTC, datetime
from pathlib import Path
from uuid import UUID, uuid4

from dataflow.store import migrations
from tests.support.events import ABSENT, MARCH, created
from tests.support.reference import fold

MANUAL = Path(__file__).parents[2] / "docs" / "source-of-truth.md"


def export(database, path, *accruals):
    """`accruals` are (creation, status, cancel reason, whether it was paid)."""
    query = re.search(r"^COPY \(.*?;$", MANUAL.read_text(), re.DOTALL | re.MULTILINE)[0]
    with database.connect() as connection:
        connection.execute(
            """CREATE TABLE IF NOT EXISTS rewards.commission_accruals (
                   id uuid, agent_user_id uuid, tenant_id uuid, commission_amount numeric,
                   commission_currency_id text, deal_completed_at timestamptz, status text,
                   cancel_reason text, paid_at timestamptz, paid_amount numeric,
                   cancelled_at timestamptz, cancelled_amount numeric)"""
        )
        for deal, status, reason, paid in accruals:
            terms = deal.accrual, *deal.row, deal.amount, deal.currency
            at = fold([deal])[deal.row].first_activity
            connection.execute(
                f"INSERT INTO rewards.commission_accruals VALUES (%s{', %s' * 8})",
                (*terms, at, status, reason, at if paid else None),
            )
        with connection.cursor().copy(query) as copy:
            path.write_bytes(b"".join(copy))
    return path


def test_export_shows_what_is_wrong_and_import_puts_it_right(operator, tmp_path):
    deployment, database = operator.deployment, operator.deployment.database
    right, expired, unpaid, wrong, phantom = (created(f"{n}.234") for n in range(1, 6))
    deployment.topics.send(right, unpaid, wrong.but(amount=400), phantom)
    deployment.start()
    file = export(
        database,
        tmp_path / "accruals.csv",
        (right, "Confirmed", None, False),
        (expired, "Cancelled", "DealCancelled", True),
        (unpaid, "Paid", None, True),
        (wrong, "Accrued", None, False),
    )

    found = operator.json("verify", "--against", file, exits=1)["differences"]
    assert {(UUID(each["accrual_id"]), each["kind"], each["problem"]) for each in found} == {
        *((expired.accrual, kind, "missing") for kind in ("Created", "Paid", "Cancelled")),
        (unpaid.accrual, "Paid", "missing"),
        (wrong.accrual, "Created", "differs"),
        (phantom.accrual, None, "not-in-file"),
    }
    text = operator("verify", "--against", file, "--partial", exits=1).stdout
    assert "amount 400.00 in the ledger, 4.234 in the file" in text
    assert str(phantom.accrual) not in text

    ends = deployment.topics.ends()
    assert "paid 0.00 -> 5.468" in operator("import", file, "--reason", "x", exits=1).stdout
    assert deployment.topics.ends() == ends
    sent = operator.amend("import", file)
    assert (sent["new"], sent["conflicting"], sent["known"]) == (4, 1, 2)
    operator("wait")
    assert not operator.amend("import", file)["applied"]
    assert "imported" in operator("explain", "--accrual", expired.accrual).stdout

    operator.amend("supersede", "--accrual", wrong.accrual)
    operator.amend("void", "--accrual", phantom.accrual)
    truth = [right, expired, expired.paid(), expired.cancelled(), unpaid, unpaid.paid(), wrong]
    assert database.rows() == fold(truth)
    assert "The ledger agrees" in operator("verify", "--against", file).stdout


def test_bad_lines_are_named_before_anything_is_sent(operator, tmp_path):
    deployment, file = operator.deployment, tmp_path / "events.jsonl"
    deal, investor = created("0.0000001"), uuid4()
    lines = [deal.value(InvestorUserId=investor), b"{", deal.paid().value(), deal.value()]
    lines += [created().value(TenantId=ABSENT), created(at=MARCH, currency="XXX").value()]
    file.write_bytes(b"\n".join(lines))
    operator("init")
    run = ("import", file, "--reason", "a test", "--yes")

    refusal = operator(*run, exits=1, currencies="RUB").stderr

    assert re.findall(r"line (\d): (\S+)", refusal) == [
        ("2", "Message.not-json"),
        ("5", "TenantId.missing"),
        ("6", "CommissionAmount.CurrencyId.not-allowed"),
    ]
    assert deployment.topics.ends() == {}
    assert operator.json("import", file, "--skip-bad", "--dry-run")["set_aside"] == 1
    operator(*run, "--skip-bad", currencies="RUB")
    assert sum(deployment.topics.ends(deployment.topics.corrected).values()) == 2
    deployment.run()
    assert deployment.database.rows() == fold([deal, deal.paid()])
    assert str(investor) not in deployment.database.contents()


HEADER = "accrual_id,agent_user_id,tenant_id,amount,currency_id,deal_completed_at,status"
STATUS_TOPIC = "pin.rewards.commission-accrual-status-changed.v1"
PAYDAY = datetime(2026, 4, 2, 9, tzinfo=UTC)
ALL_TIME = ("--since", "2000-01-01T00:00Z", "--until", "2200-01-01T00:00Z")


def sheet(path, deal, status, *, at="2026-01-15T09:00:00.123456Z", cancel_reason="", **columns):
    terms = deal.accrual, *deal.row, deal.amount, deal.currency, at, status, cancel_reason
    lines = (HEADER, "cancel_reason", *columns), (*terms, *columns.values())
    path.write_text("\n".join(",".join(map(str, line)) for line in lines))
    return path


def times(database, deal):
    return {fact.kind: fact.occurred_at for fact in database.facts(deal.accrual)}


def test_import_with_no_times_is_undated_until_one_with_times_fills_them_in(operator, tmp_path):
    database, file = operator.deployment.database, tmp_path / "accruals.csv"
    deal, other = created(100), created(7, agent=uuid4())
    (events := tmp_path / "events.jsonl").write_bytes(other.paid().value())
    operator("init")
    sheet(file, deal, "Cancelled", was_paid="t", cancelled_amount=40)
    said = operator("import", file, "--reason", "a test", "--yes").stdout
    operator.amend("import", events)
    operator.deployment.run()

    assert "belong to no period: 2." in said
    assert "whole amount, for lack of a paid_amount or cancelled_amount: 1." in said
    assert {fact.occurred_at for fact in database.facts()} == {None}
    assert operator.json("void", *ALL_TIME, "--dry-run")["facts"] == 0
    [row] = operator.json("explain", deal.agent)["rows"]
    assert row["undated"] == {"won": 0, "lost": 0, "accrued": "-40", "paid": "100"}
    assert "Undated: in the rows above" in operator("explain", deal.agent).stdout

    rows, ends = database.image(), operator.deployment.topics.ends()
    sheet(file, deal, "Cancelled", paid_at=PAYDAY, cancelled_at=PAYDAY.replace(day=5))
    assert operator.amend("import", file)["dated"] == 2

    dated = {"Created": None, "Paid": PAYDAY, "Cancelled": PAYDAY.replace(day=5)}
    assert times(database, deal) == dated
    assert (database.image(), operator.deployment.topics.ends()) == (rows, ends)
    found = operator.json("explain", deal.agent)
    assert [each["outcome"] for each in found["amendments"]].count("dated") == 2
    assert found["rows"][0]["undated"] is None
    assert not operator.amend("import", file)["applied"]


def test_what_a_file_does_not_state_never_contradicts_the_ledger(operator, tmp_path):
    deal, file = created(100), tmp_path / "accruals.csv"
    operator.deployment.topics.send(deal, deal.paid(70), deal.cancelled(40))
    operator.deployment.run()

    def problems(status="Cancelled", **columns):
        sheet(file, deal, status, **columns)
        plan = operator.json("import", file, "--dry-run")
        exits = int(plan["conflicting"] > 0 or columns.get("was_paid") == "f")
        found = operator.json("verify", "--against", file, exits=exits)["differences"]
        assert plan["new"] == 0
        return [(each["kind"], [term["name"] for term in each["terms"]]) for each in found]

    assert problems() == []
    assert problems(was_paid="t", paid_amount="", cancelled_amount="") == []
    assert problems(paid_amount=70, cancelled_amount="40.00", cancel_reason="deal_canceled") == []
    for at in ("09:00:00.123Z", "09:00:00.1235Z", "09:00:00.123457Z", "12:00:00+03", "09:00Z"):
        assert problems(at=f"2026-01-15T{at}") == []

    for at in ("09:00:00.124Z", "09:00:00.000Z", "09:00:01Z"):
        assert problems(at=f"2026-01-15T{at}") == [("Created", ["completed_at"])]
    assert problems(was_paid="f") == [("Paid", [])]
    assert problems(cancelled_amount=100) == [("Cancelled", ["amount"])]
    assert problems(cancel_reason="Other") == [("Cancelled", ["cancel_reason"])]


def test_imported_terms_win_whatever_their_date_and_keep_what_they_leave_out(operator, tmp_path):
    deployment, deal = operator.deployment, created(100)
    deployment.topics.send(deal, deal.paid(70), deal.cancelled(40))
    deployment.run()
    cancelled_at = times(deployment.database, deal)["Cancelled"]
    columns = {"paid_at": PAYDAY, "paid_amount": 75, "cancelled_amount": 45}
    file = sheet(tmp_path / "accruals.csv", deal, "Cancelled", **columns)
    operator.amend("import", file)
    deployment.run()
    assert "Known only as conflicts: 2." in operator("import", file, "--dry-run").stdout

    operator.amend("supersede", "--accrual", deal.accrual)

    assert deployment.row(deal).counters == (0, 1, 55, 75)
    assert times(deployment.database, deal)["Cancelled"] == cancelled_at
    operator.amend("void", "--accrual", deal.accrual)
    assert "Known, and voided: 3." in operator("import", file, "--dry-run").stdout


def test_upgrade_makes_undated_only_what_an_import_had_dated(operator):
    """Each case is a payment: the MessageId and time that were sent, and then those stored."""
    database, now = operator.deployment.database, datetime.now(UTC)
    cases = {
        "from the export": (None, None, "import:1", now, "corrected", None),
        "with its own id": ("m", None, "m", now, "corrected", None),
        "with its own time": (None, PAYDAY, "import:1", PAYDAY, "corrected", PAYDAY),
        "with both": ("m", now, "m", now, "corrected", now),
        "the producer's came first": ("m", None, "m", PAYDAY, "renamed", PAYDAY),
        "the producer's came just then": ("m", None, "m", now, STATUS_TOPIC, now),
        "a repair came first": (None, None, "repair:x", now, "corrected", now),
    }
    operator("init")
    topics = {
        name: database.value(
            "INSERT INTO rewards.agent_performance_topics (name, kafka_id) VALUES (%s, '') "
            "RETURNING number",
            name,
        )
        for name in ("corrected", "renamed", STATUS_TOPIC)
    }
    database.execute(
        "INSERT INTO rewards.agent_performance_amendments (action, subject, made_by) "
        "VALUES ('import', 'a file', 'a test')"
    )

    def store(table, accrual, message_id, at, topic, offset, **more):
        row = {"accrual_id": accrual, "kind": "Paid", "agent_user_id": accrual, "amount": 1}
        row |= {"tenant_id": accrual, "currency_id": "RUB", "message_id": message_id}
        row |= {"occurred_at": at, "topic_number": topic, "kafka_partition": 0}
        row |= {"kafka_offset": offset, **(more or {"commit_number": 1, "voided": False})}
        database.execute(
            f"INSERT INTO rewards.agent_performance_{table} ({', '.join(row)}) "
            f"VALUES ({', '.join(['%s'] * len(row))})",
            *row.values(),
        )

    accruals = {name: uuid4() for name in (*cases, "superseding")}
    for offset, (name, (sent_id, sent_at, message_id, at, topic, _)) in enumerate(cases.items()):
        store(
            "amended_facts", accruals[name], sent_id, sent_at, 0, 0, amendment=1, outcome="imported"
        )
        store("facts", accruals[name], message_id, at, topics[topic], offset)
    winner, ours = accruals["superseding"], topics["corrected"]
    store("amended_facts", winner, None, None, 0, 0, amendment=1, outcome="imported")
    store(
        "amended_facts",
        winner,
        "m",
        PAYDAY,
        topics["renamed"],
        90,
        amendment=1,
        outcome="superseded",
    )
    store("amended_facts", winner, "import:1", now, ours, 91, amendment=1, outcome="voided")
    store("facts", winner, "import:1", now, ours, 91)
    store("conflicts", winner, "import:1", now, ours, 92)

    scripts = (path.read_text() for path in Path(migrations.__file__).parent.rglob("*.sql"))
    database.execute(re.search(r"WITH misdated AS .*?;\n", "".join(scripts), re.DOTALL)[0])

    after = {name: database.facts(accrual)[0].occurred_at for name, accrual in accruals.items()}
    assert after == {name: case[-1] for name, case in cases.items()} | {"superseding": PAYDAY}
    assert [each.occurred_at for each in database.conflicts(winner)] == [None]
    voided = "SELECT occurred_at FROM rewards.agent_performance_amended_facts WHERE outcome = %s"
    assert database.value(voided, "voided") is None


def test_importing_the_old_terms_reverses_a_supersede(operator, tmp_path):
    deployment, deal = operator.deployment, created(100)
    deployment.topics.send(deal, deal.but(amount=5))
    deployment.run()
    operator.amend("supersede", "--accrual", deal.accrual)
    operator.amend("import", sheet(tmp_path / "accruals.csv", deal, "Accrued"))
    deployment.run()

    operator.amend("supersede", "--accrual", deal.accrual)

    assert deployment.row(deal).accrued == 100
