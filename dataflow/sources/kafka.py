"""One topic, read in batches from the positions in PostgreSQL, once the run is live.

Bytewax's own source jumps to the end when an offset has expired, and takes a consumer and a
prefetch queue for each partition. This one has a single consumer on each worker.
"""

from datetime import datetime
from time import monotonic

from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition

from dataflow.domain.envelope import Unwrapper
from dataflow.kafka.reader import LogChanged, Reader
from dataflow.sources.decoding import Decoding
from dataflow.store.positions import Position
from dataflow.worker.bytewax_compat.pace import Pace, after
from dataflow.worker.bytewax_compat.recovery import require_room
from dataflow.worker.items import Progress, Receipt, Stamp, Stated
from dataflow.worker.lifecycle import guarded, lifecycle
from dataflow.worker.retry import patiently
from dataflow.worker.run import Generation, Run
from dataflow.worker.state import Phase, state
from dataflow.worker.survey import place

# A chunk is consumed, checked and freed while it is in the core's own cache. A batch is many
# chunks, so that each step on its columns has enough to do. Live traffic takes whatever has come.
_CHUNK, _CHUNK_BYTES = 1_000, 2**20
_BATCH, _BATCH_BYTES = 15_000, 8 * 2**20

_MOST_READERS = 32

# A busy topic is asked every 5 ms, and one that has been quiet for a second every 50 ms.
_BUSY_PAUSE, _QUIET_AFTER, _QUIET_PAUSE = 0.005, 1.0, 0.05


class KafkaSource(FixedPartitionedSource[Stated | Receipt, None]):
    """Its parts are shares of the topic, of which Bytewax deals each worker one.

    The list can't depend on the number of workers, because recovery fails on a part that has
    gone. So the spare ones end at once.
    """

    def __init__(self, run: Run, topic: str) -> None:
        self._run = run
        self._topic = topic

    def list_parts(self) -> list[str]:
        return [f"{number:02}" for number in range(_MOST_READERS)]

    def build_part(self, step_id: str, for_part: str, resume_state: None) -> "_Share":
        return _Share(self._run, self._topic, int(for_part))


class _Share(StatefulSourcePartition[Stated | Receipt, None]):
    def __init__(self, run: Run, topic: str, number: int) -> None:
        self._run, self._topic, self._number = run, topic, number
        self._reader: Reader | None = None
        self._unwrapper = Unwrapper()
        self._generation: Generation | None = None
        self._sequence = 0
        self._opened: dict[int, Position] = {}
        self._dead_lettered_to: dict[int, int] = {}  # what is sent stays sent, committed or not
        self._unreached: dict[int, int] = {}  # the ends at opening that we have yet to reach
        self._behind = True
        self._chunk = 1
        self._pace = Pace(run.options.epoch_seconds)
        self._pause, self._busy_at = 0.0, monotonic()

    @guarded
    def next_batch(self) -> list[Stated | Receipt]:
        run = self._run
        state.enter(Phase.SYNCING)  # Bytewax has found its peers, and loaded the recovery state
        state.turn()
        self._pace.asked()
        if self._number >= run.options.workers or state.ending.is_set():
            raise StopIteration
        # Until all is committed, a new generation may send us back.
        if run.settings.stop_at_end and run.caught_up:
            raise StopIteration
        self._pause = 0.01
        if not state.may_read or (generation := run.generation) is None:
            return []
        if generation is not self._generation:
            self._open(generation)
        elif run.settings.stop_at_end and not self._behind:
            return []
        try:
            return self._read(generation)
        except LogChanged as change:
            lifecycle.restart(str(change))  # the next start judges whether anything was lost
            return []

    def next_awake(self) -> datetime | None:
        return after(self._pace.pause(self._pause))

    @guarded
    def snapshot(self) -> None:
        """Positions are in PostgreSQL, so there is nothing to keep. Bytewax writes after this."""
        if self._run.start:
            require_room(self._run.options.recovery_directory)
        self._pace.closed_epoch()

    def _open(self, generation: Generation) -> None:
        # Sorted, so that all processes deal the partitions out alike.
        shares = min(self._run.options.workers, _MOST_READERS)
        dealt = sorted(generation.positions)[self._number :: shares]
        self._opened = {
            each.partition: each._replace(
                dead_lettered_to=max(
                    each.dead_lettered_to, self._dead_lettered_to.get(each.partition, 0)
                )
            )
            for each in dealt
            if each.topic == self._topic
        }
        self._generation, self._behind = generation, True
        if mine := self._opened.values():
            self._reader = self._reader or patiently(lambda: Reader(self._run.kafka, self._topic))
            self._reader.assign({each.partition: place(each) for each in mine})
            ends = patiently(lambda: self._run.kafka.ends(each.key for each in mine))
            self._unreached = {
                p.partition: ends[p.key] for p in mine if p.replay_position < ends[p.key]
            }

    def _read(self, generation: Generation) -> list[Stated | Receipt]:
        if self._reader is None:
            self._pause = _QUIET_PAUSE
            return []
        decoding = Decoding(self._run.settings, self._unwrapper, generation, self._opened)
        heard, count, size, is_full = dict[int, bool](), 0, 0, False
        most = self._batch_size()
        while not is_full:
            wanted = self._chunk
            chunk, heard_now = self._reader.read(wanted)
            heard |= heard_now
            if not chunk:
                break
            its_size = decoding.add(chunk) + 1
            self._chunk = max(1, min(_CHUNK, _CHUNK_BYTES * len(chunk) // its_size))
            count, size = count + len(chunk), size + its_size
            is_full = count >= most or size >= _BATCH_BYTES
            if 2 * len(chunk) < wanted:
                break
            del chunk  # so that the next one takes its place in memory

        self._busy_at = monotonic() if heard else self._busy_at
        is_quiet = monotonic() - self._busy_at > _QUIET_AFTER
        pause = _QUIET_PAUSE if is_quiet else _BUSY_PAUSE
        # All topics are asked at the same moments, so that their batches share a commit.
        self._pause = 0 if is_full else pause - monotonic() % pause

        moved = [self._move(p, at_end, generation) for p, at_end in heard.items()]
        backlog = is_full and not self._run.settings.stop_at_end
        was_behind, self._behind = self._behind, bool(self._unreached) or backlog
        if not moved and self._behind == was_behind:
            return []
        self._sequence += 1
        first_load = generation.first_load and not self._run.caught_up
        stamp = Stamp(
            generation.number, f"{self._topic}/{self._number}", self._sequence, first_load
        )
        partitions = [position.key for position in self._opened.values()]
        return decoding.finish(Progress(stamp, moved, partitions, self._behind, decoding.read_at))

    def _batch_size(self) -> float:
        """Topics in a backlog keep pace with each other, so an accrual's facts come close together.

        Otherwise the shorter would end first, and its rows be written a second time for the rest.
        """
        assert self._reader is not None
        places, unread = self._reader.places, self._run.unread
        mine = sum(end - places[partition].offset for partition, end in self._unreached.items())
        unread[self._topic, self._number] = mine
        return max(_BATCH / 10, _BATCH * mine / max(unread.copy().values())) if mine else _BATCH

    def _move(self, partition: int, at_end: bool, generation: Generation) -> Position:
        assert self._reader is not None
        offset, last_read, _ = self._reader.places[partition]
        if at_end or offset >= self._unreached.get(partition, 0):
            self._unreached.pop(partition, None)
        position = self._opened[partition].at(offset, last_read, shadow=generation.table.shadow)
        self._dead_lettered_to[partition] = position.dead_lettered_to
        return position
