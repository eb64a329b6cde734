"""Messages as outboxes and frameworks really send them."""

from base64 import b64encode
from datetime import UTC, datetime

import pytest

from dataflow.domain.contract import Contract, identify
from dataflow.domain.envelope import MAX_WRAPPERS, Unwrapper, unwrap
from tests.domain.reading import plain, read
from tests.domain.test_accepted_forms import DEAL, OTHER_ID
from tests.domain.test_invalid_forms import reason
from tests.support.events import ABSENT, encode

BARE = DEAL.payload(MessageId=ABSENT)
TIME, LATER = "2026-03-02T00:00:00Z", "2026-03-09T00:00:00Z"
PARENT = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
CLOUD = {"specversion": "1.0", "source": "/rewards", "id": OTHER_ID, "time": TIME}


def quoted(body):
    return encode(body).decode()


def base64(body):
    return b64encode(encode(body)).decode()


def nested(depth):
    return {"Payload": nested(depth - 1)} if depth else BARE


def typed(wrap):
    ids = {name: wrap(BARE[name]) for name in ("AccrualId", "AgentUserId", "TenantId")}
    return BARE | ids | {"CommissionAmount": {"Value": DEAL.amount, "CurrencyId": wrap("RUB")}}


WRAPPED = {
    "string": quoted(BARE),
    "string-twice": quoted(quoted(BARE)),
    "base64": base64(BARE),
    "connect-string": {"schema": {"type": "string"}, "payload": quoted(BARE)},
    "connect-bytes": {"schema": {"type": "bytes"}, "payload": base64(BARE)},
    "masstransit-in-an-outbox": {"payload": quoted({"messageType": ["urn:x"], "message": BARE})},
    "deepest": nested(MAX_WRAPPERS),
    "typed-ids": typed(lambda value: {"value": value}),
    "typed-ids-with-their-type": typed(lambda value: {"$type": "Id, Rewards", "Id": value}),
    "sql-time": BARE | {"DealCompletedAt": "2026-03-01 12:00:00.1234567 +03:00"},
}
WITH_METADATA = {
    "cloudevent": (CLOUD | {"data": BARE}, []),
    "cloudevent-base64": (CLOUD | {"data_base64": base64(BARE)}, []),
    "cloudevent-in-an-outbox": ({"payload": quoted(CLOUD | {"data": BARE})}, []),
    "cloudevent-headers": (BARE, [("ce_id", OTHER_ID.encode()), ("ce_time", TIME.encode())]),
    "masstransit": ({"messageId": OTHER_ID, "sentTime": TIME, "message": BARE}, []),
    "masstransit-headers": (
        {
            "messageId": OTHER_ID,
            "sentTime": LATER,
            "message": BARE,
            "headers": {"OccurredAt": TIME},
        },
        [],
    ),
    "debezium": (quoted(BARE | {"OccurredAt": TIME}), [("id", OTHER_ID.encode())]),
    "quoted-headers": (BARE, [("MessageId", encode(OTHER_ID)), ("OccurredAt", encode(TIME))]),
    "own-names-win": (
        CLOUD
        | {"id": "x", "time": LATER, "data": BARE | {"MessageId": OTHER_ID, "OccurredAt": TIME}},
        [("ce_id", b"y"), ("ce_time", LATER.encode())],
    ),
}


@pytest.mark.parametrize("body", WRAPPED.values(), ids=WRAPPED)
def test_wrapped_event_is_read_as_the_bare_one(body):
    assert read(encode(body)) == read(encode(BARE))


@pytest.mark.parametrize(("body", "headers"), WITH_METADATA.values(), ids=WITH_METADATA)
def test_frameworks_id_and_time_are_the_messages(body, headers):
    fact = read(encode(body), headers)
    assert (fact.accrual_id, fact.amount) == (str(DEAL.accrual), DEAL.amount)
    assert (fact.message_id, fact.occurred_at) == (OTHER_ID, datetime(2026, 3, 2, tzinfo=UTC))


def test_every_form_is_read_in_one_batch_as_it_is_alone():
    by_id = DEAL.payload(AccrualId=ABSENT, Id=OTHER_ID, time=TIME)
    others = [*WRAPPED.values(), by_id, nested(MAX_WRAPPERS + 1), CLOUD | {"data": "?"}]
    forms = [*WITH_METADATA.values(), *((body, []) for body in others)]
    # Without the bare strings too, since one of those sends its whole batch the way of dicts.
    for some in (forms, [form for form in forms if isinstance(form[0], dict)]):
        values, headers = [encode(body) for body, _ in some], [each for _, each in some]
        stream = Unwrapper()
        stream.unwrap(values, headers)
        together = Contract().read(["either"] * len(some), stream.unwrap(values, headers))
        alone = [
            Contract().read(["either"], unwrap([value], [own]))[0]
            for value, own in zip(values, headers, strict=True)
        ]
        assert list(map(plain, together)) == list(map(plain, alone))


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (CLOUD | {"data_base64": base64(DEAL.payload(AccrualId=ABSENT))}, []),
        (CLOUD | {"data_base64": "!"}, []),
        (CLOUD | DEAL.payload(AccrualId=ABSENT), []),
        (DEAL.payload(AccrualId=ABSENT), [("ce_id", OTHER_ID.encode()), ("id", OTHER_ID.encode())]),
    ],
)
def test_id_of_a_cloudevent_is_never_the_accruals(body, headers):
    assert reason(encode(body), headers=headers) == "AccrualId.missing"
    assert identify(unwrap([encode(body)], [headers]).at(0))["AccrualId"] is None


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        ({"correlationId": "c-1", "message": BARE, "headers": {"MT-Activity-Id": PARENT}}, []),
        (BARE, [("CorrelationId", b'"c-1"'), ("MT-Activity-Id", PARENT.encode())]),
        (BARE, [("ce_correlationid", b"c-1"), ("ce_traceparent", PARENT.encode())]),
    ],
)
def test_trace_and_correlation_are_found_under_a_frameworks_names(body, headers):
    event = unwrap([encode(body)], [headers]).at(0)
    assert event["traceparent"] in (PARENT, PARENT.encode())
    assert identify(event)["CorrelationId"] == "c-1"


def test_wrappers_have_a_limit():
    assert reason(encode(nested(MAX_WRAPPERS + 1))) == "Message.too-deep"


def test_object_with_two_ids_is_no_typed_id():
    assert reason(DEAL.value(TenantId={"Value": OTHER_ID, "Id": OTHER_ID})) == "TenantId.malformed"


@pytest.mark.parametrize("start", [b"\0\0\0\0\7H", b"\0\0\0\0\7\0\n$", b"\n$", b"Obj\1", b"\xc3\1"])
def test_avro_and_protobuf_are_named(start):
    assert reason(start + OTHER_ID.encode()) == "Message.avro-or-protobuf"


def test_broken_json_after_a_registrys_prefix_is_not_called_avro():
    assert reason(b"\0\0\0\0\7" + DEAL.value()[:-9]) == "Message.not-json"
