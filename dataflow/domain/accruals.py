"""Accruals in memory: which facts are new, and what each new one changes."""

from binascii import unhexlify
from decimal import Decimal, localcontext
from struct import iter_unpack
from typing import Any, Final, NamedTuple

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


class _Terms(NamedTuple):
    """What two messages about one fact must agree on, and whether the fact counts."""

    account: int  # a digest of agent, tenant and currency
    amount: str
    detail: Any  # a creation's time, a cancellation's reason, or 0
    voided: bool


# An accrual is remembered in about 33 bytes, as a packed list: the account and amount of its first
# fact, then a slot for each kind. A slot holds the fact's detail if it shares those two, as nearly
# all do, and otherwise its whole terms.
_SLOTS = {kind: slot for slot, kind in enumerate(KINDS, 2)}
_UNSEEN = [None] * len(KINDS)
_CANCELLED_SLOT = _SLOTS[CANCELLED]
_DEAL_CANCELLED = fold_name(DEAL_CANCELLED)
_pack_into, _unpack = msgpack.Encoder().encode_into, msgpack.Decoder().decode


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
        sifted, known, buffer = Sifted(), self.known, bytearray()
        with localcontext(EXACT):
            for key, fact in zip(_keys(facts), facts, strict=True):
                account = digest(f"{fact.agent_user_id}{fact.tenant_id}{fact.currency_id}".encode())
                amount = str(fact.amount.normalize())
                reason = fact.cancel_reason
                detail = fact.completed_at or (fold_name(reason) if reason else 0)

                packed = known.get(key)
                accrual = [account, amount, *_UNSEEN] if packed is None else _unpack(packed)
                usual = accrual[0] == account and accrual[1] == amount and not fact.voided
                entry = detail if usual else [account, amount, detail, fact.voided]
                kind = fact.kind
                slot = _SLOTS[kind]

                if (counted := accrual[slot]) is not None:
                    sifted.duplicates.append(fact)
                    if counted != entry and _terms(accrual, kind)[:3] != (account, amount, detail):
                        sifted.conflicts.append(fact)
                    continue

                accrual[slot] = entry
                _pack_into(accrual, buffer)
                known[key] = bytes(buffer)  # a copy has no spare room, as `encode`'s result would
                if kind not in COUNTED_KINDS or fact.voided:
                    sifted.neutral.append(fact)
                elif accrual[_CANCELLED_SLOT] is None:
                    sifted.changes.append((fact, None))
                else:
                    sifted.changes.append((fact, _meet_cancellation(accrual, fact, sifted)))
        self.facts += len(facts) - len(sifted.duplicates)
        return sifted


def _keys(facts: list[Fact]) -> list[bytes]:
    """Each accrual's id in 16 bytes."""
    ids = unhexlify("".join([fact.accrual_id for fact in facts]).encode().translate(None, b"-"))
    return [key for (key,) in iter_unpack("16s", ids)]


def _meet_cancellation(accrual: list[Any], fact: Fact, sifted: Sifted) -> Reversal | None:
    """Pair a cancellation with its accrual's payment and creation, whichever comes first."""
    if not _counts(accrual, CANCELLED):
        return None
    if fact.kind != CREATED and _counts(accrual, PAID):
        sifted.anomalies.append((PAID_AND_CANCELLED, fact))
    if fact.kind == PAID or not _counts(accrual, CREATED):
        return None
    created, cancelled = _terms(accrual, CREATED), _terms(accrual, CANCELLED)
    if created.account != cancelled.account:
        sifted.anomalies.append((CANCELLED_ELSEWHERE, fact))
        return None
    deal_cancelled = cancelled.detail == _DEAL_CANCELLED
    return reverse(Decimal(created.amount), Decimal(cancelled.amount), deal_cancelled)


def _counts(accrual: list[Any], kind: str) -> bool:
    entry = accrual[_SLOTS[kind]]
    return not _Terms(*entry).voided if type(entry) is list else entry is not None


def _terms(accrual: list[Any], kind: str) -> _Terms:
    entry = accrual[_SLOTS[kind]]
    return _Terms(*entry) if type(entry) is list else _Terms(accrual[0], accrual[1], entry, False)
