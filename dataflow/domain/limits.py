"""Values that are well-formed, but too far out of range to count without a person's word."""

from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal
from time import time
from typing import Final, NamedTuple

import numpy as np

from dataflow.domain import amounts, batch
from dataflow.domain.amounts import Array
from dataflow.domain.batch import Facts
from dataflow.domain.values import MAX_WHOLE_DIGITS, Invalid

_TOO_EARLY = "DealCompletedAt.too-early"
_TOO_LATE = "DealCompletedAt.too-late"
_OVER_LIMIT = "CommissionAmount.Value.over-limit"

EXPLANATIONS: Final = {
    _TOO_EARLY: "the deal was completed before 2000",
    _TOO_LATE: "the deal was completed more than a year after the message's own time",
    _OVER_LIMIT: "the amount is over REWARDS_MAX_AMOUNT",
}

_SECOND = 10**6
_EARLIEST = int(datetime(2000, 1, 1, tzinfo=UTC).timestamp()) * _SECOND
_YEAR = 366 * 86_400 * _SECOND
_UNLIMITED = Decimal(10**MAX_WHOLE_DIGITS)


class Limits(NamedTuple):
    max_amounts: Mapping[str, Decimal] = {}  # by currency; the others have no limit

    def faults(self, facts: Facts) -> dict[int, Invalid]:
        """The facts that are out of range, by their place. An undated one is judged as of now."""
        masks = []
        if self.max_amounts and len(facts):
            masks.append((_OVER_LIMIT, self._are_over(facts)))
        if (times := facts["completed_at"]).null_count < len(facts):
            completed = batch.microseconds(times, absent=_EARLIEST)
            sent = batch.microseconds(facts["occurred_at"], absent=int(time()) * _SECOND)
            is_late = (completed > sent + _YEAR) & times.is_valid().to_numpy(zero_copy_only=False)
            masks += [(_TOO_LATE, is_late), (_TOO_EARLY, completed < _EARLIEST)]
        return {
            place: Invalid(*reason.rsplit(".", 1))
            for reason, mask in masks
            for place in np.flatnonzero(mask).tolist()
        }

    def _are_over(self, facts: Facts) -> Array:
        places = {currency: place for place, currency in enumerate(self.max_amounts)}
        limits = amounts.of([*self.max_amounts.values(), _UNLIMITED]).astype(np.int32)
        own = limits[batch.by_value(facts["currency_id"], lambda c: places.get(c, -1), np.intp)]
        given = batch.amounts_in(facts["amount"])
        over: Array = (amounts.smaller(given, own) != given).any(axis=1)
        return over


DEFAULT_LIMITS: Final = Limits()
