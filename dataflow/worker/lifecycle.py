"""How the worker's process ends: it stops, restarts in place, or fails with one line.

Ending abruptly is always safe. It only costs the work done since the last snapshot.
"""

import atexit
import os
import signal
import sys
import traceback
from collections.abc import Callable
from functools import wraps
from threading import Event, Lock, Thread, Timer
from typing import NoReturn, ParamSpec, TypeVar

from dataflow.errors import Fatal, Stale
from dataflow.telemetry import tracing
from dataflow.telemetry.health import health
from dataflow.telemetry.logs import log

P = ParamSpec("P")
T = TypeVar("T")

_SIGNALS = {signal.SIGTERM, signal.SIGINT}


class Lifecycle:
    def __init__(self) -> None:
        # Once set, the sources finish, and Bytewax takes a final snapshot and returns.
        self.ending = Event()
        self.stopping = False
        # May replace an error with a better explanation, or note what the next run must know.
        self.review: Callable[[BaseException], BaseException] = lambda error: error
        self.before_clean_end: Callable[[], object] = lambda: None
        self._deadline = 0.0
        self._last_word = Lock()

    def own_process(self, deadline: float) -> None:
        """Take over signals and exits. Call this before any thread is started."""
        self._deadline = deadline
        # Python's own handlers wait for the main thread, which Bytewax may hold for good.
        signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
        self.spawn("signals", self._await_signal)
        sys.excepthook = lambda kind, error, trace: self.fail(error)
        atexit.register(guarded(self._finish))

    def spawn(self, name: str, work: Callable[[], None]) -> None:
        Thread(target=guarded(work), name=name, daemon=True).start()

    def stop(self, why: str) -> None:
        if not self.stopping:
            self.stopping = True
            log.info("stopping", reason=why)
            self._end()

    def restart(self, why: str) -> None:
        if not self.ending.is_set():
            log.warning("restarting", reason=why)
            self._end()

    def give_up(self) -> NoReturn:
        """End now, because a clean end is taking too long."""
        log.warning(
            "no-final-snapshot",
            message="Couldn't finish in time. Nothing is lost: the next start reads it again.",
            waiting_for=health.waits_for(),
        )
        self._leave(1)

    def fail(self, error: BaseException) -> NoReturn:
        self._last_word.acquire()  # one explanation is enough; other threads wait here for the end
        error = self.review(error)
        if isinstance(error, Stale):
            log.warning("restarting", reason=str(error))
            self.ending.set()
            self._leave(1)
        if isinstance(error, Fatal):
            log.error("fatal", message=str(error))
        else:
            # The text of an error that we didn't write may quote an event.
            frames = traceback.extract_tb(error.__traceback__)
            log.error(
                "fatal",
                message=f"Unexpected {type(error).__name__}. Nothing is lost; a restart is safe.",
                at=[f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames],
            )
        os._exit(1)

    def _await_signal(self) -> None:
        self.stop(signal.Signals(signal.sigwait(_SIGNALS)).name)

    def _end(self) -> None:
        flowing = health.mode not in ("starting", "standby")
        health.mode = "stopping"
        self.ending.set()
        if not flowing:
            self._leave(0)
        deadline = Timer(self._deadline, self.give_up)
        deadline.daemon = True
        deadline.start()

    def _finish(self) -> NoReturn:
        self.before_clean_end()
        tracing.flush()
        log.info("stopped")
        self._leave(0)

    def _leave(self, status: int) -> NoReturn:
        if self.ending.is_set() and not self.stopping:
            os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
        # Python's own exit would tear down Kafka clients that other threads are still using.
        os._exit(status)


lifecycle = Lifecycle()


def guarded(step: Callable[P, T]) -> Callable[P, T]:
    """Mark work that Bytewax or a thread calls. Its errors end the process.

    Left to Bytewax, an error is printed with all its text, or in a cluster not at all.
    """

    @wraps(step)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return step(*args, **kwargs)
        except StopIteration:
            raise
        except Exception as error:
            lifecycle.fail(error)

    return call
