"""Whatever fails on one dead letter, it gets a case for a person and the others go on."""

from uuid import uuid4

import pytest
from msgspec import structs

from dataflow.correction.cases import filing
from tests.correction.samples import money, new_deal
from tests.support.events import ABSENT
from tests.support.topics import Message

CASES = "rewards.agent_performance_cases"
MENDABLE = money("1 500,50")


def run_corrector(office):
    corrector = office.launch_corrector(stop_at_end="true", correction_model="off")
    assert corrector.wait() == 0, corrector.tail()
    assert "1500" not in str(corrector.logged("case-failed"))


@pytest.mark.parametrize("spoil", ["raise", "\x00", "\ud800"], ids=["error", "nul", "surrogate"])
def test_a_letter_that_cannot_be_read_or_stored_gets_a_bare_case(office, deal, monkeypatch, spoil):
    def recognise(letter, *others, real=filing.recognise):
        reading = real(letter, *others)
        if letter.key != str(deal.accrual).encode():
            return reading
        if spoil == "raise":
            raise OverflowError("1500.50")
        return reading._replace(draft=structs.replace(reading.draft, from_status=spoil))

    monkeypatch.setattr(filing, "recognise", recognise)
    before, bad, after = (office.dead_letter(e, **MENDABLE) for e in (new_deal(), deal, new_deal()))
    assert "Message.failed" in office.command_here("cases", "list")
    assert {office.find(each).reason for each in (before, after)} == {
        "CommissionAmount.Value.malformed"
    }
    case = office.find(bad)
    assert case.person_only
    assert "failed on it" in office.command_here("cases", "show", case.id)
    assert "1500" not in str(case.doubts)
    assert "1 500,50" in office.command_here("cases", "show", case.id, "--raw")
    assert "dropped" in office.command_here("cases", "drop", case.id)


def test_a_case_that_the_rules_or_the_database_fail_on_waits_for_a_person(office):
    crashes, refused, sound = new_deal(), new_deal(), new_deal()
    origins = [office.dead_letter(each, **MENDABLE) for each in (crashes, refused, sound)]
    office.command_here("cases", "list")
    office.database.execute(
        f"""UPDATE {CASES} SET draft = '{{"form": "of a later release"}}'
            WHERE accrual_id = '{crashes.accrual}';
            ALTER TABLE {CASES} ADD CHECK (accrual_id <> '{refused.accrual}' OR terms IS NULL)"""
    )
    run_corrector(office)
    doubts = [str(office.find(origin).doubts) for origin in origins]
    assert "the rules failed on it" in doubts[0]
    assert "storing failed on it" in doubts[1]
    office.deployment.wait_for_facts(sound)
    assert office.database.facts(refused.accrual) == []


def test_no_content_stops_the_corrector_or_a_command(office, deal):
    values = [
        deal.value(**money("HUGE")).replace(b'"HUGE"', number)
        for number in (b"1e1000000", b"9" * 5000, b"-1e-999999999999999999999")
    ]
    values += [
        deal.paid().value(TenantId=ABSENT, **{field: "ODD"}).replace(b"ODD", text)
        for field in ("ToStatus", "CancelReason", "FromStatus", "MessageId", "OccurredAt")
        for text in (rb"a\u0000b", rb"\ud800", b"9999-12-31T23:59:59-23:59")
    ]
    values += [b"[" * 100_000, b'{"a":' * 5_000, b"\x00\xff" * 500]
    headers = {
        "dlq.topic": office.topics.status,
        "dlq.partition": "9" * 18,
        "dlq.timestamp": "9" * 18,
    }
    headers = [(name, text.encode()) for name, text in headers.items()]
    count = f"SELECT count(*) FROM {CASES}"
    before = office.database.value(count)
    office.topics.send(*(Message(office.topics.dlq, each, b"\x00", headers) for each in values))
    office.dead_letter(sound := deal.but(accrual=uuid4()), **MENDABLE)

    run_corrector(office)
    office.deployment.wait_for_facts(sound)
    assert office.database.value(count) == before + len(values) + 1
    for [case] in office.database.query(f"SELECT id FROM {CASES} WHERE state = 'open'"):
        office.command_here("cases", "show", case, "--amounts")
    office.command_here("dlq", "replay", "--all", "--dry-run", code=1)


def test_the_corrector_goes_on_when_the_model_fails_to_learn_or_score(office):
    database, lessons = office.database, "rewards.agent_performance_lessons"
    corrector = office.launch_corrector()

    def add_lesson(symptom, edit):
        columns = "decision_id, symptom, edit"
        database.execute(f"INSERT INTO {lessons} ({columns}) VALUES (0, %s, %s)", symptom, edit)

    database.execute(f"ALTER TABLE {lessons} ADD CHECK (symptom <> 'ToStatus.number=8')")
    cases = [office.case(office.spoil(new_deal().paid(), ToStatus=code)).id for code in (8, 9)]
    office.command_here("cases", "drop", *cases)
    corrector.wait_for_log("case-failed", stage="study")
    learnt = f"SELECT count(*) FROM {lessons} WHERE symptom = 'ToStatus.number=9'"
    corrector.wait_for(lambda: database.value(learnt), "the other decision's lesson")

    add_lesson("DealCompletedAt.no-offset like 9-9-9T9:9:9", "read:as a date;offset:east")
    origin = office.spoil(new_deal(), DealCompletedAt="2026-01-15T12:00:00")
    office.case(origin, holds=lambda case: "the model failed on it" in str(case.doubts))

    office.case(office.spoil(new_deal(), **MENDABLE), "applied")
