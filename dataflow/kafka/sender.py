"""Writing to a topic: the one way in which dead letters, repairs and imports are sent."""

from collections.abc import Sequence
from functools import partial

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from dataflow.domain.envelope import Headers
from dataflow.kafka import clients
from dataflow.settings import KafkaSettings

Record = tuple[bytes | None, bytes | None, Headers]  # key, value, headers

TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)

_TUNING = {
    "linger.ms": 20,  # for full batches; the last one is flushed, so nothing waits for this
    "message.timeout.ms": 10_000,
    "message.max.bytes": 2**24,  # let the broker be the judge
}


class Sender:
    """For one thread at a time. A record that is reported as failed may still have arrived."""

    def __init__(self, settings: KafkaSettings, topic: str, *, in_order: bool = True) -> None:
        """`in_order` holds through retries, and delays the first record by half a second."""
        self._settings, self._topic = settings, topic
        self._tuning = _TUNING | {"enable.idempotence": in_order}
        self._producer: Producer | None = None

    def send(self, records: Sequence[Record]) -> None:
        """Blocks until the broker has acknowledged them all. Raises Unavailable or Fatal."""
        for error in self.attempt(records).values():
            raise clients.translate(error, f"topic {self._topic}")

    def attempt(self, records: Sequence[Record]) -> dict[int, KafkaError]:
        """Blocks until each is acknowledged or has failed. Returns the failures, by index."""
        producer = self._producer or clients.producer(self._settings, self._tuning)
        self._producer = None  # some errors are the end of an idempotent producer
        try:
            failures = self._produce(producer, records)
        except KafkaException as failure:
            return dict.fromkeys(range(len(records)), failure.args[0])
        if not _outage(failures):
            self._producer = producer
        return failures

    def _produce(self, producer: Producer, records: Sequence[Record]) -> dict[int, KafkaError]:
        failures: dict[int, KafkaError] = {}

        def report(index: int, error: KafkaError | None, _: Message) -> None:
            if error:
                failures[index] = error

        def is_queued(index: int) -> bool:
            key, value, headers = records[index]
            on_delivery = partial(report, index)
            try:
                producer.produce(self._topic, value, key, headers=headers, on_delivery=on_delivery)  # type: ignore[arg-type]
            except KafkaException as refusal:
                failures[index] = refusal.args[0]
            except BufferError:
                return False
            return True

        for index in range(len(records)):
            if is_queued(index):
                continue
            producer.flush()  # a full queue only means that we are faster than the broker
            if error := _outage(failures):  # or each queueful would wait for its own timeout
                return failures | dict.fromkeys(range(index, len(records)), error)
            if not is_queued(index):  # it is larger than the whole queue
                failures[index] = KafkaError(KafkaError.MSG_SIZE_TOO_LARGE)
        producer.flush()
        return failures


def _outage(failures: dict[int, KafkaError]) -> KafkaError | None:
    return next((error for error in failures.values() if error.code() not in TOO_LARGE), None)
