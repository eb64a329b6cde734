"""Process 0's eye on Kafka: lag, changed topics, and the offsets that it mirrors to the group.

It has threads of its own, so all this goes on while the flow waits for something.
"""

from threading import Lock
from time import sleep, time

from dataflow.errors import Stale, Unavailable
from dataflow.kafka.cluster import TIMEOUT, NoSuchTopic
from dataflow.kafka.group import Group
from dataflow.kafka.probe import Probe
from dataflow.telemetry import metrics
from dataflow.telemetry.logs import log
from dataflow.worker.lifecycle import lifecycle
from dataflow.worker.retry import patiently
from dataflow.worker.run import Run
from dataflow.worker.state import Phase, state

_LOOK_SECONDS = 2
_COMPARE_SECONDS = 10
_MIRROR_SECONDS = 1
_REFRESH_SECONDS = 60  # even if nothing has moved


class Monitor:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._cluster = run.kafka
        self._probe = Probe(run.kafka)
        self._compared_at = time()
        self._group = Group(run.settings)
        self._mirroring = Lock()
        self._lag = 0.0
        self._lag_known_at = time()
        metrics.lag.set_function(self.lag)

    def start(self) -> None:
        patiently(self._check_retention)
        lifecycle.spawn("monitor", self._keep_looking)
        lifecycle.spawn("mirror", self._keep_mirroring)
        lifecycle.before_clean_end = self._mirror

    def lag(self) -> float:
        """While we can't look, events may be arriving: the lag grows with the time since."""
        if state.phase is Phase.STANDBY:
            self._lag_known_at = time()
        blind_for = time() - self._lag_known_at
        return self._lag + (blind_for if blind_for > 2 * TIMEOUT else 0)

    def _check_retention(self) -> None:
        for warning in self._cluster.mend_own_topics():
            log.warning("topic-retention", message=warning)
        for topic in filter(self._cluster.is_compacted, self._run.settings.inputs):
            log.warning(
                "topic-compacted",
                topic=topic,
                message="An accrual's events share a key, so compaction can remove one unread, "
                "which stops the worker. Set the topic's cleanup.policy to delete.",
            )

    def _keep_looking(self) -> None:
        while True:
            patiently(self._look, holds_up_flow=False)
            sleep(_LOOK_SECONDS)

    def _look(self) -> None:
        committed = self._run.committed
        opened = {position.topic: position for position in sorted(committed.values())}
        try:
            topics = self._cluster.inputs(identified=any(p.kafka_id for p in opened.values()))
        except NoSuchTopic as missing:  # perhaps about to be made again
            raise Unavailable("kafka", str(missing)) from None
        for name, last in opened.items():
            kafka_id, partitions = topics[name]
            if partitions != last.partition + 1 or kafka_id not in ("", last.kafka_id):
                lifecycle.restart("a topic has new partitions, or a new id")
                return
        if time() - self._compared_at > _COMPARE_SECONDS:
            self._compare_logs()
        ends = self._cluster.ends(committed)
        unread = {key: at.position for key, at in committed.items() if at.position < ends[key]}
        times = [each.timestamp()[1] for each in self._probe.first_messages(unread).values()]
        oldest = min((milliseconds for milliseconds in times if milliseconds > 0), default=None)
        self._lag_known_at = time()
        self._lag = max(0, self._lag_known_at - oldest / 1000) if oldest else 0

    def _compare_logs(self) -> None:
        """Readers check the message that they read last. In a rebuild, that isn't the furthest."""
        read = self._run.committed
        for topic, partition in self._probe.diverged({k: p.last_read for k, p in read.items()}):
            raise Stale(f"{topic} partition {partition} no longer has what we read")
        self._compared_at = time()

    def _keep_mirroring(self) -> None:
        while True:
            committed = self._run.committed
            again_at = time() + (_REFRESH_SECONDS if self._mirror() else TIMEOUT)
            sleep(_MIRROR_SECONDS)
            while self._run.committed == committed and time() < again_at:
                sleep(_MIRROR_SECONDS)

    def _mirror(self) -> bool:
        """The group's offsets are only for lag tools, so a failure here holds nothing up."""
        generation = self._run.generation
        if generation is None or generation.table.shadow:
            return generation is not None
        with self._mirroring:
            try:
                self._group.set_offsets({k: at.position for k, at in self._run.committed.items()})
            except Unavailable as error:
                log.warning("offsets-not-mirrored", cause=error.cause)
                return False
        return True
