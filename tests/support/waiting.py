"""Waiting on a condition."""

import time

import pytest

# Only there to turn a hang into a failure: no test may depend on how long something takes.
PATIENCE_SECONDS = 60


def wait_for(condition, what, seconds=PATIENCE_SECONDS):
    """Polls until `condition()` is true, and returns that value."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"Waited {seconds} s in vain for {what}")
        time.sleep(0.03)
    return value
