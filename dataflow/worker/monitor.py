"""Process 0's eye on Kafka: lag, new partitions, and the offsets that it mirrors to the group.

It has threads of its own, so all this goes on while the flow waits for something.
"""

from threading import Lock
from time import sleep, time

from confluent_kafka import TIMESTAMP_NOT_AVAILABLE, Consumer, KafkaError, TopicPartition

from dataflow.errors import Unavailable
from dataflow.kafka import clients
from dataflow.kafka.cluster import TIMEOUT, NoSuchTopic, PartitionKey, Topic
from dataflow.kafka.group import Group
from dataflow.telemetry import metrics
from dataflow.telemetry.health import health
from dataflow.telemetry.logs import log
from dataflow.worker.lifecycle import lifecycle
from dataflow.worker.retry import patiently
from dataflow.worker.state import Lead, Run

_LOOK_SECONDS = 2
_MIRROR_SECONDS = 60

_ONE_BATCH = {"max.partition.fetch.bytes": 1, "queued.min.messages": 1, "fetch.queue.backoff.ms": 1}
_NOTHING_THERE = (KafkaError._PARTITION_EOF, KafkaError._AUTO_OFFSET_RESET)


class Monitor:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._cluster = run.kafka
        self._peeker: Consumer | None = None
        self._group = Group(run.settings)
        self._mirroring = Lock()
        self._lag = 0.0
        self._lag_known_at = time()
        metrics.lag.set_function(self.lag)

    def start(self) -> None:
        lifecycle.spawn("monitor", self._keep_looking)
        if not self._run.shadow:
            lifecycle.spawn("mirror", self._keep_mirroring)
            lifecycle.before_clean_end = self._mirror

    def lag(self) -> float:
        """While we can't look, events may be arriving: the lag grows with the time since."""
        if health.mode == "standby":
            self._lag_known_at = time()
        blind_for = time() - self._lag_known_at
        return self._lag + (blind_for if blind_for > 2 * TIMEOUT else 0)

    @property
    def _lead(self) -> Lead:
        assert self._run.lead is not None
        return self._run.lead

    def _keep_looking(self) -> None:
        opened = {p.topic: Topic(p.kafka_id, p.partition + 1) for p in self._run.positions}
        while True:
            patiently(lambda: self._look(opened), holds_up_flow=False)
            sleep(_LOOK_SECONDS)

    def _look(self, opened: dict[str, Topic]) -> None:
        try:
            topics = self._cluster.inputs(identified=any(t.kafka_id for t in opened.values()))
        except NoSuchTopic as missing:  # perhaps about to be made again
            raise Unavailable("kafka", str(missing)) from None
        if topics != opened:
            lifecycle.restart("a topic has new partitions, or was made again")
            return
        ends = self._cluster.ends(self._lead.visible)
        unread = {key: at for key, at in self._lead.visible.items() if at < ends[key]}
        oldest = self._oldest(unread) if unread else None
        self._lag_known_at = time()
        self._lag = max(0, self._lag_known_at - oldest) if oldest else 0

    def _oldest(self, offsets: dict[PartitionKey, int]) -> float | None:
        """The time of the earliest message at these offsets. Markers may be all that is there."""
        self._peeker = self._peeker or clients.consumer(self._run.settings, _ONE_BATCH)
        self._peeker.assign([TopicPartition(*key, offset) for key, offset in offsets.items()])
        times, unanswered = [], set(offsets)
        try:
            while unanswered:
                message = self._peeker.poll(TIMEOUT)
                if message is None:
                    raise Unavailable("kafka", "no answer to a fetch")
                key = (message.topic() or "", message.partition() or 0)
                if (error := message.error()) and error.code() not in _NOTHING_THERE:
                    raise clients.translate(error, f"topic {key[0]}")
                if key not in unanswered:
                    continue
                unanswered.remove(key)
                # A reply holds one partition's batch, so this one must make way for the others.
                self._peeker.incremental_unassign([TopicPartition(*key)])
                kind, milliseconds = message.timestamp()
                if not error and kind != TIMESTAMP_NOT_AVAILABLE:
                    times.append(milliseconds / 1000)
        finally:
            self._peeker.unassign()
        return min(times, default=None)

    def _keep_mirroring(self) -> None:
        while True:
            self._lead.positions_stored.clear()
            self._lead.positions_stored.wait(_MIRROR_SECONDS if self._mirror() else TIMEOUT)

    def _mirror(self) -> bool:
        """The group's offsets are only for lag tools, so a failure here holds nothing up."""
        with self._mirroring:
            try:
                self._group.set_offsets(self._lead.stored.copy())
            except Unavailable as error:
                log.warning("offsets-not-mirrored", cause=error.cause)
                return False
        return True
