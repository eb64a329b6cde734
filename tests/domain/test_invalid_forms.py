from random import Random
from threading import Thread, stack_size

import pytest

from dataflow.domain.contract import Contract, identify
from dataflow.domain.envelope import MAX_DEPTH, unwrap
from dataflow.domain.values import Invalid
from tests.domain.reading import read
from tests.domain.test_accepted_forms import CANCELLED, DEAL, OTHER_ID, money
from tests.support.events import ABSENT, EMPTY_ID, encode


def reason(value, **how):
    with pytest.raises(Invalid) as invalid:
        read(value, **how)
    assert str(invalid.value) == invalid.value.reason
    return invalid.value.reason


@pytest.mark.parametrize(
    ("value", "problem"),
    [
        (None, "empty"),
        (b"", "empty"),
        (b"\0", "not-json"),
        (b"{", "not-json"),
        (b'{"a": "\xff"}', "not-json"),
        (b'{"a": NaN}', "not-json"),
        (DEAL.value().decode().encode("utf-16"), "not-json"),
        (b"null", "not-an-object"),
        (b"[]", "not-an-object"),
        (b'"text"', "not-an-object"),
    ],
)
def test_message_must_be_a_json_object(value, problem):
    assert reason(value) == f"Message.{problem}"


def test_nesting_has_a_limit_that_a_small_stack_survives():
    def nested(depth):
        return DEAL.value(Note="@").replace(b'"@"', b"[" * depth + b"]" * depth)

    results = []
    usual = stack_size(512 * 1024)
    thread = Thread(
        target=lambda: results.extend(
            [read(nested(MAX_DEPTH - 1)).kind, reason(nested(MAX_DEPTH)), reason(b"[" * 10**6)]
        )
    )
    thread.start()
    stack_size(usual)
    thread.join()
    assert results == ["Created", "Message.too-deep", "Message.too-deep"]


def test_brackets_in_text_are_not_nesting():
    assert read(DEAL.value(Note='\\"[' * 5_000)).kind == "Created"


@pytest.mark.parametrize("field", ["AccrualId", "AgentUserId", "TenantId"])
@pytest.mark.parametrize(
    ("value", "problem"),
    [
        (ABSENT, "missing"),
        (None, "missing"),
        ("", "missing"),
        (str(EMPTY_ID), "all-zeros"),
        (EMPTY_ID.hex, "all-zeros"),
        (OTHER_ID[:-1], "malformed"),
        (OTHER_ID.replace("-", " -", 1), "malformed"),
        ("{" + OTHER_ID, "malformed"),
        ("-" + OTHER_ID.replace("-", "", 1), "malformed"),
        (7, "malformed"),
        ([OTHER_ID], "malformed"),
    ],
)
def test_ids_must_be_guids(field, value, problem):
    assert reason(DEAL.value(**{field: value})) == f"{field}.{problem}"


def test_id_of_an_envelope_is_not_the_accrual():
    cloud_event = {"id": OTHER_ID, "data": DEAL.payload(AccrualId=ABSENT)}
    assert reason(encode(cloud_event)) == "AccrualId.missing"


def test_field_given_twice_with_two_values_is_not_guessed():
    assert reason(DEAL.value(tenant_id=OTHER_ID)) == "TenantId.ambiguous"


@pytest.mark.parametrize(
    ("value", "problem"),
    [
        ("null", "missing"),
        ('""', "missing"),
        ("-1", "negative"),
        ('"-0.01"', "negative"),
        ('"NaN"', "not-finite"),
        ('"-Infinity"', "not-finite"),
        ("1" + "0" * 18, "too-large"),
        ("1e18", "too-large"),
        ("1e999999", "too-large"),
        ("1e99999999999999999999", "too-large"),
        ("1e-29", "too-precise"),
        ("1e-99999999999999999999", "too-precise"),
        ("1." + "0" * 28 + "1", "too-precise"),
        ('"1_000"', "malformed"),
        ('"1,5"', "malformed"),
        ('"1e3"', "malformed"),
        ('"１５"', "malformed"),  # noqa: RUF001
        ("true", "malformed"),
        ("[1]", "malformed"),
    ],
)
def test_amount_must_be_a_plain_number_in_range(value, problem):
    assert reason(money(value)) == f"CommissionAmount.Value.{problem}"


@pytest.mark.parametrize(("value", "problem"), [(ABSENT, "missing"), (15, "malformed")])
def test_amount_must_be_an_object(value, problem):
    assert reason(DEAL.value(CommissionAmount=value)) == f"CommissionAmount.{problem}"


