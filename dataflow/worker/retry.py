"""Waiting out an outage."""

from collections.abc import Callable
from contextlib import ExitStack
from time import sleep
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential

from dataflow.errors import Unavailable
from dataflow.telemetry import metrics
from dataflow.telemetry.health import health
from dataflow.telemetry.logs import log
from dataflow.worker.lifecycle import lifecycle

T = TypeVar("T")

BACKOFF = wait_exponential(min=1, max=60)


def patiently(attempt: Callable[[], T], *, holds_up_flow: bool = True) -> T:
    """Call `attempt` until it doesn't raise Unavailable, backing off from 1 s to 60 s.

    If the process is ending and this holds up the flow, it tries once more and then gives up.
    """
    outage = ExitStack()
    failed: list[str] = []

    def announce(state: RetryCallState) -> None:
        error = state.outcome.exception() if state.outcome else None
        assert isinstance(error, Unavailable)
        if error.dependency not in failed:
            failed.append(error.dependency)
            outage.enter_context(health.waiting(error.dependency))
        metrics.retries.labels(error.dependency).inc()
        log.warning(
            "unavailable",
            dependency=error.dependency,
            cause=error.cause,
            retry_in_seconds=state.upcoming_sleep,
        )

    def pause(seconds: float) -> None:
        if lifecycle.ending.is_set():
            lifecycle.give_up()
        lifecycle.ending.wait(seconds)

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
