"""The counter rules. A row is a function of the set of facts, never of their order.

Each rule is one expression over a whole batch: every name below is a column, with a value for each
new fact.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

import numpy as np

from dataflow.domain import amounts
from dataflow.domain.amounts import Array
from dataflow.domain.totals import CANCELLED_ELSEWHERE, PAID_AND_CANCELLED, RowKey, Totals


class New(NamedTuple):
    """New facts. A voided one is none of the three kinds."""

    creation: Array
    payment: Array
    cancellation: Array
    amount: Array
    last: Array  # of its accrual's facts in this batch, it comes last in the accrual's life


class Accrual(NamedTuple):
    """Each fact's accrual, at one moment. Voided facts are left out, except from `known`."""

    known: Array  # the ledger has its creation
    created: Array
    paid: Array
    cancelled: Array

    @property
    def has_both(self) -> Array:
        return self.created & self.cancelled


class Cancellation(NamedTuple):
    """Each fact's accrual's cancellation and creation. It means nothing where there is none."""

    of_deal: Array  # its reason is DealCancelled
    elsewhere: Array  # the two name different rows or currencies
    amount: Array
    created_amount: Array


def entries(new: New, before: Accrual, after: Accrual, its: Cancellation) -> dict[str, Array]:
    """What each new fact adds to each sum of its row's `Totals`."""
    # A cancellation reverses its own accrual and no other, so until the creation is known there is
    # nothing to reverse. The reversal goes with whichever of the two comes second.
    second = (new.cancellation & after.created) | (new.creation & before.cancelled)
    reverses = second & ~its.elsewhere
    # The floor at zero applies to each accrual: no more is taken back than was accrued.
    accrued, at = _where(new.creation, new.amount), np.flatnonzero(reverses)
    reversal = amounts.smaller(its.created_amount[at], its.amount[at])
    accrued[at] = amounts.less(accrued[at], reversal)

    return {
        "deals_won_count": _one(new.creation) - _one(reverses & its.of_deal),
        "deals_lost_count": _one(new.cancellation & its.of_deal),
        "commission_accrued_total": accrued,
        # Cancelling a paid accrual leaves the payment: the money has gone out.
        "commission_paid_total": _where(new.payment, new.amount),
        "facts": _one(new.creation | new.payment | new.cancellation),
        "creations": _one(new.creation),
        "anomalies": new.last * (_is_odd(after, its) - _is_odd(before, its)),
        "awaiting_creation": new.last * (_awaiting(after) - _awaiting(before)),
    }


def anomalies(accrual: Accrual, its: Cancellation) -> dict[str, Array]:
    """The ways in which an accrual's facts don't fit together. They count all the same."""
    return {
        PAID_AND_CANCELLED: accrual.paid & accrual.cancelled,
        CANCELLED_ELSEWHERE: accrual.has_both & its.elsewhere,
    }


def by_row(lines: Iterable[Totals]) -> dict[RowKey, list[Totals]]:
    """Each row's totals, with the currency that it shows first, and marked as `shown`.

    Currencies are never added together.
    """
    rows: defaultdict[RowKey, list[Totals]] = defaultdict(list)
    for line in lines:
        line.shown = False
        rows[line.agent_user_id, line.tenant_id].append(line)
    for currencies in rows.values():
        if len(currencies) > 1:
            currencies.sort(key=_precedence)
        currencies[0].shown = True
    return dict(rows)


def _precedence(line: Totals) -> tuple[bool, int, datetime | None, str]:
    """The most Created facts, then the earliest of them, then the smallest id."""
    return not line.facts, -line.creations, line.first_activity_at, line.currency_id


def _is_odd(accrual: Accrual, its: Cancellation) -> Array:
    return _one(np.logical_or.reduce(list(anomalies(accrual, its).values())))


def _awaiting(accrual: Accrual) -> Array:
    return _one(accrual.paid & ~accrual.known) + _one(accrual.cancelled & ~accrual.known)


def _one(condition: Array) -> Array:
    return condition.view(np.int8)


def _where(condition: Array, amount: Array) -> Array:
    return amount * condition[:, None]
