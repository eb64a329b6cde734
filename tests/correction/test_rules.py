from decimal import Decimal
from uuid import uuid4

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dataflow.correction.cases.details import masked
from dataflow.correction.drafts import AMOUNT, COMPLETED
from tests.correction.samples import INVESTOR, money
from tests.correction.stages import assess, ledger, mended, reading, terms
from tests.support.events import ABSENT, EMPTY_ID, created, encode

DEAL = created("1234")
PAID = DEAL.paid()


@pytest.mark.parametrize(
    "fault",
    [
        {"AgentUserId": ABSENT},
        {"TenantId": EMPTY_ID},
        {"CommissionAmount": ABSENT},
        money(1234, None),
        money("NaN"),
        money(-1234),
        money("1,234"),
    ],
    ids=str,
)
def test_a_broken_field_comes_from_the_accruals_other_facts_or_not_at_all(fault):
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


@pytest.mark.parametrize("value", ["9,999", -5, "617 RUB", Decimal("1e30")])
def test_an_amount_that_states_another_number_is_not_overwritten(value):
    assert mended(PAID, DEAL, **money(value)) is None


def test_a_cancellation_that_may_be_partial_neither_takes_nor_gives_an_amount():
    assert mended(DEAL.cancelled(reason="Recalculated"), DEAL, **money(None)) is None
    assert mended(DEAL, DEAL.cancelled(40, reason=None), **money(None)) is None
    assert mended(DEAL.cancelled(), DEAL, **money(None)) == terms(DEAL.cancelled())


def test_a_currency_is_not_replaced_nor_put_to_another_amount():
    assert mended(PAID, DEAL, **money(1234, "EUR")) is None
    assert mended(PAID, DEAL, **money(15, None)) is None


def test_repairs_and_disputed_facts_are_no_evidence():
    read = reading(PAID.value(AgentUserId=ABSENT), "Paid")
    repaired, disputed = ledger(DEAL.but(message_id="repair:1")), ledger(DEAL)
    disputed.disputed.add(str(DEAL.accrual))
    assert assess(read, repaired).verdict is assess(read, disputed).verdict is None


@pytest.mark.parametrize(
    ("text", "instant"),
    [
        ("04.03.2026 12:00:00 +03:00", "2026-03-04T09:00:00+00:00"),
        ("3/25/2026 1:00:00 PM +03:00", "2026-03-25T10:00:00+00:00"),
        ("2026-03-04 09:00:00 UTC", "2026-03-04T09:00:00+00:00"),
        ("Wed, 04 Mar 2026 09:00:00 GMT", "2026-03-04T09:00:00+00:00"),
        ("/Date(1772614800000+0300)/", "2026-03-04T09:00:00+00:00"),
        (1772614800, "2026-03-04T09:00:00+00:00"),
        ("03/04/2026 12:00:00 +03:00", None),
        ("2026-03-04T12:00:00", None),
        ("04.03.2026 12:00:00", None),
        ("0001-01-01T00:00:00+00:00", None),
        ("04 Mar 2026 99999999999:00 GMT", None),
    ],
)
def test_a_date_is_respelt_only_if_it_has_one_reading_and_an_offset(text, instant):
    assert (mended(DEAL, DealCompletedAt=text) or {}).get(COMPLETED) == instant


def test_the_id_comes_from_metadata_or_from_a_key_that_is_nothing_else():
    accrual = DEAL.accrual
    assert mended(DEAL, AccrualId=EMPTY_ID, AggregateId=accrual) == terms(DEAL)
    assert mended(DEAL, key=accrual, AccrualId=ABSENT) == terms(DEAL)
    assert mended(DEAL, key=accrual, AccrualId=ABSENT, DealId=accrual) is None
    assert mended(PAID, DEAL, key=accrual, AccrualId=ABSENT, DealId=accrual) == terms(PAID)
    assert mended(DEAL, key=uuid4(), AccrualId="", AggregateId=accrual) is None
    assert mended(PAID, DEAL.but(agent=uuid4()), key=accrual, AccrualId=ABSENT) is None


def test_a_bare_id_is_not_kept_from_a_message_that_may_be_something_else():
    foreign, cut = encode({"Id": INVESTOR}), encode({"Id": INVESTOR, **money(1), "A": 1})[:-1]
    assert all("AccrualId" in reading(value).draft.faults for value in (foreign, cut))


