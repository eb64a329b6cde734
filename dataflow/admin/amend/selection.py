"""Which facts of the ledger an amendment is about."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from msgspec import Struct

from dataflow.errors import Fatal
from dataflow.store.sql import as_json


class Offsets(NamedTuple):
    """Both ends are included. Of topics that have had this name, the latest is meant."""

    topic: str
    partition: int
    first: int
    last: int

    def __str__(self) -> str:
        return f"{self.topic}:{self.partition}:{self.first}-{self.last}"


class Selection(Struct, frozen=True, kw_only=True):
    """Facts that meet every condition that is given."""

    accruals: Sequence[str] | None = None
    since: datetime | None = None  # event time, included
    until: datetime | None = None  # event time, left out
    offsets: Sequence[Offsets] | None = None
    kinds: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if (self.since is None) != (self.until is None):
            raise Fatal("A range of event time needs both of its ends.")
        if self.since and self.until and self.since >= self.until:
            raise Fatal("The range of event time must start before it ends.")
        if self.accruals is None and self.since is None and self.offsets is None:
            raise Fatal("Name the facts: by accrual, by a range of event time, or by offsets.")

    def __str__(self) -> str:
        accruals = self.accruals or ()
        parts = [
            f"accrual {accruals[0]}" if len(accruals) == 1 else f"{len(accruals)} accruals",
            f"event time from {self.since} until {self.until}",
            f"offsets {', '.join(map(str, self.offsets or ()))}",
            f"kind {' or '.join(self.kinds or ())}",
        ]
        given = (self.accruals, self.since, self.offsets, self.kinds)
        return "; ".join(part for part, value in zip(parts, given, strict=True) if value)

    def parameters(self) -> dict[str, Any]:
        return {
            "accruals": None if self.accruals is None else list(self.accruals),
            "since": self.since,
            "until": self.until,
            "offsets": None
            if self.offsets is None
            else as_json([o._asdict() for o in self.offsets]),
            "kinds": None if self.kinds is None else list(self.kinds),
        }
