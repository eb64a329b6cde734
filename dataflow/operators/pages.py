"""Pages: the keys of Bytewax's stateful steps.

A key for each accrual would cost several calls for each event, and a restore that is quadratic in
the number of keys. So ids are hashed onto a fixed set of pages, and each page holds many.
"""

from typing import Final, Generic, TypeVar

from bytewax.operators import StatefulBatchLogic
from msgspec import Struct

from dataflow.telemetry.health import health
from dataflow.worker.lifecycle import guarded
from dataflow.worker.snapshots import seal, unseal

PAGES: Final = tuple(str(number) for number in range(16))

State = TypeVar("State", bound=Struct)
In = TypeVar("In")
Out = TypeVar("Out")


class Page(StatefulBatchLogic[In, Out, bytes], Generic[State, In, Out]):
    """Keeps `state`, of type `holds`, and has it snapshotted in every epoch that touches it."""

    holds: type[State]

    @guarded
    def __init__(self, snapshot: bytes | None) -> None:
        health.turn()
        self.state = self.holds() if snapshot is None else unseal(snapshot, self.holds)

    @guarded
    def snapshot(self) -> bytes:
        return seal(self.state)
