"""Pages: the keys of Bytewax's stateful steps.

A key for each accrual would cost several calls for each event, and a restore that is quadratic in
the number of keys. So ids are hashed onto as many pages as there are workers.

A page holds only what is recent, and asks PostgreSQL about the rest. It must remember what isn't
committed yet. All else it may forget, so neither memory nor snapshots grow with history.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

import numpy as np
from bytewax.operators import StatefulBatchLogic

from dataflow.domain import batch
from dataflow.domain.amounts import Array
from dataflow.domain.batch import Facts
from dataflow.store.connection import Connection
from dataflow.worker.items import New, Stamp, Stated
from dataflow.worker.lifecycle import guarded
from dataflow.worker.run import Run
from dataflow.worker.snapshots import PageSnapshot, seal, unseal
from dataflow.worker.state import state

In = TypeVar("In", Stated, New)
Out = TypeVar("Out")
T = TypeVar("T")


def pages_of(facts: Facts, ids: Sequence[str], pages: int) -> Iterator[tuple[str, Array]]:
    """Each page that has some of the facts, and which those are."""
    numbers = batch.digest(facts, ids) % np.uint64(pages) if pages > 1 else np.zeros(len(facts))
    for page in range(pages):
        if (mask := numbers == page).any():
            yield str(page), mask


class Page(StatefulBatchLogic[In, Out, bytes], Generic[In, Out]):
    @guarded
    def __init__(self, run: Run, snapshot: bytes | None) -> None:
        state.turn()
        saved = PageSnapshot() if snapshot is None else unseal(snapshot, PageSnapshot)
        self._database = run.database
        self._most_kept = run.settings.kept_in_memory  # from one epoch to the next
        self.knows_all = False  # what it doesn't hold doesn't exist, so it needn't ask
        self._generation = saved.generation
        self._newest = 0  # of the generations that this process has met
        self._may_forget = False
        self.load(saved)

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def load(self, saved: PageSnapshot) -> None: ...

    @abstractmethod
    def save(self, generation: int) -> PageSnapshot: ...

    @abstractmethod
    def process(self, item: In) -> Iterator[Out]: ...

    @guarded
    def on_batch(self, values: list[In]) -> tuple[list[Out], bool]:
        out: list[Out] = []
        for item in values:
            if self._admits(item.stamp):
                out += self.process(item)
        return out, self.RETAIN

    @guarded
    def snapshot(self) -> bytes:
        """The sink commits this epoch's facts before Bytewax lets the next epoch's be read."""
        if len(self) <= self._most_kept:
            return seal(self.save(self._generation))
        if self._may_forget:
            self.load(PageSnapshot())
            self.knows_all = False
        return seal(PageSnapshot())

    def ask(self, query: Callable[[Connection], T]) -> T:
        with state.waiting("postgres"):
            return self._database.ask(query)

    def _admits(self, stamp: Stamp) -> bool:
        if stamp.generation < self._newest:
            return False
        if stamp.generation != self._generation:
            self.load(PageSnapshot())
            self.knows_all, self._may_forget = stamp.first_load, False
        self._generation = self._newest = stamp.generation
        self._may_forget |= not stamp.first_load
        return True
