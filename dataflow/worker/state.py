"""What a process is doing, as one state machine. Telemetry only reads it.

    STARTING ──► SYNCING ──► LIVE        any of them ──► RESTARTING ──► STOPPING
      ▲  │                                           └──────────────────────▲
      │  ▼
     STANDBY

Apart from its phase, a process may be *waiting* for a dependency. That is its backpressure, and
the reason why a standstill is no fault of its own.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from threading import Event, Lock
from time import monotonic


class Phase(StrEnum):
    STARTING = "starting"  # before Bytewax has found its peers and loaded the recovery state
    STANDBY = "standby"  # another deployment is the writer
    SYNCING = "syncing"  # the writer is making sure of the rows; Kafka waits
    LIVE = "live"
    RESTARTING = "restarting"  # it will replace itself with a fresh process
    STOPPING = "stopping"


_ENDING = {Phase.RESTARTING, Phase.STOPPING}
_NEXT = {
    Phase.STARTING: {Phase.STANDBY, Phase.SYNCING, *_ENDING},
    Phase.STANDBY: {Phase.STARTING, *_ENDING},
    Phase.SYNCING: {Phase.LIVE, *_ENDING},
    Phase.LIVE: _ENDING,
    Phase.RESTARTING: {Phase.STOPPING},
    Phase.STOPPING: set(),
}
_BRIEF_SECONDS = 0.05  # a wait that is shorter holds nobody else up


class State:
    """Any thread may call any method."""

    def __init__(self) -> None:
        self.phase = Phase.STARTING
        self.flowing = Event()  # it has been SYNCING
        self.ending = Event()  # the sources finish, and Bytewax takes a final snapshot and returns
        self.peer_waits_for: str | None = None
        self._changing = Lock()
        self._turned_at: float | None = None
        self._waits: dict[object, tuple[str, float]] = {}

    def enter(self, phase: Phase) -> bool:
        """Returns False, and stays as it is, if that phase can't follow the present one."""
        with self._changing:
            if phase not in _NEXT[self.phase]:
                return False
            self.phase = phase
            if phase is Phase.SYNCING:
                self.flowing.set()
            elif phase in _ENDING:
                self.ending.set()
            return True

    @property
    def may_read(self) -> bool:
        """Whether sources may take more from Kafka.

        Left to Bytewax, the other workers would read on for a whole epoch while one is held up.
        """
        held_up = self.peer_waits_for not in (None, "kafka")
        return self.phase is Phase.LIVE and not (held_up or "postgres" in self.waits_for())

    def turn(self) -> None:
        """Note that the flow has done some work, or has looked for some."""
        self._turned_at = monotonic()

    @contextmanager
    def waiting(self, dependency: str) -> Iterator[None]:
        wait = object()
        self._waits[wait] = (dependency, monotonic())
        try:
            yield
        finally:
            if self._turned_at is not None:
                self.turn()
            del self._waits[wait]

    def waits_for(self, longer_than: float = _BRIEF_SECONDS) -> list[str]:
        waits, now = self._waits.copy().values(), monotonic()
        return sorted({dependency for dependency, since in waits if now - since >= longer_than})

    def stalled(self, seconds: float) -> bool:
        """The flow has stood still for so long, although its dependencies answer."""
        if self._turned_at is None or self._waits or self.peer_waits_for:
            return False
        return monotonic() - self._turned_at > seconds


state = State()
