import gzip
import json

import pytest
from msgspec import Raw

from dataflow.admin.backfill.event_files import read_events
from dataflow.admin.backfill.message import Message
from dataflow.errors import Fatal
from tests.support.events import created, encode

CREATED_TOPIC = "pin.rewards.commission-accrual-created.v1"
STATUS_TOPIC = "pin.rewards.commission-accrual-status-changed.v1"

DEAL = created("123456789012345678.1234567890123456789012345678")
CREATION, PAYMENT = DEAL.value(Note="Сделка\u2028"), DEAL.paid("0.10").value()


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "events"
        path.write_bytes(content)
        return list(read_events(path))

    return read


def kcat(topic, payload, **fields):
    record = {"topic": topic, "partition": 0, "offset": 7, "key": None, "payload": payload.decode()}
    return encode(record | fields) + b"\n"


@pytest.mark.parametrize(
    ("layout", "lines"),
    [
        (b"%s\n%s\n", [1, 2]),
        (b"%s\n%s", [1, 2]),
        (b"\xef\xbb\xbf%s\r\n%s\r\n", [1, 2]),
        (b"%s\r%s\r", [1, 2]),
        (b"\n%s\n \t\n%s\n\n", [2, 4]),
        (b"[%s,%s]", [1, 1]),
        (b"\xef\xbb\xbf\r\n [\r\n  %s,\r\n  %s\r\n]\r\n", [3, 4]),
        (b"[%s]\n[%s]\n", [1, 2]),
    ],
)
def test_events_keep_their_exact_bytes_and_know_their_lines(read, layout, lines):
    messages = read(layout % (CREATION, PAYMENT))
    assert [message.value for message in messages] == [CREATION, PAYMENT]
    assert [message.role for message in messages] == ["created", "status"]
    assert [message.line for message in messages] == lines


def test_indented_objects_one_after_another_are_events_too(read):
    first, second = b'{\n  "Value": 1.10\n}', b'{\n  "ToStatus": "Paid"\n}'
    messages = read(first + b"\n" + second + b"\n")
    assert [(message.value, message.line) for message in messages] == [(first, 1), (second, 4)]


@pytest.mark.parametrize(
    "bad", [CREATION[:50], b"null", b'{"a":"\xff"}', b'{"a":' * 100_000], ids=len
)
def test_a_bad_line_is_passed_on_for_the_flow_to_dead_letter(read, bad):
    assert [message.value for message in read(bad + b"\n" + PAYMENT)] == [bad, PAYMENT]


@pytest.mark.parametrize(
    ("value", "role"),
    [
        (b'{"to_status":"Paid"}', "status"),
        (b'{"message":{"toStatus":"Paid"}}', "status"),
        (b'{"ToStatus":3}', "status"),
        (b'{"ToStatus":null}', "created"),
        (b'{"Note":"ToStatus"}', "created"),
    ],
)
def test_an_event_with_a_to_status_in_any_spelling_is_a_status_change(read, value, role):
    assert [message.role for message in read(value)] == [role]


@pytest.mark.parametrize(
    ("topic", "payload", "role"),
    [
        (STATUS_TOPIC, CREATION, "status"),
        (f"staging.{CREATED_TOPIC}", PAYMENT, "created"),
        ("pin.rewards.agent-performance-corrected.v1", PAYMENT, "corrected"),
        ("another-name", PAYMENT, "status"),
        ("another-name", CREATION, "created"),
    ],
)
def test_a_dump_is_routed_by_its_topic_when_we_know_that_name(read, topic, payload, role):
    (message,) = read(kcat(topic, payload))
    assert (message.role, message.value) == (role, payload)


def test_a_dump_gives_back_binary_values_null_headers_and_tombstones(read):
    # As kcat 1.7.1 wrote them.
    binary, tombstone = read(
        b'{"topic":"odd","partition":0,"offset":0,"tstype":"create","ts":1798906011493,"broker":1,'
        b'"headers":["a",null,"a","\xff"],"key":null,'
        b'"payload":"\\u0000\\u0000\\u0000\\u0000\xc8{\\"a\\":\\"\xd0\xaf\xff\\"}"}\n'
        b'{"topic":"odd","partition":0,"offset":1,"tstype":"create","ts":1798906011493,"broker":1,'
        b'"key":"k","payload":null}\n'
    )
    assert binary.value == b'\0\0\0\0\xc8{"a":"\xd0\xaf\xff"}'
    assert binary.headers == [("a", None), ("a", b"\xff")]
    assert binary.timestamp_ms == 1798906011493
    assert (tombstone.key, tombstone.value) == (b"k", None)


