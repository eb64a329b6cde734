"""When Bytewax should next ask a source. Left alone, it asks a thousand times a second."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from time import monotonic


def after(seconds: float) -> datetime | None:
    return datetime.now(UTC) + timedelta(seconds=seconds) if seconds else None


class Pace:
    """Keeps a source's epochs in step with those of all the others.

    Each source times its epochs alone, and closes one only when it is next asked. So their clocks
    drift apart, and one that is ahead waits for the rest, a little longer in every epoch, until it
    hardly reads at all. We close on time, and later by a share of how long we last had to wait.
    """

    _SHARE = 1 / 8

    def __init__(self, epoch_seconds: float, clock: Callable[[], float] = monotonic) -> None:
        self._epoch_seconds = epoch_seconds
        self._clock = clock
        self._began_at = self._asked_at = clock()
        self._waited: float | None = 0
        self._turn = 0.0  # how long the flow takes to come round to us

    def asked(self) -> None:
        """Call it first in `next_batch`."""
        now = self._clock()
        if self._waited is None:
            self._waited, self._turn = now - self._began_at, 0
        else:
            self._turn = now - self._asked_at
        self._asked_at = now

    def closed_epoch(self) -> None:
        """Call it in `snapshot`."""
        self._began_at, self._waited = self._clock(), None

    def pause(self, wanted: float) -> float:
        """Bytewax would close the epoch if it asked us after its end, so we sleep across that."""
        left = self._began_at + self._epoch_seconds - self._clock()
        if left <= 0:
            return 0  # it closes now, and a pause would pass for waiting
        if left > max(wanted, min(self._turn, self._epoch_seconds / 10)):
            return wanted
        return left + min(self._waited or 0, self._epoch_seconds) * self._SHARE
