"""Knowing when the sink has all that the sources have read, and they have read all there is."""

from collections import deque

from dataflow.domain.counters import RowKey
from dataflow.domain.facts import Fact
from dataflow.domain.rows import Folded
from dataflow.sinks.work import Work
from dataflow.store.positions import Position
from dataflow.worker.items import Progress


class CatchUp:
    """Goes by counts, which several workers can fool for a moment. Exactness never rests on it."""

    def __init__(self, opened: list[Position]) -> None:
        self._behind = {position.key for position in opened}
        self._caught_up_once = False
        self._awaited: deque[Progress] = deque()  # these have overtaken their facts
        self._arrived = 0
        self._missing: dict[RowKey, Fact] = {}

    def expect(self, progress: Progress) -> None:
        self._awaited.append(progress)

    def count(self, facts: int) -> None:
        self._arrived += facts

    def look_at(self, folded: Folded) -> None:
        """In a backlog the topics interleave freely, so a missing row may yet get its creation."""
        self._missing |= {(fact.agent_user_id, fact.tenant_id): fact for fact in folded.missing}
        if self._missing:
            for key, row in folded.rows.items():
                if row.creations:
                    self._missing.pop(key, None)

    def settle(self, work: Work) -> None:
        while self._awaited and self._awaited[0].facts <= self._arrived:
            progress = self._awaited.popleft()
            self._arrived -= progress.facts
            work.progress.append(progress)
            if progress.behind:
                self._behind.update(progress.partitions)
            else:
                self._behind.difference_update(progress.partitions)
        work.in_backlog = bool(self._behind)
        if self._behind:
            return
        work.missing += self._missing.values()
        self._missing.clear()
        if not self._caught_up_once:
            work.catches_up = self._caught_up_once = True
