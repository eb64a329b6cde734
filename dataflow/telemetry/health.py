"""Whether this process is making progress, and if not, whose fault that is."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic


class Health:
    def __init__(self) -> None:
        self.mode = "starting"  # then perhaps "standby", then "syncing", "live" and "stopping"
        self.peer_waits_for: str | None = None
        self._turned_at: float | None = None
        self._waits: dict[object, tuple[str, float]] = {}

    def turn(self) -> None:
        """Note that the flow has done some work, or has looked for some."""
        self._turned_at = monotonic()

    @contextmanager
    def waiting(self, dependency: str) -> Iterator[None]:
        """For as long as this lasts, a standstill is no reason to restart."""
        wait = object()
        self._waits[wait] = (dependency, monotonic())
        try:
            yield
        finally:
            if self._turned_at is not None:
                self.turn()
            del self._waits[wait]

    def waits_for(self, longer_than: float = 0) -> list[str]:
        waits, now = self._waits.copy().values(), monotonic()
        return sorted({dependency for dependency, since in waits if now - since >= longer_than})

    def stalled(self, seconds: float) -> bool:
        """The flow has stood still for so long, although its dependencies answer."""
        if self._turned_at is None or self._waits or self.peer_waits_for:
            return False
        return monotonic() - self._turned_at > seconds


health = Health()
