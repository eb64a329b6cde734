"""Keeping the entries' daily sums near the ledger, beside the flow. They make reports quick."""

from collections.abc import Callable
from time import monotonic, sleep

from dataflow.errors import Fatal, Stale, Unavailable
from dataflow.store import entries
from dataflow.store.connection import session
from dataflow.telemetry.logs import log
from dataflow.worker.run import Run

_PAUSE_SECONDS = 5
_BACKLOG_SECONDS = 30  # with more lag than this, the flow needs all that PostgreSQL can give


def keep_daily_sums(run: Run, lag: Callable[[], float]) -> None:
    """Never returns. A failure costs no number its exactness, so it doesn't stop the worker."""
    took, trouble = 0.0, None
    while True:
        sleep(min(max(_PAUSE_SECONDS, 5 * took), 60))
        began = monotonic()
        try:
            if run.caught_up and lag() < _BACKLOG_SECONDS:
                with session(run.settings) as connection:
                    entries.catch_up(connection, run.settings.time_zone.key)
            trouble = None
        except (Fatal, Stale, Unavailable) as error:
            if trouble != str(error):
                log.warning("daily-sums-behind", cause=str(error))
            trouble = str(error)
        took = monotonic() - began
