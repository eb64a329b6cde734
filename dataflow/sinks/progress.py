"""Knowing which batches have wholly reached the writer, and so how far positions may go."""

from collections import Counter, defaultdict, deque

from dataflow.kafka.cluster import PartitionKey
from dataflow.worker.items import Progress, Stamp


class Arrivals:
    """The parts of a batch take different ways, and with several workers come in any order."""

    def __init__(self, partitions: list[PartitionKey]) -> None:
        self._behind = set(partitions)
        self._arrived = Counter[Stamp]()
        self._awaited: defaultdict[str, deque[Progress]] = defaultdict(deque)

    @property
    def in_backlog(self) -> bool:
        """More is on its way."""
        return bool(self._behind)

    def expect(self, progress: Progress) -> list[Progress]:
        """Returns the batches that are now complete, with all before them of their reader."""
        self._awaited[progress.stamp.reader].append(progress)
        return self._complete(progress.stamp.reader)

    def count(self, stamp: Stamp, facts: int) -> list[Progress]:
        """As `expect`, for some of a batch's facts, whether new or duplicates."""
        self._arrived[stamp] += facts
        return self._complete(stamp.reader)

    def _complete(self, reader: str) -> list[Progress]:
        awaited, complete = self._awaited[reader], []
        while awaited and self._arrived[awaited[0].stamp] == awaited[0].facts:
            progress = awaited.popleft()
            del self._arrived[progress.stamp]
            complete.append(progress)
            if progress.behind:
                self._behind.update(progress.partitions)
            else:
                self._behind.difference_update(progress.partitions)
        return complete