@pytest.mark.parametrize("headers", [["Id", "m"], {"Id": ["m"]}, {"Id": "m"}])
def test_a_dumps_headers_may_be_a_list_or_a_map(read, headers):
    (message,) = read(kcat(STATUS_TOPIC, PAYMENT, headers=headers))
    assert message.headers == [("Id", b"m")]


@pytest.mark.parametrize("number", ["1700", 1700.0])
def test_a_dump_is_still_a_dump_when_a_tool_has_respelt_its_numbers(read, number):
    (message,) = read(kcat(STATUS_TOPIC, PAYMENT, offset=number, ts=number))
    assert (message.value, message.timestamp_ms) == (PAYMENT, 1700)


TEXT, MILLISECONDS, TIME = PAYMENT.decode(), 1772355601000, "2026-03-01T12:00:01.000+03:00"
HEADERS = {"MessageId": "m,1", "OccurredAt": "2026-03-01T09:00:05Z"}
PAIRS = [{"key": name, "value": value} for name, value in HEADERS.items()]
PLACE = {"partition": 0, "offset": 7, "key": "k"}
DUMPS = {
    "rpk": PLACE | {"topic": "t", "value": TEXT, "headers": PAIRS, "timestamp": MILLISECONDS},
    "akhq": PLACE | {"topic": {"name": "t"}, "value": TEXT, "headers": PAIRS, "timestamp": TIME},
    "kafka-ui-api": PLACE | {"content": TEXT, "headers": HEADERS, "timestamp": TIME},
    "kafka-ui": {
        "Value": TEXT,
        "Offset": 7,
        "Key": "k",
        "Partition": 0,
        "Headers": HEADERS,
        "Timestamp": TIME,
    },
    "redpanda-console": {
        "partitionID": 0,
        "offset": 7,
        "timestamp": MILLISECONDS,
        "headers": [each | {"value": {"payload": each["value"]}} for each in PAIRS],
        "key": {"payload": "k", "encoding": "text"},
        "value": {"payload": Raw(PAYMENT), "encoding": "json"},
    },
}
CONSOLE = (
    b"CreateTime:%d\tPartition:0\tOffset:7\tMessageId:m,1,OccurredAt:2026-03-01T09:00:05Z\tk\t%s\n"
    b"Processed a total of 1 messages\n" % (MILLISECONDS, PAYMENT)
)


@pytest.mark.parametrize("dump", [*map(encode, DUMPS.values()), CONSOLE], ids=[*DUMPS, "console"])
def test_each_tools_dump_gives_back_the_whole_message(read, dump):
    headers = [(name, value.encode()) for name, value in HEADERS.items()]
    assert read(dump) == [Message("status", b"k", PAYMENT, headers, MILLISECONDS, 1)]


@pytest.mark.parametrize("front", [b"k\t", b"NO_HEADERS\tk\t", b"NO_TIMESTAMP\tk\t"])
def test_the_console_consumer_may_print_any_of_its_fields(read, front):
    assert read(front + PAYMENT) == [Message("status", b"k", PAYMENT, [], 0, 1)]


def test_an_indented_object_may_begin_on_the_line_of_its_brace(read):
    indented = PAYMENT.replace(b',"', b',\n "')
    assert [message.value for message in read(indented + b"\n")] == [indented]


def test_a_dump_that_went_through_jq_still_reads(read):
    dump = b'[{"topic":"t","partition":0,"offset":0,"key":null,"payload":%s}]' % PAYMENT
    assert [message.value for message in read(dump)] == [PAYMENT]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b" \n", "holds no events"),
        (b"[]", "holds no events"),
        (b"AccrualId,Value\n1,2\n", "Give JSON Lines"),
        (CREATION.decode().encode("utf-16")[:-1], "cut short"),
        (kcat("t", PAYMENT, timestamp="3/1/2026, 12:00:01"), "line 1: its timestamp"),
        (b'{"partitionID":0,"offset":7,"value":{"payload":%s}}' % CREATION, "Console rounds"),
        (b"Obj\x01\x04", "an Avro file"),
        (json.dumps([{"a": 1}], indent=1).encode("utf-16-le"), "UTF-8"),
        (gzip.compress(CREATION, mtime=0), "Give JSON Lines"),
        (b"[\n%s,\n%s" % (CREATION, PAYMENT), "cut short"),
        (b"[\n%s,\n%s" % (CREATION, PAYMENT[:40]), "line 3"),
        (b"[" * 100_000, "nested too deeply"),
        (kcat("t", PAYMENT, headers=5), "line 1: this isn't a message"),
        (kcat("t", PAYMENT, headers=["Id"]), "line 1: this isn't a message"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(Fatal, match=cause):
        read(content)
