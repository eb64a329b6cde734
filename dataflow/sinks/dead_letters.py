"""The DLQ. Progress passes through here, so it can't pass a dead letter that Kafka hasn't taken.

Bytewax's own sink returns normally when a delivery has failed.
"""

import logging
from functools import partial
from threading import Lock

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from dataflow.domain.values import INVALID_CODE
from dataflow.errors import Unavailable
from dataflow.kafka import clients
from dataflow.settings import KafkaSettings
from dataflow.telemetry import logs, metrics
from dataflow.telemetry.health import health
from dataflow.worker.items import DeadLetter, Progress, Receipt
from dataflow.worker.lifecycle import guarded
from dataflow.worker.retry import patiently

_TUNING = {
    "linger.ms": 2,
    "message.timeout.ms": 10_000,
    "message.max.bytes": 2**24,  # let the broker be the judge
    "enable.idempotence": True,
}
_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)


class DeadLetters:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._producer: Producer | None = None
        self._turn = Lock()  # the workers of a process share this

    @guarded
    def send(self, receipts: list[Receipt]) -> list[Progress]:
        """Blocks until the broker has acknowledged every dead letter, however long that takes."""
        if letters := [letter for receipt in receipts for letter in receipt.letters]:
            with health.waiting("dlq"), self._turn:
                patiently(partial(self._deliver, letters))
        return [receipt.progress for receipt in receipts]

    def _deliver(self, letters: list[DeadLetter]) -> None:
        """Leaves in `letters` those that have yet to be delivered."""
        refused = []
        for letter, error in zip(letters, self._produce(letters), strict=True):
            if error is not None and error.code() in _TOO_LARGE:
                error = self._deliver_alone(letter)
            if error is None:
                _announce(letter)
            else:
                refused.append((letter, error))
        letters[:] = [letter for letter, _ in refused]
        if refused:
            self._producer = None  # some errors are the end of an idempotent producer
            raise Unavailable("dlq", refused[0][1].str())

    def _deliver_alone(self, letter: DeadLetter) -> KafkaError | None:
        """Whole, in case only its batch was too large; then shorter and shorter."""
        sizes = [len(letter.message.value() or b""), len(letter.message.key() or b"")]
        sizes += [len(name) + len(value or b"") for name, value in letter.headers]
        limit = None
        while True:
            (error,) = self._produce([letter], limit)
            if error is None or error.code() not in _TOO_LARGE or limit == 0:
                return error
            limit = (sum(sizes) if limit is None else limit) // 2

    def _produce(
        self, letters: list[DeadLetter], limit: int | None = None
    ) -> list[KafkaError | None]:
        if self._producer is None:
            self._producer = clients.producer(self._settings, _TUNING)
        errors: list[KafkaError | None] = [KafkaError(KafkaError._MSG_TIMED_OUT)] * len(letters)

        def delivered(index: int, error: KafkaError | None, _: Message) -> None:
            errors[index] = error

        try:
            for index, letter in enumerate(letters):
                key, value, headers = _record(letter, limit)
                try:
                    self._producer.produce(
                        self._settings.dlq_topic,
                        value,
                        key,
                        headers=headers,  # type: ignore[arg-type]
                        on_delivery=partial(delivered, index),
                    )
                except KafkaException as refusal:
                    errors[index] = refusal.args[0]
                except BufferError:
                    errors[index] = KafkaError(KafkaError._QUEUE_FULL)
            self._producer.flush()
        except KafkaException as failure:
            return [error and failure.args[0] for error in errors]
        return errors


def _record(
    letter: DeadLetter, limit: int | None
) -> tuple[bytes | None, bytes | None, list[tuple[str, bytes | None]]]:
    """Key, value and headers. With a `limit`, the original's share of them is cut to that."""
    message = letter.message
    key, value, headers = message.key(), message.value(), letter.headers
    ours = {
        "dlq.code": INVALID_CODE,
        "dlq.reason": letter.reason,
        "dlq.topic": message.topic(),
        "dlq.topic-id": letter.kafka_id,
        "dlq.partition": message.partition(),
        "dlq.offset": message.offset(),
        "dlq.timestamp": message.timestamp()[1],
    }
    if limit is not None:
        ours["dlq.truncated"] = "true"
        key, value = key and key[: limit // 4], value and value[:limit]
        if sum(len(name) + len(data or b"") + 4 for name, data in headers) > limit // 4:
            headers = []
    return key, value, [*headers, *((name, str(data).encode()) for name, data in ours.items())]


def _announce(letter: DeadLetter) -> None:
    metrics.dead_letters.inc()
    if logs.allows("dead-lettered"):
        message = letter.message
        origin = {
            "topic": message.topic(),
            "partition": message.partition(),
            "offset": message.offset(),
        }
        fields = {"code": INVALID_CODE, "reason": letter.reason, **origin, **letter.ids}
        logs.line("dead-lettered", fields, logging.WARNING)
