from uuid import uuid4

import msgspec
import pytest

from dataflow.correction.intake.drafts import AMOUNT, COMPLETED, Draft, Unverified
from dataflow.correction.rules.decisions import by_rules
from tests.correction.samples import INVESTOR, money
from tests.correction.stages import (
    RULES,
    WITH_WHOLE_PAYMENTS,
    assess,
    ledger,
    mended,
    reading,
    suggested,
    terms,
)
from tests.support.events import ABSENT, EMPTY_ID, created, encode

DEAL = created("1234")
PAID = DEAL.paid()
NOON = "2026-03-01T12:00:00+00:00"


@pytest.mark.parametrize(
    "fault",
    [{"AgentUserId": ABSENT}, {"TenantId": EMPTY_ID}, money(1234, None)],
    ids=str,
)
def test_an_account_that_is_left_out_comes_from_the_accruals_other_facts(fault):
    assert mended(PAID, DEAL, **fault) == terms(PAID)
    assert mended(PAID, **fault) is None
    assert mended(PAID, DEAL, DEAL.status("Confirmed", agent=uuid4()), **fault) is None


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        ("1 500,50", "1500.50"),
        ("1\xa0500", "1500"),
        ("1.234,56", "1234.56"),
        ("1,234.56", "1234.56"),
        ("1,234,567", "1234567"),
        ("0,125", "0.125"),
        ("1234,567", "1234.567"),
        ("1,234", None),
        (" 1.234", None),
        ("12,34,5", None),
        ("15 00", None),
        ("-5,5", None),
        ("1.5k", None),
    ],
)
def test_an_amount_is_respelt_only_if_it_has_one_reading(text, amount):
    assert (mended(DEAL, **money(text)) or {}).get(AMOUNT) == amount


@pytest.mark.parametrize(
    "fault",
    [
        {"AgentUserId": str(uuid4())[:-1]},
        {"AgentUserId": {"Guid": str(uuid4()), "Kind": "agent"}},
        {"AgentUserId": ABSENT, "BrokerId": str(uuid4())},
        {"AgentUserId": None, "Агент": [str(uuid4())]},
        {"TenantId": 17},
        {"CommissionAmount": {"Value": 1234, "Currency": "USD"}},
        {"CommissionAmount": {"Value": 1234}, "CurrencyId": "USD"},
        money(1234, {"Code": "USD"}),
    ],
)
def test_an_account_that_cannot_be_read_is_only_suggested(fault):
    assert suggested(PAID, DEAL, **fault) == [terms(PAID)]


def test_the_producers_other_fields_and_envelopes_hide_nothing():
    others = {"DealId": uuid4(), "InvestorUserId": uuid4(), "CurrencySnapshot": {"Rate": 1}}
    payload = PAID.payload(AgentUserId=ABSENT, **others)
    envelope = {"message": payload, "sentTime": NOON, "conversationId": uuid4()}
    assert assess(reading(encode(envelope), "Paid"), ledger(DEAL)).decision.fields == terms(PAID)
    misplaced = envelope | {"AgentUserId": uuid4()}
    assert assess(reading(encode(misplaced), "Paid"), ledger(DEAL)).decision is None


def _payment(amount, end=b"}"):
    start = PAID.value(CommissionAmount=ABSENT)[:-1]
    return reading(start + b',"CommissionAmount":' + amount + end, "Paid")


@pytest.mark.parametrize("rules", [RULES, WITH_WHOLE_PAYMENTS], ids=["default", "standing rule"])
@pytest.mark.parametrize(
    ("amount", "end"),
    [
        (b'{"CurrencyId":"RUB","Value":400}', b""),
        (b'{"CurrencyId":"RUB","Value":400}', b"}\0"),
        (b'{"CurrencyId":"RUB","Value":400,50}', b"}"),
        (b'{"CurrencyId":"RUB","Amount":400}', b"}"),
        (b'{"CurrencyId":"RUB","Value":{"units":400,"nanos":0}}', b"}"),
        (b'{"Value":1234,"CurrencyId":"USD"}', b""),
        (b'{"CurrencyId":"RUB","Value":-1234}', b"}"),
        (b'{"CurrencyId":"RUB","Value":"1,234"}', b"}"),
        (b'{"CurrencyId":"RUB","Value":"NaN"}', b"}"),
        (b'{"CurrencyId":"RUB","Value":"617 RUB"}', b"}"),
        (b'{"CurrencyId":"RUB","Value":1e1000000}', b"}"),
        (b'null,"Paid":400', b"}"),
        (b'null,"OccurredAt":"2026-03-01T12:00:00Z","Note":"400 paid at 12:00"', b"}"),
        (b"1234", b"}"),
    ],
)
def test_a_payment_that_states_something_else_is_never_taken_for_the_whole(rules, amount, end):
    found = assess(_payment(amount, end), ledger(DEAL), rules)
    assert found.decision is None
    assert found.doubts


