"""A Produce request written out by hand, for a message that no Python client will send."""

import socket
import struct
import time

from tests.support.topics import Origin
from tests.support.waiting import PATIENCE_SECONDS


def send_with_header_name(kafka, topic, value, header_name):
    """Sends `value` to partition 0, with a header whose name is any bytes."""
    header = _sized(header_name) + _sized(b"value")
    record = b"\0" + _varint(0) * 2 + _varint(-1) + _sized(value) + _varint(1) + header
    now = int(time.time() * 1000)
    checked = struct.pack(">hiqqqhii", 0, 0, now, now, -1, -1, -1, 1) + _sized(record)
    batch = struct.pack(">qiibI", 0, len(checked) + 9, -1, 2, _crc32c(checked)) + checked

    name = topic.encode()
    request = (
        struct.pack(">hhih", 0, 3, 1, -1)  # Produce, version 3, with no client id
        + struct.pack(">hhi", -1, -1, 30_000)  # No transaction, acks=all
        + struct.pack(f">ih{len(name)}s", 1, len(name), name)
        + struct.pack(">iii", 1, 0, len(batch))
        + batch
    )
    reply = struct.Struct(f">{18 + len(name) + 4}xhq")
    with socket.create_connection(kafka.brokers.split(":"), PATIENCE_SECONDS) as connection:
        connection.sendall(struct.pack(">i", len(request)) + request)
        with connection.makefile("rb") as stream:
            error, offset = reply.unpack(stream.read(reply.size))
    assert error == 0
    return Origin(topic, 0, offset)


def _sized(data):
    return _varint(len(data)) + data


def _varint(number):
    rest, encoded = (number << 1) ^ (number >> 63), b""
    while rest > 0x7F:
        encoded += bytes([rest & 0x7F | 0x80])
        rest >>= 7
    return encoded + bytes([rest])


def _crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF
