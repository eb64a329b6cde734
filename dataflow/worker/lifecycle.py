"""How the worker's process ends: it stops, restarts in place, or fails with one line.

Ending abruptly is always safe. It only costs the work done since the last snapshot.
"""

import atexit
import gc
import os
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from threading import Lock, Thread, Timer
from typing import NoReturn, ParamSpec, TypeVar

from dataflow.errors import Fatal, Stale
from dataflow.telemetry import tracing
from dataflow.telemetry.logs import log
from dataflow.worker.state import Phase, state

P = ParamSpec("P")
T = TypeVar("T")

_SIGNALS = {signal.SIGTERM, signal.SIGINT}


class Lifecycle:
    def __init__(self) -> None:
        # May replace an error with a better explanation, or note what the next run must know.
        self.review: Callable[[BaseException], BaseException] = lambda error: error
        self.before_clean_end: Callable[[], object] = lambda: None
        self.before_exit: Callable[[], object] = lambda: None  # but not before a restart
        self._deadline = 0.0
        self._last_word = Lock()

    def own_process(self, deadline: float) -> None:
        """Take over signals and exits."""
        self._deadline = deadline
        # A Python handler waits for the main thread, which Bytewax may hold for good. This byte is
        # written at once, whichever thread the signal lands on.
        heard, told = os.pipe()
        os.set_blocking(told, False)
        signal.set_wakeup_fd(told)
        for number in _SIGNALS:
            signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
        self.spawn("signals", lambda: self.stop(signal.Signals(os.read(heard, 1)[0]).name))
        sys.excepthook = lambda kind, error, trace: self.fail(error)
        atexit.register(guarded(self._finish))

    def spawn(self, name: str, work: Callable[[], None]) -> None:
        Thread(target=guarded(work), name=name, daemon=True).start()

    def stop(self, why: str) -> None:
        if state.enter(Phase.STOPPING):
            log.info("stopping", reason=why)
            self._end()

    def restart(self, why: str) -> None:
        if state.enter(Phase.RESTARTING):
            log.warning("restarting", reason=why)
            self._end()

    def give_up(self) -> NoReturn:
        """End now, because a clean end is taking too long."""
        log.warning(
            "no-final-snapshot",
            message="Couldn't finish in time. Nothing is lost: the next start reads it again.",
            waiting_for=state.waits_for(longer_than=0),
        )
        self._leave(1)

    def fail(self, error: BaseException) -> NoReturn:
        self._last_word.acquire()  # one explanation is enough; other threads wait here for the end
        error = self.review(error)
        if isinstance(error, Stale):
            log.warning("restarting", reason=str(error))
            state.enter(Phase.RESTARTING)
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
        self.before_exit()
        os._exit(1)

    def _end(self) -> None:
        if not state.flowing.is_set():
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
        if state.phase is Phase.RESTARTING:
            _close_files_on_exec()
            signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)  # until the new process listens
            os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
        self.before_exit()
        # Python's own exit would tear down Kafka clients that other threads are still using.
        os._exit(status)


lifecycle = Lifecycle()


def _close_files_on_exec() -> None:
    """librdkafka's pipes would otherwise pile up, restart after restart."""
    for name in os.listdir("/dev/fd"):  # noqa: PTH208
        if int(name) > 2:
            with suppress(OSError):
                os.set_inheritable(int(name), False)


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


def collect_garbage_rarely() -> None:
    """Call it once all is loaded. A flow makes millions of short-lived objects, and few cycles."""
    gc.freeze()
    gc.set_threshold(200_000)
