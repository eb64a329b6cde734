"""Waiting out an outage."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from threading import local
from time import sleep
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential

from dataflow.errors import Unavailable
from dataflow.settings import DatabaseSettings
from dataflow.store.connection import Connection, connect, translated
from dataflow.telemetry import metrics
from dataflow.telemetry.logs import log
from dataflow.worker.lifecycle import lifecycle
from dataflow.worker.state import state

T = TypeVar("T")

BACKOFF = wait_exponential(min=1, max=60)


def patiently(attempt: Callable[[], T], *, holds_up_flow: bool = True) -> T:
    """Call `attempt` until it doesn't raise Unavailable, backing off from 1 s to 60 s.

    If the process is ending and this holds up the flow, it tries once more and then gives up.
    """
    outage = ExitStack()
    failed: list[str] = []

    def announce(call: RetryCallState) -> None:
        error = call.outcome.exception() if call.outcome else None
        assert isinstance(error, Unavailable)
        if error.dependency not in failed:
            failed.append(error.dependency)
            outage.enter_context(state.waiting(error.dependency))
        metrics.retries.labels(error.dependency).inc()
        log.warning(
            "unavailable",
            dependency=error.dependency,
            cause=error.cause,
            retry_in_seconds=call.upcoming_sleep,
        )

    def pause(seconds: float) -> None:
        if state.ending.is_set():
            lifecycle.give_up()
        state.ending.wait(seconds)

    with outage:
        result = Retrying(
            retry=retry_if_exception_type(Unavailable),
            wait=BACKOFF,
            before_sleep=announce,
            sleep=pause if holds_up_flow else sleep,
        )(attempt)
    for dependency in failed:
        log.info("recovered", dependency=dependency)
    return result


class Database:
    """PostgreSQL, for brief work that is safe to repeat. Each thread has its own connection."""

    def __init__(
        self,
        settings: DatabaseSettings,
        name: str = "agent-performance",
        *,
        patience: float | None = None,
        holds_up_flow: bool = True,
    ) -> None:
        self._connect = partial(connect, settings, name, patience, brief=True)
        self._holds_up_flow = holds_up_flow
        self._thread = local()

    def ask(self, work: Callable[[Connection], T]) -> T:
        """Blocks through any outage, trying `work` on a new connection after each failure."""
        return patiently(partial(self._attempt, work), holds_up_flow=self._holds_up_flow)

    def _attempt(self, work: Callable[[Connection], T]) -> T:
        connection = vars(self._thread).pop("connection", None)
        if connection is None or connection.was_dropped():
            connection = self._connect()
        try:
            with translated():
                return work(connection)
        except Unavailable:
            connection.close()
            raise
        finally:
            if not connection.closed:
                self._thread.connection = connection
