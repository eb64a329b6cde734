"""JSON logs on standard error, with a budget for the lines that come once for each event."""

import logging
import os
import select
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import repeat
from time import monotonic
from typing import BinaryIO, Protocol, cast

import msgspec
import structlog

from dataflow.domain.facts import CREATED, Fact

BURST = 1000
LINES_PER_SECOND = 100
_LEAST_LINES = 25  # of a batch that wants more: to make a few costs as much as to make these
_NO_FIELDS = repeat(dict[str, object]())

log: structlog.typing.FilteringBoundLogger = structlog.get_logger()


class _StandardError:
    """Drops what can't be written. A full disk, or a reader that has gone, must stop no work."""

    _PATIENCE_SECONDS = 1

    def __init__(self) -> None:
        self._is_stuck = False

    def write(self, line: bytes) -> None:
        with suppress(OSError):
            while line and sys.__stderr__:  # closed from the start, 2 may now be a socket
                patience = 0 if self._is_stuck else self._PATIENCE_SECONDS
                self._is_stuck = not select.select([], [2], [], patience)[1]
                if self._is_stuck:
                    return
                line = line[os.write(2, line[: select.PIPE_BUF]) :]

    def flush(self) -> None:
        """Nothing is kept back."""


def configure(level: str = "info") -> None:
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.JSONRenderer(lambda line, **_: msgspec.json.encode(line)),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.BytesLoggerFactory(cast(BinaryIO, _StandardError())),
    )
    # What libraries say may quote data, and isn't JSON.
    logging.getLogger().addHandler(logging.NullHandler())


class _Budget:
    """A token bucket. Threads may race on it, at the cost of a line more or less."""

    def __init__(self) -> None:
        self.lines = float(BURST)
        self.refilled = monotonic()
        self.suppressed = 0

    def spend(self, wanted: int) -> int:
        now = monotonic()
        self.lines = min(BURST, self.lines + (now - self.refilled) * LINES_PER_SECOND)
        self.refilled = now
        granted = min(wanted, int(self.lines)) if self.lines >= min(wanted, _LEAST_LINES) else 0
        self.lines -= granted
        self.suppressed += wanted - granted
        return granted


_budgets: defaultdict[str, _Budget] = defaultdict(_Budget)


class Sliceable(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, part: slice, /) -> list[Fact]: ...


def each_fact(
    event: str,
    facts: Sliceable,
    level: int = logging.INFO,
    *,
    unless: Callable[[Fact], bool] = lambda fact: False,
    own_fields: Iterable[Mapping[str, object]] = _NO_FIELDS,
    **extra: object,
) -> None:
    """Log `event` for each fact, within its budget. Only those lines' `own_fields` are read."""
    for fact, own in zip(facts[: _budgets[event].spend(len(facts))], own_fields, strict=False):
        if unless(fact):
            continue
        ids = {
            "MessageId": fact.message_id,
            "AccrualId": fact.accrual_id,
            "AgentUserId": fact.agent_user_id,
            "TenantId": fact.tenant_id,
            "ToStatus": None if fact.kind == CREATED else fact.kind,
        }
        line(event, {**ids, **own, **extra}, level)


def leave_out(event: str, lines: int) -> None:
    _budgets[event].suppressed += lines


def allows(event: str) -> bool:
    """Spend one line of `event`'s budget, if it has one left."""
    return _budgets[event].spend(1) == 1


def line(event: str, fields: Mapping[str, object], level: int) -> None:
    """Write a line that the budget has allowed. It tells how many were left out before it."""
    suppressed, _budgets[event].suppressed = _budgets[event].suppressed, 0
    log.log(level, event, **fields, **({"suppressed": suppressed} if suppressed else {}))
