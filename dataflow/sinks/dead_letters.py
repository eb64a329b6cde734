"""The DLQ. Progress passes through here, so it can't pass a dead letter that Kafka hasn't taken.

Bytewax's own sink returns normally when a delivery has failed.
"""

import logging
from contextlib import closing
from functools import cached_property, partial
from threading import Lock

from confluent_kafka import KafkaError

from dataflow.domain.contract import identify
from dataflow.domain.envelope import Headers
from dataflow.domain.values import INVALID_CODE
from dataflow.errors import Fatal, Unavailable
from dataflow.kafka.cluster import Cluster
from dataflow.kafka.headers import headers_of
from dataflow.kafka.reader import Place, Reader
from dataflow.kafka.sender import TOO_LARGE, Record, Sender
from dataflow.settings import Settings
from dataflow.telemetry import logs, metrics
from dataflow.worker.items import DeadLetter, Progress, Receipt
from dataflow.worker.lifecycle import guarded
from dataflow.worker.retry import patiently
from dataflow.worker.state import state

_CODE = INVALID_CODE.encode()
_SAME_MESSAGE = ("dlq.topic", "dlq.partition", "dlq.offset", "dlq.timestamp")


class DeadLetters:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sender = Sender(settings, settings.dlq_topic, in_order=False)
        self._turn = Lock()  # the workers of a process share this

    @guarded
    def send(self, receipts: list[Receipt]) -> list[Progress]:
        """Blocks until the broker has acknowledged every dead letter, however long that takes."""
        if letters := [letter for receipt in receipts for letter in receipt.letters]:
            with state.waiting("dlq"), self._turn:
                patiently(partial(self._deliver, letters))
        return [receipt.progress for receipt in receipts]

    @cached_property
    def _sent_before(self) -> set[int]:
        """What the DLQ holds. Nothing else says where a diverged log begins to differ."""
        cluster, name, sent = Cluster(self._settings), self._settings.dlq_topic, set[int]()
        topic = cluster.topics([name]).get(name)
        held = cluster.held(name, topic) if topic else {}
        with closing(Reader(cluster, name, refuse_holes=False)) as reader:
            reader.assign({partition: Place(each.start) for partition, each in held.items()})
            try:
                for batch in reader.read_to({p: each.stop for p, each in held.items()}):
                    for each, headers in zip(batch, headers_of(batch), strict=True):
                        sent.add(_digest(each.key(), each.value(), headers or []))
            except Fatal as refusal:
                message = f"{refusal} Until then, invalid messages may get a second case."
                logs.log.warning("dlq-not-compared", message=message)
        return sent

    def _is_sent(self, letter: DeadLetter) -> bool:
        """Whether it is read again after a divergence, and was dead-lettered the first time."""
        message = letter.message
        if (message.offset() or 0) >= letter.source.reread_to:
            return False
        key, value, headers = _record(letter, None)
        cut_short = [*headers, ("dlq.truncated", b"true")]
        digests = {_digest(key, value, headers), _digest(key, value, cut_short)}
        return not digests.isdisjoint(self._sent_before)

    def _deliver(self, letters: list[DeadLetter]) -> None:
        """Leaves in `letters` those that have yet to be delivered."""
        letters[:] = [letter for letter in letters if not self._is_sent(letter)]
        failures = self._sender.attempt([_record(letter, None) for letter in letters])
        refused = {}
        for index, failure in failures.items():
            is_too_large = failure.code() in TOO_LARGE
            if error := self._deliver_alone(letters[index]) if is_too_large else failure:
                refused[index] = error
        _announce([letter for index, letter in enumerate(letters) if index not in refused])
        letters[:] = [letters[index] for index in sorted(refused)]
        for error in refused.values():
            raise Unavailable("dlq", error.str())

    def _deliver_alone(self, letter: DeadLetter) -> KafkaError | None:
        """Whole, in case only its batch was too large; then shorter and shorter."""
        sizes = [len(letter.message.value() or b""), len(letter.message.key() or b"")]
        sizes += [len(name) + len(value or b"") for name, value in letter.headers]
        limit = None
        while True:
            error = self._sender.attempt([_record(letter, limit)]).get(0)
            if error is None or error.code() not in TOO_LARGE or limit == 0:
                return error
            limit = (sum(sizes) if limit is None else limit) // 2


def _digest(key: bytes | None, value: bytes | None, headers: Headers) -> int:
    """Of a dead letter. One that was cut short is known by its origin and time alone."""
    notes = dict(headers)
    content = () if "dlq.truncated" in notes else (key, value)
    return hash((*map(notes.get, _SAME_MESSAGE), *content))


def _record(letter: DeadLetter, limit: int | None) -> Record:
    """With a `limit`, the original's share of it is cut to that."""
    message, source = letter.message, letter.source
    key, value, headers = message.key(), message.value(), letter.headers
    ours: list[tuple[str, bytes | None]] = [
        ("dlq.code", _CODE),
        ("dlq.reason", letter.reason.encode()),
        ("dlq.topic", source.topic.encode()),
        ("dlq.topic-id", source.origin_id.encode()),
        ("dlq.partition", b"%d" % source.partition),
        ("dlq.offset", b"%d" % (message.offset() or 0)),
        ("dlq.timestamp", b"%d" % message.timestamp()[1]),
    ]
    if limit is not None:
        ours.append(("dlq.truncated", b"true"))
        key, value = key and key[: limit // 4], value and value[:limit]
        if sum(len(name) + len(data or b"") + 4 for name, data in headers) > limit // 4:
            headers = []
    return key, value, [*headers, *ours]


def _announce(letters: list[DeadLetter]) -> None:
    metrics.dead_letters.inc(len(letters))
    for done, letter in enumerate(letters, 1):
        if not logs.allows("dead-lettered"):
            logs.leave_out("dead-lettered", len(letters) - done)
            return
        source = letter.source
        origin = {
            "topic": source.topic,
            "partition": source.partition,
            "offset": letter.message.offset(),
        }
        fields = {"code": INVALID_CODE, "reason": letter.reason, **origin, **identify(letter.event)}
        logs.line("dead-lettered", fields, logging.WARNING)
