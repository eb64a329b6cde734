import re
from codecs import BOM_UTF8
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from dataflow.domain.contract import Contract, UnknownStatus, of_other_versions
from dataflow.domain.envelope import unwrap
from tests.domain.reading import read
from tests.support.events import ABSENT, created, encode

DEAL = created("1500.50", at="2026-03-01T12:00:00.1234567+03:00")
CANCELLED = DEAL.cancelled()
OTHER_ID = "0f8fad5b-d9cb-469f-a165-70867728950e"
METADATA = {"MessageId": "m-1", "OccurredAt": "2026-03-02T00:00:00Z", "ContractVersion": "2"}


def money(value="1", currency="RUB"):
    """A created event whose Value is exactly this JSON text."""
    amount = {"Value": "@", "CurrencyId": currency}
    return DEAL.value(CommissionAmount=amount).replace(b'"@"', value.encode())


def respelt(value, spell):
    if isinstance(value, dict):
        return {spell(name): respelt(each, spell) for name, each in value.items()}
    return value


def words(name, joint):
    return joint.join(re.findall("[A-Z][a-z]*", name))


SPELLINGS = {
    "camel": lambda name: name[0].lower() + name[1:],
    "snake": lambda name: words(name, "_").lower(),
    "kebab": lambda name: words(name, "-").lower(),
    "shouting": lambda name: words(name, "_").upper(),
}


def test_creation_is_read_exactly():
    fact = read(DEAL.value())
    assert (fact.accrual_id, fact.kind) == (str(DEAL.accrual), "Created")
    assert (fact.agent_user_id, fact.tenant_id) == (str(DEAL.agent), str(DEAL.tenant))
    assert (str(fact.amount), fact.currency_id) == ("1500.50", "RUB")
    assert fact.completed_at == datetime(2026, 3, 1, 9, 0, 0, 123456, UTC)


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
@pytest.mark.parametrize("event", [DEAL, CANCELLED], ids=["created", "cancelled"])
def test_names_match_in_any_spelling(event, spell):
    assert read(encode(respelt(event.payload(), spell))) == read(event.value())


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_statuses_and_reasons_match_in_any_spelling(spell):
    assert read(CANCELLED.value(ToStatus=spell("MoneyReceived"))).kind == "MoneyReceived"
    assert read(CANCELLED.value(CancelReason=spell("DealCancelled"))) == read(CANCELLED.value())


def test_one_field_in_another_case_is_not_missed():
    mixed = CANCELLED.value(CancelReason=ABSENT, cancelReason="DealCancelled")
    assert read(mixed).cancel_reason == "DealCancelled"


def test_field_given_twice_with_one_value_is_fine():
    assert read(DEAL.value(tenant_id=str(DEAL.tenant))) == read(DEAL.value())


def placements():
    payload = DEAL.payload(MessageId=ABSENT)
    yield "beside", encode(payload | METADATA), None
    yield "headers", encode(payload), [(k, v.encode()) for k, v in METADATA.items()]
    yield (
        "kebab-headers",
        encode(payload),
        [(words(k, "-"), v.encode()) for k, v in METADATA.items()],
    )
    for holder in ("Payload", "message", "data"):
        yield (
            holder,
            encode(METADATA | {"id": OTHER_ID, "TenantId": OTHER_ID, holder: payload}),
            None,
        )
    yield "inside", encode({"Payload": payload | METADATA}), [("other", None)]


@pytest.mark.parametrize(
    ("value", "headers"), [pytest.param(*p[1:], id=p[0]) for p in placements()]
)
def test_metadata_is_found_wherever_it_is(value, headers):
    fact = read(value, headers)
    assert (fact.accrual_id, fact.tenant_id) == (str(DEAL.accrual), str(DEAL.tenant))
    assert (fact.message_id, fact.occurred_at) == ("m-1", datetime(2026, 3, 2, tzinfo=UTC))
    assert of_other_versions(unwrap([value], [headers])).tolist() == [True]


@pytest.mark.parametrize("broken", ["yesterday", "2026-03-02T00:00:00", 17, [], None])
def test_unreadable_metadata_never_costs_the_event(broken):
    fact = read(DEAL.value(OccurredAt=broken, MessageId=broken))
    assert (fact.amount, fact.occurred_at) == (DEAL.amount, None)


@pytest.mark.parametrize(
    ("fields", "other"),
    [
        ({}, False),
        ({"ContractVersion": 1}, False),
        ({"ContractVersion": "1.0"}, False),
        ({"Version": 2}, True),
        ({"ContractVersion": "1", "Version": 7}, False),
        ({"ContractVersion": "1.1"}, True),
    ],
)
def test_contract_version_falls_back_on_version(fields, other):
    assert of_other_versions(unwrap([DEAL.value(), DEAL.value(**fields)])).tolist() == [
        False,
        other,
    ]


