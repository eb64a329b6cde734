"""An invalid message goes to the DLQ, whole and once, and the stream goes on."""

import random

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from tests.support import wire
from tests.support.events import ABSENT, created
from tests.support.reference import fold
from tests.support.topics import Message


def test_dead_letter_keeps_the_message_and_says_why_and_whence(live, deal):
    headers = [("traceparent", b"none"), ("twice", b"1"), ("twice", b"2"), ("имя", b"")]
    message = live.topics.message(deal, headers=headers, AgentUserId=ABSENT)

    [origin] = live.topics.send(message, timestamp=1_767_225_600_000)
    live.settle()

    letter = live.topics.dead_letter(origin)
    assert (letter.key, letter.value) == (message.key, message.value)
    assert letter.original_headers == headers
    assert letter.note("code") == "REWARDS_ACCRUAL_EVENT_INVALID"
    assert letter.note("reason") == "AgentUserId.missing"
    assert letter.note("timestamp") == "1767225600000"
    assert letter.note("truncated") is None
    assert live.worker.logged("dead-lettered", AccrualId=deal.accrual, MessageId=deal.message_id)


def test_invalid_message_marks_nothing_as_seen(live, deal):
    live.feed(deal.but(amount=-1, message_id=deal.message_id))
    live.record(deal)

    assert live.row(deal).counters == (1, 0, 100, 0)


def test_no_value_can_stop_the_stream(live, deal):
    def priced(value, currency="RUB"):
        return deal.value(CommissionAmount={"Value": value, "CurrencyId": currency})

    values = [
        None,
        b"",
        b"null",
        b"[]",
        b"\xff\xfe{",
        deal.value()[:-1],
        b"[" * 100_000,
        b'{"Payload":' * 10_000 + b"{}" + b"}" * 10_000,
        *(priced(text) for text in ("NaN", "Infinity", "1_000", "1e999999")),
        priced("number").replace(b'"number"', b"1e999999"),
        priced("number").replace(b'"number"', b"9" * 50_000),
        priced(1, "R\0B"),
        priced(1, "lone").replace(b"lone", rb"\ud800"),
        deal.value(DealCompletedAt="0001-01-01T00:00:00+00:00"),
    ]
    messages = [Message(live.topics.created, value, partition=0) for value in values]

    *origins, _ = live.feed(*messages, live.topics.message(deal, partition=0))

    letters = {letter.origin: letter for letter in live.topics.dead_letters()}
    assert [letters[origin].value for origin in origins] == values
    assert live.row(deal).counters == (1, 0, 100, 0)


def test_no_message_that_may_be_valid_can_fail_a_write(live, deal):
    """Each may count or be dead-lettered, but none is lost and none stops the stream."""
    noise = random.Random(0).randbytes(20_000).hex()
    oddities = [
        {"MessageId": "a\0b"},
        {"MessageId": "\\N\t\n'; DROP TABLE rewards.agent_performance; --"},
        {"MessageId": noise},
        {"MessageId": {"not": "text"}},
        {"OccurredAt": "never"},
        {"DealCompletedAt": "9999-12-31T23:59:59.9999999-14:00"},
        {"DealCompletedAt": "0001-01-01T00:00:01+14:00"},
        {"CommissionAmount": {"Value": "-0.0", "CurrencyId": "RUB"}},
        {"CommissionAmount": {"Value": 1, "CurrencyId": noise}},
        {"CommissionAmount": {"Value": 1, "CurrencyId": "\\N\t\n'%s"}},
    ]
    cases = [(created(agent=deal.agent), fields) for fields in oddities]
    for reason in ("a\0b", noise, "\\N\t\n"):
        cases.append((created(agent=deal.agent).cancelled(), {"CancelReason": reason}))

    origins = live.feed(*(live.topics.message(event, **fields) for event, fields in cases))

    dead = {letter.origin for letter in live.topics.dead_letters()}
    for (event, fields), origin in zip(cases, origins, strict=True):
        assert bool(live.database.facts(event.accrual)) != (origin in dead), fields


def test_null_and_binary_headers_neither_spoil_an_event_nor_get_lost(live, deal):
    headers = [
        ("MessageId", b"\xff\0"),
        ("OccurredAt", None),
        ("ContractVersion", b"\xfe"),
        ("x", None),
    ]
    valid = live.topics.message(deal, headers=headers, MessageId=ABSENT)
    invalid = Message(live.topics.status, None, b"\xff\0", headers)

    _, origin = live.feed(valid, invalid)

    assert live.row(deal).counters == (1, 0, 100, 0)
    letter = live.topics.dead_letter(origin)
    assert (letter.key, letter.value, letter.original_headers) == (b"\xff\0", None, headers)


def test_header_whose_name_is_not_utf8_does_not_stop_the_stream(deployment, deal):
    topics = deployment.topics
    wire.send_with_header_name(topics.kafka, topics.created, deal.value(MessageId=ABSENT), b"\xff")
    origin = wire.send_with_header_name(topics.kafka, topics.created, b"{}", b"\xff")

    deployment.run()

    assert deployment.database.rows() == fold([deal])
    assert topics.dead_letter(origin).value == b"{}"


def test_message_cannot_forge_its_own_origin(live):
    forged = [("dlq.topic", b"other"), ("dlq.partition", b"9"), ("dlq.offset", b"9")]

    [origin] = live.feed(Message(live.topics.created, b"forged", headers=forged))

    assert live.topics.dead_letter(origin).value == b"forged"


def test_neither_restart_nor_replay_dead_letters_a_message_again(deployment, deal):
    topics = deployment.topics
    [first] = topics.send(deal.but(amount=-1))
    deployment.run()
    [second] = topics.send(deal.but(amount=-2))
    deployment.run()

    deployment.wipe()
    [third] = topics.send(deal.but(amount=-3))
    deployment.run()

    assert sorted(letter.origin for letter in topics.dead_letters()) == [first, second, third]


def limit_dlq(topics, size):
    entry = ConfigEntry("max.message.bytes", str(size), incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", topics.dlq, incremental_configs=[entry])
    admin = topics.kafka.admin()
    admin.incremental_alter_configs([resource])[resource].result()


@pytest.mark.full_broker
def test_progress_never_passes_a_dead_letter_that_the_broker_has_not_acknowledged(deployment, deal):
    topics = deployment.topics
    topics.kafka.create_topics(topics.dlq, config={"max.message.bytes": "20"})
    worker = deployment.start()

    origin, _ = topics.send(deal.but(amount=-1), deal)
    # The pauses before the third attempt add up to several epochs.
    worker.wait_for_log("unavailable", times=3)

    assert deployment.database.positions() == {}
    assert topics.group_offsets() == {}

    worker.kill()
    limit_dlq(topics, 1_000_000)
    deployment.run()

    assert [letter.origin for letter in topics.dead_letters()] == [origin]
    assert deployment.database.rows() == fold([deal])


@pytest.mark.full_broker
def test_dead_letter_too_large_for_the_dlq_is_cut_short_with_its_origin(deployment, deal):
    topics = deployment.topics
    topics.kafka.create_topics(topics.dlq)
    # It only just fits its own topic, and can't be compressed.
    value = random.Random(0).randbytes(1024 * 1024 - 100)
    origin, _ = topics.send(Message(topics.created, value), deal)

    deployment.run()

    letter = topics.dead_letter(origin)
    assert letter.note("truncated") is not None
    assert value.startswith(letter.value)
    assert letter.note("topic-id")
    assert deployment.database.rows() == fold([deal])