@pytest.mark.parametrize(
    ("currency", "contract", "problem"),
    [
        (None, None, "missing"),
        (" ", None, "missing"),
        (str(EMPTY_ID), None, "all-zeros"),
        ("R\0B", None, "malformed"),
        ("R" * 65, None, "malformed"),
        ("ß" * 64, None, "malformed"),
        (True, None, "malformed"),
        ({}, None, "malformed"),
        ("USD", Contract({"RUB"}), "not-allowed"),
        ("RUB", Contract(guid_currencies=True), "not-a-guid"),
    ],
)
def test_currency_must_be_usable(currency, contract, problem):
    expected = f"CommissionAmount.CurrencyId.{problem}"
    assert reason(money(currency=currency), contract=contract) == expected


@pytest.mark.parametrize(
    ("value", "problem"),
    [
        (ABSENT, "missing"),
        ("2026-03-01T12:00:00", "no-offset"),
        ("2026-03-01", "no-offset"),
        ("0001-01-01T00:00:00+00:00", "default"),
        ("0001-01-01T00:00:00+03:00", "default"),
        ("0001-01-01T00:00:00", "default"),
        ("9999-12-31T23:59:59-03:00", "malformed"),
        ("01.03.2026 12:00", "malformed"),
        (1772366400, "malformed"),
    ],
)
def test_creation_needs_a_completion_time_with_an_offset(value, problem):
    assert reason(DEAL.value(DealCompletedAt=value)) == f"DealCompletedAt.{problem}"


@pytest.mark.parametrize("value", [ABSENT, None, "", " "])
def test_status_change_needs_a_status(value):
    assert reason(CANCELLED.value(ToStatus=value), carries="status-changes") == "ToStatus.missing"


@pytest.mark.parametrize("field", ["ToStatus", "FromStatus", "CancelReason"])
@pytest.mark.parametrize(
    ("value", "problem"), [(3, "number"), (0, "number"), ("3", "number"), (["Paid"], "malformed")]
)
def test_statuses_and_reasons_must_be_names(field, value, problem):
    assert reason(CANCELLED.value(**{field: value})) == f"{field}.{problem}"


def test_only_well_formed_ids_of_an_invalid_message_are_logged():
    ids = identify(unwrap([CANCELLED.value(AgentUserId="1500.50", ToStatus="1500.50")]).at(0))
    assert (ids["AccrualId"], ids["AgentUserId"], ids["ToStatus"]) == (
        str(DEAL.accrual),
        None,
        None,
    )


def damaged(random):
    oddities = [
        None,
        True,
        -1,
        1,
        1.5,
        "",
        "x",
        "\0",
        [],
        [[]],
        {},
        {"Value": {}},
        10**40,
        OTHER_ID,
    ]
    fields = [*CANCELLED.payload(), *DEAL.payload(), "Id", "AggregateId", "Payload", "OccurredAt"]
    fields += ["accrualId", "tenant_id", "MessageId"]
    changes = {random.choice(fields): random.choice(oddities) for _ in range(random.randrange(3))}
    value = bytearray(random.choice([DEAL, CANCELLED]).value(**changes))
    if random.random() < 0.2:
        value[random.randrange(len(value))] = random.randrange(256)
    if random.random() < 0.1:
        value = b'{"messageId": "outer", "data": %s}' % value
    headers = [None, [("MessageId", random.randbytes(4))], [("message-id", None)]]
    return bytes(value), random.choice(headers)


def test_event_fares_the_same_in_any_company_and_no_damage_raises():
    def fates(messages):
        events = unwrap(*zip(*messages, strict=True))
        outcomes = Contract().read(["either"] * len(messages), events)
        return [
            (type(outcome), getattr(outcome, "__dict__", outcome), identify(events.at(at)))
            for at, outcome in enumerate(outcomes)
        ]

    random, seen = Random(1), set()
    for _ in range(1_000):
        batch = [damaged(random) for _ in range(random.randint(2, 20))]
        together = fates(batch)
        assert together == [fates([message])[0] for message in batch]
        seen |= {kind.__name__ for kind, *_ in together}
    assert seen == {"Fact", "Invalid", "UnknownStatus"}


@pytest.mark.parametrize(
    "ids",
    [
        (f"{OTHER_ID},{OTHER_ID[:8]}", OTHER_ID[9:]),
        (f"{OTHER_ID} {OTHER_ID[:8]}", OTHER_ID[9:]),
        (f"  {OTHER_ID[2:]}", f"{OTHER_ID} ab"),
    ],
)
def test_neighbours_ids_do_not_make_up_for_each_other(ids):
    values = [DEAL.value(AccrualId=each) for each in ids]
    outcomes = Contract().read(["either"] * 2, unwrap(values))
    assert [outcome.reason for outcome in outcomes] == ["AccrualId.malformed"] * 2