@pytest.mark.parametrize("prefix", [BOM_UTF8, b"\0\0\0\0\x7b", b"\0\0\0\1\2" + BOM_UTF8, b" \n"])
def test_prefixes_are_dropped(prefix):
    assert read(prefix + DEAL.value()) == read(DEAL.value())


def test_accrual_id_falls_back_on_aggregate_id_and_then_id():
    header = [("AggregateId", OTHER_ID.encode())]
    assert read(DEAL.value(), header).accrual_id == str(DEAL.accrual)
    assert read(DEAL.value(AccrualId=ABSENT, Id=str(DEAL.agent)), header).accrual_id == OTHER_ID
    assert read(DEAL.value(AccrualId=None, AggregateId=OTHER_ID)).accrual_id == OTHER_ID
    assert read(DEAL.value(AccrualId=ABSENT, Id=OTHER_ID)).accrual_id == OTHER_ID


@pytest.mark.parametrize(
    "form",
    [
        OTHER_ID.upper(),
        OTHER_ID.replace("-", ""),
        f"{{{OTHER_ID}}}",
        f"{{{OTHER_ID.replace('-', '')}}}",
    ],
)
def test_guids_are_stored_in_one_form(form):
    amount = {"Value": 1, "CurrencyId": form}
    fact = read(
        DEAL.value(AccrualId=form, AgentUserId=form, TenantId=form, CommissionAmount=amount)
    )
    assert {fact.accrual_id, fact.agent_user_id, fact.tenant_id, fact.currency_id} == {OTHER_ID}


@pytest.mark.parametrize(("given", "stored"), [("rub", "RUB"), (643, "643"), ("643", "643")])
def test_currency_is_stored_as_text(given, stored):
    assert read(money(currency=given), contract=Contract({stored})).currency_id == stored


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("15", "15"),
        ("0.1", "0.1"),
        ('"1500.50"', "1500.50"),
        ("0", "0"),
        ("-0.0", "0.0"),
        ("1.5e3", "1500"),
        ("0e999999", "0"),
        ("1e-28", "0." + "0" * 27 + "1"),
        ("9" * 18 + "." + "9" * 28, "9" * 18 + "." + "9" * 28),
        ("1.5" + "0" * 20_000, "1.5" + "0" * 27),
    ],
    ids=lambda text: text[:20],
)
def test_amount_is_kept_exactly(given, stored):
    assert read(money(given)).amount.as_tuple() == Decimal(stored).as_tuple()


def test_other_fields_are_ignored_whatever_they_hold():
    odd = DEAL.value(CurrencySnapshot={"Rate": "@"}, InvestorUserId=[], Data={"TenantId": 1})
    assert read(odd.replace(b'"@"', b"1e99999999999999999999")) == read(DEAL.value())


def test_topic_decides_the_kind_except_on_the_corrected_topic():
    both = DEAL.value(ToStatus="Paid")
    assert read(both, carries="creations").kind == "Created"
    assert read(both, carries="status-changes").kind == "Paid"
    assert read(both, carries="either").kind == "Paid"
    assert read(DEAL.value(ToStatus=None), carries="either").kind == "Created"


@pytest.mark.parametrize(
    ("status", "logged"),
    [("Refunded", "Refunded"), ("Created", "Created"), ("Paid 1500.50", "(not a word)")],
)
def test_unknown_status_is_neither_a_fact_nor_invalid(status, logged):
    with pytest.raises(UnknownStatus) as skipped:
        read(CANCELLED.value(ToStatus=status))
    assert skipped.value.fact.kind == logged


@pytest.mark.parametrize("text", ["a\0b", "a\nb", "\x7f" * 10_000])
def test_text_is_made_storable(text):
    fact = read(CANCELLED.value(MessageId=text, CancelReason=text))
    for stored in (fact.message_id, fact.cancel_reason):
        assert stored.isprintable()
        assert len(stored) <= 256


def test_outdated_tenant_is_read_as_the_one_that_it_is_mapped_to():
    other = created("1", tenant=DEAL.agent)
    contract = Contract(meanings={("TenantId", str(DEAL.tenant)): OTHER_ID})
    events = unwrap([other.value(), DEAL.value(TenantId=DEAL.tenant.hex.upper())])
    tenants = [fact.tenant_id for fact in contract.read(["either"] * 2, events)]
    assert tenants == [str(other.tenant), OTHER_ID]


def test_outdated_currency_is_mapped_before_the_allow_list_is_asked():
    contract = Contract({"RUB"}, meanings={("CommissionAmount.CurrencyId", "RUR"): "RUB"})
    assert read(money(currency="rur"), contract=contract).currency_id == "RUB"
