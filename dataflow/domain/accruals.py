"""Accruals in memory: which facts are new, and what each new one adds to its row."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dataflow.domain import amounts, batch, counters
from dataflow.domain.amounts import Array
from dataflow.domain.batch import Facts
from dataflow.domain.facts import (
    ACCOUNT,
    CANCELLED,
    COUNTED_KINDS,
    CREATED,
    DEAL_CANCELLED,
    KINDS,
    PAID,
    TERMS,
)
from dataflow.domain.records import Records

# Given the ids of some accruals, the facts that the ledger has of them.
LookUp = Callable[[Array], Facts]

_CREATED, _PAID, _CANCELLED = map(KINDS.index, (CREATED, PAID, CANCELLED))
_COUNTED_BITS = sum(1 << KINDS.index(kind) for kind in COUNTED_KINDS)
_DETAILS = [term for term in TERMS if term not in ACCOUNT]
_BLANK = np.zeros(
    1,
    np.dtype(
        [
            ("key", np.uint64, 2),
            ("terms", np.uint64, len(KINDS)),  # a digest of each kind's
            ("seen", np.uint8),  # a bit for each kind
            ("counting", np.uint8),  # the same, without voided facts
            ("deal_cancelled", np.bool_),
            # Of the creation and of the cancellation, which a reversal needs.
            ("accounts", np.uint64, 2),
            ("amounts", np.int32, (2, amounts.WIDTH)),
        ],
        align=True,
    ),
)


class Entries(NamedTuple):
    """New creations, payments and cancellations."""

    facts: Facts
    adds: dict[str, Array]  # what each adds to each sum of its row
    anomalies: dict[str, Array]  # whether each has given its accrual that anomaly

    def chosen(self, mask: Array) -> "Entries":
        if mask.all():
            return self
        adds, odd = ({name: each[mask] for name, each in part.items()} for part in self[1:])
        return Entries(batch.chosen(self.facts, mask), adds, odd)


class Sifted(NamedTuple):
    entries: Entries
    neutral: Facts  # new, and of a kind that changes no row
    duplicates: Array  # whether each fact of the batch is one
    conflicts: Array  # and whether it also disagrees with the counted fact


class Accruals:
    def __init__(self, saved: bytes = b"") -> None:
        self.records = Records(_BLANK, saved)

    def sift(self, facts: Facts, look_up: LookUp | None = None) -> Sifted:
        """Remember the new facts. The first message to state a fact wins.

        Without `look_up`, an accrual that isn't in memory has no facts yet.
        """
        records, known = self.records, len(self.records)
        numbers = records.numbers(batch.words(facts["accrual_id"]))
        if look_up and len(records) > known:
            stored = look_up(records["key"][known:])
            if len(stored):
                self._remember(stored, records.numbers(batch.words(stored["accrual_id"])))

        seen, counting = records["seen"][numbers], records["counting"][numbers]
        kinds, new, conflicts = self._remember(facts, numbers)
        counted = new & (_COUNTED_BITS >> kinds & 1).view(np.bool_)
        entries = self._entries(
            batch.chosen(facts, counted),
            *(each[counted] for each in (numbers, kinds, seen, counting)),
        )
        return Sifted(entries, batch.chosen(facts, new & ~counted), ~new, conflicts)

    def _remember(self, facts: Facts, numbers: Array) -> tuple[Array, Array, Array]:
        """Returns each fact's kind, whether it is new, and whether it is a conflict."""
        records, kinds = self.records, batch.kinds(facts)
        accounts = batch.digest(facts, ACCOUNT)
        terms = batch.digest(facts, _DETAILS, seed=accounts)

        # Each unseen fact claims its slot with its place in the batch, and the lowest place wins.
        slots = records["terms"]
        unseen = np.flatnonzero(records["seen"][numbers] >> kinds & 1 == 0)
        claims, places = (numbers[unseen], kinds[unseen]), unseen.view(np.uint64)
        slots[claims] = places
        beaten = slots[claims] > places
        np.minimum.at(slots, (claims[0][beaten], claims[1][beaten]), places[beaten])
        first = unseen[slots[claims] == places]
        slots[numbers[first], kinds[first]] = terms[first]

        bits = np.uint8(1) << kinds[first]
        voided = facts["voided"].to_numpy(zero_copy_only=False)[first]
        np.add.at(records["seen"], numbers[first], bits)
        np.add.at(records["counting"], numbers[first], bits * ~voided)
        for side, kind in enumerate((_CREATED, _CANCELLED)):
            at = first[kinds[first] == kind]
            records["accounts"][numbers[at], side] = accounts[at]
            records["amounts"][numbers[at], side] = batch.amounts_in(facts["amount"])[at]
        if len(at):
            of_deal = batch.by_value(
                facts["cancel_reason"], lambda why: why == DEAL_CANCELLED, np.bool_
            )
            records["deal_cancelled"][numbers[at]] = of_deal[at]

        new = np.zeros(len(facts), np.bool_)
        new[first] = True
        return kinds, new, slots[numbers, kinds] != terms

    def _entries(
        self, facts: Facts, numbers: Array, kinds: Array, seen: Array, counting: Array
    ) -> Entries:
        """`seen` and `counting` are each fact's accrual's, from before the batch."""
        now = self.records.take(numbers)
        before, after = _accrual(seen, counting), _accrual(now["seen"], now["counting"])
        new = counters.New(
            creation=(kinds == _CREATED) & after.created,
            payment=(kinds == _PAID) & after.paid,
            cancellation=(kinds == _CANCELLED) & after.cancelled,
            amount=batch.amounts_in(facts["amount"]),
            last=(now["seen"] & ~seen & _COUNTED_BITS) >> kinds == 1,
        )
        cancellation = counters.Cancellation(
            of_deal=now["deal_cancelled"],
            elsewhere=now["accounts"][:, 0] != now["accounts"][:, 1],
            amount=now["amounts"][:, 1],
            created_amount=now["amounts"][:, 0],
        )
        had = counters.anomalies(before, cancellation)
        has = counters.anomalies(after, cancellation)
        anomalies = {name: new.last & has[name] & ~had[name] for name in has}
        return Entries(facts, counters.entries(new, before, after, cancellation), anomalies)


def alone(facts: Facts) -> Entries:
    """The entries of counted kinds, as if each one's accrual were created and nothing else."""
    counts = ~facts["voided"].to_numpy(zero_copy_only=False)
    kinds, amount, no = batch.kinds(facts), batch.amounts_in(facts["amount"]), counts & False
    creation, payment, cancellation = (counts & (kinds == k) for k in (_CREATED, _PAID, _CANCELLED))
    new = counters.New(creation, payment, cancellation, amount, last=no)
    nothing_else = counters.Accrual(~no, no, no, no)
    its = counters.Cancellation(no, no, amount, amount)
    return Entries(facts, counters.entries(new, nothing_else, nothing_else, its), {})


def interactions(facts: Facts) -> Entries:
    """What the facts of whole accruals add beyond what `alone` gives them."""
    together = Accruals().sift(facts).entries
    return together._replace(adds=_less(together.adds, alone(together.facts).adds))


def _less(adds: dict[str, Array], other: dict[str, Array]) -> dict[str, Array]:
    return {
        name: amounts.less(each, other[name]) if each.ndim > 1 else each - other[name]
        for name, each in adds.items()
    }


def _accrual(seen: Array, counting: Array) -> counters.Accrual:
    created, paid, cancelled = (counting & 1 << k != 0 for k in (_CREATED, _PAID, _CANCELLED))
    return counters.Accrual(seen & 1 << _CREATED != 0, created, paid, cancelled)
