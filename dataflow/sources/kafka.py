"""One topic, read in batches from the positions in PostgreSQL, once the run is live.

Bytewax's own source jumps to the end when an offset has expired, and takes a consumer and a
prefetch queue for each partition. This one has a single consumer on each worker.
"""

from datetime import datetime
from time import monotonic, time

from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition
from confluent_kafka import Message

from dataflow.kafka.reader import LogChanged, Reader
from dataflow.store.positions import Position
from dataflow.telemetry.health import health
from dataflow.worker.bytewax_compat.pace import Pace, after
from dataflow.worker.items import Messages, Progress
from dataflow.worker.lifecycle import guarded, lifecycle
from dataflow.worker.retry import patiently
from dataflow.worker.state import Run
from dataflow.worker.survey import place

BATCH = 1_000

_MOST_READERS = 32

# A busy topic is asked every 2 ms. One that has been quiet for a second, every 50 ms.
_BUSY_PAUSE, _QUIET_AFTER, _QUIET_PAUSE = 0.002, 1.0, 0.05


class KafkaSource(FixedPartitionedSource[Messages, None]):
    """Its parts are readers, of which Bytewax deals each worker one. The rest end at once.

    The list can't depend on the number of workers: recovery fails on a part that has gone.
    """

    def __init__(self, run: Run, topic: str) -> None:
        self._run = run
        self._topic = topic

    def list_parts(self) -> list[str]:
        self._run.begin_flowing()
        return [f"{number:02}" for number in range(_MOST_READERS)]

    def build_part(self, step_id: str, for_part: str, resume_state: None) -> "_Reader":
        number, readers = int(for_part), min(self._run.workers, _MOST_READERS)
        share = slice(number, None, readers) if number < readers else None
        return _Reader(self._run, self._topic, share)


class _Reader(StatefulSourcePartition[Messages, None]):
    def __init__(self, run: Run, topic: str, share: slice | None) -> None:
        self._run = run
        self._topic = topic
        self._share = share
        self._reader: Reader | None = None
        self._opened: dict[int, Position] = {}
        self._unreached: dict[int, int] = {}  # the ends at opening that we have yet to reach
        self._behind = True
        self._pace = Pace(run.epoch_seconds)
        self._pause = 0.0
        self._busy_at = monotonic()

    @guarded
    def next_batch(self) -> list[Messages]:
        health.turn()
        self._pace.asked()
        if self._share is None:
            raise StopIteration
        if lifecycle.ending.is_set() or (self._run.settings.stop_at_end and not self._behind):
            raise StopIteration
        # Bytewax would let other workers read on for a whole epoch while the sink is held up.
        held_up = health.peer_waits_for not in (None, "kafka") or "postgres" in health.waits_for()
        if held_up or not self._run.live:
            self._pause = 0.01
            return []

        self._reader = self._reader or self._open(self._share)
        try:
            messages, heard = self._reader.read(BATCH)
        except LogChanged as change:
            # The next start judges whether anything was lost, with this run's positions stored.
            lifecycle.restart(str(change))
            return []
        now = monotonic()
        if heard:
            self._busy_at = now
        quiet = now - self._busy_at > _QUIET_AFTER
        self._pause = 0 if len(messages) == BATCH else _QUIET_PAUSE if quiet else _BUSY_PAUSE

        moved = []
        for partition, at_end in heard.items():
            offset, last_read, _ = self._reader.places[partition]
            moved.append(self._opened[partition].at(offset, last_read, shadow=self._run.shadow))
            if at_end or offset >= self._unreached.get(partition, 0):
                self._unreached.pop(partition, None)
        return self._batch(messages, moved)

    def next_awake(self) -> datetime | None:
        return after(self._pace.pause(self._pause))

    def snapshot(self) -> None:
        """Positions are in PostgreSQL, so there is nothing to keep."""
        self._pace.closed_epoch()

    def _open(self, share: slice) -> Reader:
        # Sorted, so that all processes deal the partitions out alike.
        mine = [p for p in sorted(self._run.positions)[share] if p.topic == self._topic]
        self._opened = {position.partition: position for position in mine}
        reader = Reader(self._run.kafka, self._topic)
        if mine:
            ends = patiently(lambda: self._run.kafka.ends(position.key for position in mine))
            self._unreached = {
                p.partition: ends[p.key] for p in mine if p.replay_position < ends[p.key]
            }
            reader.assign({position.partition: place(position) for position in mine})
        return reader

    def _batch(self, messages: list[Message], moved: list[Position]) -> list[Messages]:
        backlog = len(messages) == BATCH and not self._run.settings.stop_at_end
        was_behind, self._behind = self._behind, bool(self._unreached) or backlog
        if not moved and self._behind == was_behind:
            return []
        partitions = [position.key for position in self._opened.values()]
        return [Messages(messages, self._opened, Progress(moved, partitions, self._behind, time()))]
