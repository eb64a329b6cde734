"""What may be stored or shown of a message."""

from base64 import b64encode

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from dataflow.correction.cases.details import masked
from tests.correction.samples import INVESTOR, money
from tests.correction.stages import (
    assess,
    ledger,
    reading,
)
from tests.support.events import created, encode

DEAL = created("1234")
PAID = DEAL.paid()


def test_masking_leaves_no_amount():
    read = reading(PAID.value(**money("1,234")), "Paid")
    shown = repr(masked([read.draft, assess(read, ledger(DEAL)).suggestions]))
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
    found = assess(read, ledger(DEAL))
    assert b"1e57e570" not in msgspec.json.encode([read.draft, found.suggestions]).lower()


def test_investor_is_found_inside_any_wrapping():
    payload = PAID.value(InvestorUserId={"Value": INVESTOR}, AgentUserId={"Value": INVESTOR})
    wrapped = {"payload": encode({"data_base64": b64encode(payload).decode()}).decode()}
    draft = reading(encode(wrapped), "Paid", INVESTOR).draft
    assert draft.fields["TenantId"] == str(PAID.tenant)
    assert b"1e57e570" not in msgspec.json.encode(draft)
