"""`verify --against` and `import`, with the export that the documented query makes."""

import re
from pathlib import Path
from uuid import UUID, uuid4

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
                   cancel_reason text, paid_at timestamptz)"""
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
