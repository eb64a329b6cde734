"""Accruals in memory: which facts are new, and what each new one changes."""

from decimal import Decimal, localcontext
from typing import Any, Final

from msgspec import Struct, msgpack
from xxhash import xxh3_64_intdigest as digest

from dataflow.domain.counters import Reversal, reverse
from dataflow.domain.facts import (
    CANCELLED,
    COUNTED_KINDS,
    CREATED,
    DEAL_CANCELLED,
    EXACT,
    KINDS,
    PAID,
    Fact,
)
from dataflow.domain.spelling import fold_name

Change = tuple[Fact, Reversal | None]

PAID_AND_CANCELLED: Final = "paid-and-cancelled"
CANCELLED_ELSEWHERE: Final = "cancelled-in-another-row-or-currency"

# An accrual is remembered in about 45 bytes, as a packed list: for each kind, a digest of the
# counted fact's terms; then the stake of a creation or cancellation that awaits the other.
_SLOTS = {kind: slot for slot, kind in enumerate(KINDS)}
_PAID_SLOT, _CANCELLED_SLOT, _STAKE = _SLOTS[PAID], _SLOTS[CANCELLED], len(KINDS)
_UNSEEN: list[Any] = [None] * (len(KINDS) + 1)
_pack, _unpack = msgpack.Encoder().encode, msgpack.Decoder().decode


class Sifted(Struct, gc=False):
    """What became of a batch of facts."""

    changes: list[Change] = []  # new, and counted in a row
    neutral: list[Fact] = []  # new, and only recorded
    duplicates: list[Fact] = []
    conflicts: list[Fact] = []  # those duplicates that disagree with the counted fact
    anomalies: list[tuple[str, Fact]] = []


class Accruals(Struct, array_like=True):
    """Some of the accruals, each with the facts that have been counted for it."""

    known: dict[bytes, bytes] = {}
    facts: int = 0

    def sift(self, facts: list[Fact]) -> Sifted:
        """Remember the new facts. The first message to state a fact wins."""
        sifted, known = Sifted(), self.known
        with localcontext(EXACT):
            for fact in facts:
                key = bytes.fromhex(fact.accrual_id.replace("-", ""))
                packed = known.get(key)
                accrual = _UNSEEN.copy() if packed is None else _unpack(packed)
                kind, reason = fact.kind, fact.cancel_reason
                slot = _SLOTS[kind]
                terms = (
                    fact.agent_user_id,
                    fact.tenant_id,
                    fact.currency_id,
                    fact.amount.normalize(),
                    reason and fold_name(reason),
                    fact.completed_at,
                )
                signature = digest(_pack(terms))

                if accrual[slot] is not None:
                    sifted.duplicates.append(fact)
                    if accrual[slot] != signature:
                        sifted.conflicts.append(fact)
                    continue

                accrual[slot] = signature
                if kind not in COUNTED_KINDS or fact.voided:
                    sifted.neutral.append(fact)
                else:
                    reversal = None if kind == PAID else _meet(accrual, fact, sifted)
                    sifted.changes.append((fact, reversal))
                    if kind != CREATED and accrual[_PAID_SLOT] and accrual[_CANCELLED_SLOT]:
                        sifted.anomalies.append((PAID_AND_CANCELLED, fact))
                known[key] = _pack(accrual)
        self.facts += len(facts) - len(sifted.duplicates)
        return sifted


def _meet(accrual: list[Any], fact: Fact, sifted: Sifted) -> Reversal | None:
    """Pair a creation with its cancellation, whichever comes first."""
    account = digest(_pack((fact.agent_user_id, fact.tenant_id, fact.currency_id)))
    deal_cancelled = fact.cancel_reason == DEAL_CANCELLED
    if accrual[_STAKE] is None:
        accrual[_STAKE] = (account, fact.amount, deal_cancelled)
        return None

    other_account, other_amount, other_deal_cancelled = accrual[_STAKE]
    accrual[_STAKE] = None
    if other_account != account:
        sifted.anomalies.append((CANCELLED_ELSEWHERE, fact))
        return None
    if fact.kind == CREATED:
        return reverse(fact.amount, Decimal(other_amount), other_deal_cancelled)
    return reverse(Decimal(other_amount), fact.amount, deal_cancelled)