@pytest.mark.parametrize("end", [b"", b"}\0"])
def test_a_damaged_payment_is_suggested_with_its_own_amount(end):
    found = assess(_payment(b'{"CurrencyId":"RUB","Value":400}', end), ledger(DEAL))
    assert [each.fields for each in found.suggestions] == [terms(DEAL.paid(400))]


def test_an_amount_or_a_sign_is_only_suggested():
    assert suggested(PAID, DEAL, CommissionAmount=ABSENT) == [terms(PAID)]
    assert suggested(PAID, DEAL, **money(-400)) == [terms(DEAL.paid(400))]
    assert suggested(DEAL, DEAL.paid(400), **money(None)) == [terms(DEAL.but(amount=400))]


@pytest.mark.parametrize("fault", [money(None), {"CommissionAmount": ABSENT}], ids=str)
def test_the_standing_rule_gives_a_payment_with_no_amount_that_of_its_creation(fault):
    decision = assess(
        reading(PAID.value(**fault), "Paid"), ledger(DEAL), WITH_WHOLE_PAYMENTS
    ).decision
    assert decision.fields == terms(PAID)
    assert "standing rule whole-payments, approved by finance" in decision.evidence


@pytest.mark.parametrize(
    ("event", "known"),
    [
        (PAID, [DEAL.status("Confirmed")]),
        (PAID, [DEAL, DEAL.cancelled(40, reason=None)]),
        (PAID, [DEAL.but(currency="USD")]),
        (DEAL, [PAID]),
        (DEAL.cancelled(), [DEAL]),
    ],
    ids=["no creation", "partly cancelled", "other currency", "a creation", "a cancellation"],
)
def test_the_standing_rule_covers_nothing_else(event, known):
    assert mended(event, *known, rules=WITH_WHOLE_PAYMENTS, **money(None)) is None


@pytest.mark.parametrize(
    ("event", "stored"),
    [
        (PAID, {"faults": {AMOUNT: {"problem": "missing"}}, "form": "cut-short"}),
        (PAID, {"faults": {AMOUNT: {"problem": "missing"}}}),
        (PAID, {"faults": {"AgentUserId": {"problem": "missing"}}}),
        (PAID, {"faults": {"AccrualId": {"problem": "missing"}}, "hints": {"key": DEAL.accrual}}),
        (PAID, {"faults": {}, "form": "cut-short"}),
        (PAID, {"faults": {}, "form": "double-encoded"}),
        (
            DEAL.cancelled(reason=None),
            {
                "faults": {AMOUNT: {"problem": "malformed", "seen": "1 234"}},
                "unknown_fields": ["Cause"],
            },
        ),
    ],
)
def test_a_draft_stored_by_the_first_release_is_not_guessed_at(event, stored):
    fields = {name: value for name, value in terms(event).items() if name not in stored["faults"]}
    draft = msgspec.json.decode(encode(stored | {"fields": fields}), type=Draft)
    found = by_rules(WITH_WHOLE_PAYMENTS, draft, Unverified(), ledger(DEAL))
    assert found.decision is None
    assert [each.fields for each in found.suggestions] == [terms(event)]


def test_a_repair_has_the_time_of_its_event():
    def repair(kafka=1_700_000_000_000, **fields):
        value = PAID.value(AgentUserId=ABSENT, **fields)
        read = reading(value, "Paid", **{"dlq.timestamp": kafka})
        return assess(read, ledger(DEAL)).decision and read.draft.occurred_at.isoformat()

    assert repair(OccurredAt=NOON) == NOON
    assert repair() == "2023-11-14T22:13:20+00:00"
    assert repair(OccurredAt=NOON[:12]) is repair(OccurredAt={"seconds": 1}) is None
    assert repair(HappenedAt=NOON) is None


def test_a_currency_is_not_replaced_nor_put_to_another_amount():
    assert mended(PAID, DEAL, **money(1234, "EUR")) is None
    assert mended(PAID, DEAL, **money(15, None)) is None


def test_repairs_and_disputed_facts_are_no_evidence():
    read = reading(PAID.value(AgentUserId=ABSENT), "Paid")
    repaired, disputed = ledger(DEAL.but(message_id="repair:1")), ledger(DEAL)
    disputed.disputed.add(str(DEAL.accrual))
    assert assess(read, repaired).decision is assess(read, disputed).decision is None


@pytest.mark.parametrize(
    ("text", "instant"),
    [
        ("04.03.2026 12:00:00 +03:00", "2026-03-04T09:00:00+00:00"),
        ("3/25/2026 1:00:00 PM +03:00", "2026-03-25T10:00:00+00:00"),
        ("2026-03-04 09:00:00 UTC", "2026-03-04T09:00:00+00:00"),
        ("Wed, 04 Mar 2026 09:00:00 GMT", "2026-03-04T09:00:00+00:00"),
        ("/Date(1772614800000+0300)/", "2026-03-04T09:00:00+00:00"),
        (1772614800, None),
        ("2026030112", None),
        ("04 Mar 2026 09:00 GMT +0300", None),
        ("03/04/2026 12:00:00 +03:00", None),
        ("2026-03-04T12:00:00", None),
        ("04.03.2026 12:00:00", None),
        ("0001-01-01T00:00:00+00:00", None),
        ("04 Mar 2026 99999999999:00 GMT", None),
    ],
)
def test_a_date_is_respelt_only_if_it_has_one_reading_and_an_offset(text, instant):
    assert (mended(DEAL, DealCompletedAt=text) or {}).get(COMPLETED) == instant


