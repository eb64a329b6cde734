"""Telling what Bytewax's own errors mean. It has one kind for a lost peer and for bad state."""

import os
from contextlib import suppress
from pathlib import Path

from dataflow.errors import BadState, Fatal, Stale, Unavailable
from dataflow.store import runs
from dataflow.store.connection import session
from dataflow.worker.bytewax_compat.recovery import disk_is_full, is_short_of_room
from dataflow.worker.run import Run
from dataflow.worker.state import state

# A variable, because the environment outlasts a restart in place.
_FAILED_AT = "AGENT_PERFORMANCE_FAILED_AT"


def review(run: Run, error: BaseException) -> BaseException:
    """Decide what an error that is ending this process means for the next run."""
    start = run.start
    if isinstance(error, Stale) and start is None and not state.flowing.is_set():
        # Nothing is in memory yet, so a restart would only meet the same again.
        return Fatal(str(error))
    if not isinstance(error, Fatal | Stale):
        if "communication pipeline" in str(error):
            return Fatal("-a: can't listen on this process's address, or a peer isn't one of ours")
        if _is_from_a_full_disk(error, run.options.recovery_directory):
            return disk_is_full(run.options.recovery_directory)
        may_be_a_peer = run.options.addresses is not None and _is_from_bytewax(error)
        loading = start is not None and start.resumed and run.generation is None
        if loading and (not may_be_a_peer or _fails_again(run)):
            error = BadState(f"the recovery state couldn't be loaded ({type(error).__name__})")
        elif may_be_a_peer:
            error = Stale("a process of the cluster has gone")
    if isinstance(error, BadState):
        # If this fails, the next run meets the same state and asks again.
        with suppress(Unavailable, Fatal, Stale), session(run.settings) as connection:
            runs.ask_to_start_over(connection)
    return error


def _fails_again(run: Run) -> bool:
    """A peer that goes ends a start just as bad state does, but hardly twice with no commit."""
    assert run.start is not None
    earlier, os.environ[_FAILED_AT] = os.environ.get(_FAILED_AT), str(run.start.commit_number)
    return earlier == os.environ[_FAILED_AT]


def _is_from_a_full_disk(error: BaseException, directory: Path | None) -> bool:
    """SQLite says so in some places. In others it has only an I/O error."""
    return directory is not None and ("disk is full" in str(error) or is_short_of_room(directory))


def _is_from_bytewax(error: BaseException) -> bool:
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    return trace is not None and trace.tb_frame.f_globals["__package__"] == "bytewax"