def test_a_status_code_needs_a_mapping_unless_no_counter_looks_at_it():
    assert mended(PAID, DEAL, ToStatus=3) is None
    assert mended(PAID, ToStatus=7) == mended(PAID, FromStatus=2) == terms(PAID)
    assert mended(DEAL.cancelled(), DEAL, CancelReason=1) is None


def test_a_status_that_is_too_long_for_a_code_in_upper_case_waits_for_a_person():
    assert mended(PAID, DEAL, ToStatus="\N{LATIN SMALL LIGATURE FFI}" * 24) is None


def test_a_cancellation_whose_reason_was_renamed_is_not_sent_without_it():
    renamed = {"CancelReason": ABSENT, "Reason": "DealCancelled"}
    assert mended(DEAL.cancelled(), DEAL, AgentUserId=ABSENT, **renamed) is None


@pytest.mark.parametrize("wrap", [encode, lambda text: encode({"Payload": text})])
def test_double_encoded_json_is_unwrapped(wrap):
    read = reading(wrap(PAID.value().decode()), kind=None)
    assert assess(read, ledger()).verdict.fields == terms(PAID)


@pytest.mark.parametrize("kind", [None, "own"])
@pytest.mark.parametrize("event", [DEAL, PAID, DEAL.cancelled(40)], ids=lambda event: event.kind)
def test_wherever_a_message_is_cut_it_is_mended_rightly_or_not_at_all(event, kind):
    value, sibling = event.value(Extra=1, Last=2), ledger(DEAL.status("Confirmed"))
    reads = [reading(value[:end], kind and event.kind) for end in range(1, len(value))]
    verdicts = [verdict for read in reads if (verdict := assess(read, sibling).verdict)]
    assert all(each.fields == terms(event) for each in verdicts)
    assert verdicts or (event is DEAL and kind is None)


def test_an_unquoted_decimal_comma_is_not_taken_for_the_end_of_the_amount():
    value = DEAL.value().replace(b"1234", b"1234,50")
    assert all(AMOUNT not in reading(value[:end]).draft.fields for end in range(len(value)))


def test_only_a_message_with_nothing_in_it_is_dropped():
    actions = [assess(reading(value), ledger()).verdict for value in (None, b" ", b"{}", b"?")]
    assert [each and each.action for each in actions] == ["drop", "drop", "drop", None]
    assert assess(reading(b"", **{"dlq.truncated": "true"}), ledger()).verdict is None


def test_a_case_closes_when_its_fact_has_arrived_in_the_same_terms():
    read = reading(PAID.value(AgentUserId=ABSENT), "Paid")
    assert assess(read, ledger(PAID)).verdict.action == "close"
    assert assess(read, ledger(DEAL.paid(5))).verdict is None

    cut = reading(b"{", "Paid", MessageId=PAID.message_id, AggregateId=PAID.accrual)
    assert assess(cut, ledger(DEAL, PAID)).verdict.action == "close"
    assert assess(cut, ledger(DEAL, DEAL.paid())).verdict is None


def test_masking_leaves_no_amount():
    read = reading(PAID.value(**money("1,234")), "Paid")
    shown = repr(masked([read.draft, assess(read, ledger(DEAL)).verdict]))
    assert "'1,234'" not in shown
    assert "'1234'" not in shown


_FIELDS = ["AccrualId", "AgentUserId", "TenantId", "DealCompletedAt", "ToStatus", "CancelReason"]
_SPELLINGS = st.sampled_from([INVESTOR, INVESTOR.upper(), INVESTOR.replace("-", "")])
_TEXTS = st.builds("{}{}{}".format, st.text(max_size=2), _SPELLINGS, st.text(max_size=2))
_NAMES = st.sampled_from(["Buyer", "Payload", "Value", "MessageId", "OccurredAt", INVESTOR])
_VALUES = st.recursive(
    st.none() | st.integers() | _TEXTS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_NAMES, inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.dictionaries(_NAMES | st.sampled_from(_FIELDS), _VALUES, max_size=4), st.integers(1, 900))
def test_no_message_puts_its_investor_into_a_draft(fields, cut):
    payload = {"InvestorUserId": INVESTOR} | DEAL.cancelled().payload() | fields
    read = reading(encode(payload)[:cut], "Cancelled", INVESTOR, MessageId=INVESTOR)
    assess(read, ledger(DEAL))
    assert b"1e57e570" not in msgspec.json.encode(read.draft).lower()