def test_a_number_is_only_suggested_as_unix_time():
    [suggestion] = suggested(DEAL, DealCompletedAt=1772614800)
    assert suggestion[COMPLETED] == "2026-03-04T09:00:00+00:00"


def test_an_id_that_is_left_out_comes_from_the_aggregate_id_and_never_from_the_key():
    accrual = DEAL.accrual
    assert mended(DEAL, AccrualId=EMPTY_ID, AggregateId=accrual) == terms(DEAL)
    assert mended(DEAL, key=uuid4(), AccrualId=EMPTY_ID, AggregateId=accrual) is None
    assert mended(DEAL, AccrualId=str(uuid4())[1:], AggregateId=accrual) is None
    assert suggested(DEAL, key=accrual, AccrualId=ABSENT) == [terms(DEAL)]
    assert suggested(PAID, DEAL, key=accrual, AccrualId=ABSENT, DealId=accrual) == [terms(PAID)]
    # This key may be anyone's id, and a suggestion is stored.
    assert suggested(DEAL, key=accrual, AccrualId=ABSENT, DealId=accrual) == []


def test_spaces_around_a_guid_are_no_fault():
    spaced = {"AgentUserId": f"{DEAL.agent} ", **money("1 234")}
    assert mended(DEAL, **spaced) == terms(DEAL)


def test_a_bare_id_is_not_kept_from_a_message_that_may_be_something_else():
    foreign, cut = encode({"Id": INVESTOR}), encode({"Id": INVESTOR, **money(1), "A": 1})[:-1]
    assert all("AccrualId" in reading(value).draft.faults for value in (foreign, cut))


def test_a_status_code_needs_a_mapping_unless_no_counter_looks_at_it():
    assert mended(PAID, DEAL, ToStatus=3) is None
    assert mended(PAID, ToStatus=7) == mended(PAID, FromStatus=2) == terms(PAID)
    assert mended(DEAL.cancelled(), DEAL, CancelReason=1) is None


def test_a_status_that_is_too_long_for_a_code_in_upper_case_waits_for_a_person():
    assert mended(PAID, DEAL, ToStatus="\N{LATIN SMALL LIGATURE FFI}" * 24) is None


@pytest.mark.parametrize("name", ["Reason", "Cause", "Причина"])
def test_a_cancellation_whose_reason_was_renamed_is_not_sent_without_it(name):
    renamed = {"CancelReason": ABSENT, name: "DealCancelled"}
    assert mended(DEAL.cancelled(), DEAL, **money("1 234"), **renamed) is None


@pytest.mark.parametrize("wrap", [encode, lambda text: encode({"Payload": text})])
def test_double_encoded_json_is_unwrapped(wrap):
    read = reading(wrap(PAID.value().decode()), kind=None)
    assert assess(read, ledger()).decision.fields == terms(PAID)


def test_an_unquoted_decimal_comma_is_not_taken_for_the_end_of_the_amount():
    value = DEAL.value().replace(b"1234", b"1234,50")
    assert all(AMOUNT not in reading(value[:end]).draft.fields for end in range(len(value)))


def test_only_a_message_with_nothing_in_it_is_dropped():
    actions = [assess(reading(value), ledger()).decision for value in (None, b" ", b"{}", b"?")]
    assert [each and each.action for each in actions] == ["drop", "drop", "drop", None]
    assert assess(reading(b"", **{"dlq.truncated": "true"}), ledger()).decision is None


def test_a_case_closes_when_its_fact_has_arrived_in_the_same_terms():
    read = reading(PAID.value(AgentUserId=ABSENT), "Paid")
    assert assess(read, ledger(PAID)).decision.action == "close"
    assert assess(read, ledger(DEAL.paid(5))).decision is None

    cut = reading(b"{", "Paid", MessageId=PAID.message_id, AggregateId=PAID.accrual)
    assert assess(cut, ledger(DEAL, PAID)).decision.action == "close"
    assert assess(cut, ledger(DEAL, DEAL.paid())).decision is None


def test_a_case_stays_open_if_it_may_contradict_the_ledger():
    assert assess(reading(PAID.value(**money(-1234)), "Paid"), ledger(PAID)).decision is None
    unreadable = reading(PAID.value(**money("400 RUB")), "Paid")
    assert assess(unreadable, ledger(PAID.but(message_id="repair:1"))).decision is None
    shared = reading(b"{", "Paid", MessageId=EMPTY_ID, AggregateId=PAID.accrual)
    assert assess(shared, ledger(DEAL.status("Confirmed", message_id=EMPTY_ID))).decision is None
