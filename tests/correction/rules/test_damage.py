"""Valid messages, damaged byte by byte: whatever is repaired with no person is the original."""

import re
from contextlib import suppress
from decimal import Decimal
from random import Random
from uuid import UUID

import pytest

from dataflow.correction.intake.drafts import terms_of
from dataflow.correction.model.adviser import Adviser
from dataflow.correction.model.directory import Directory
from dataflow.correction.model.lessons import Book
from dataflow.domain.contract import UnknownStatus
from dataflow.domain.values import Invalid
from dataflow.store.cases import Engagement
from tests.correction.stages import CHECKER, WITH_WHOLE_PAYMENTS, assess, ledger, reading
from tests.support.events import created, encode

KAFKA_TIME = {"dlq.timestamp": 1_800_000_000_000}  # not the events' own
OCCURRED = "2026-03-20T10:00:00+00:00"
INSERTS = b'\0 ,.-"{}[]:\\e07x\xff'


def sequential(prefix, number):
    return UUID(f"{prefix}{number:02x}-0000-4000-8000-000000000001")


DEALS = [
    created(
        1000, ("RUB", "USD")[n % 2], agent=sequential("5b1e0a", n), accrual=sequential("acc0a1", n)
    )
    for n in range(30)
]
DEAL = DEALS[16].but(message_id=UUID(int=1))
# Each event, and what the ledger has of its accrual. In each, a guess from there would be wrong.
STORIES = {
    "creation": (DEAL, [DEAL.paid(400)]),
    "partial payment": (DEAL.paid("400.50"), [DEAL]),
    "payment in dollars": (DEAL.paid(currency="USD"), [DEAL]),
    "payment to another agent": (DEAL.paid(agent=DEALS[17].agent), [DEAL]),
    "lost deal": (DEAL.cancelled(400), [DEAL]),
}
# Some damage leaves a message valid. These faults, which the rules mend, make it a dead letter.
MENDABLE = {
    "alone": lambda value: value,
    "no tenant": lambda value: value.replace(
        b'"TenantId":"%s"' % str(DEAL.tenant).encode(), b'"TenantId":null'
    ),
    "wrapped": lambda value: encode(MENDABLE["no tenant"](value).decode(errors="replace")),
}


@pytest.fixture(scope="module")
def adviser():
    known = Directory(Engagement(str(d.agent), str(d.tenant), d.currency, 9) for d in DEALS)
    return Adviser(WITH_WHOLE_PAYMENTS, Book(), known)


def shuffled(fields, random):
    names = random.sample(list(fields), len(fields))
    return {n: shuffled(v, random) if type(v := fields[n]) is dict else v for n in names}


def damaged(value, random):
    """Each damaged message, and whether the damage lies within the text of a value."""
    found = list(re.finditer(rb'"(\w+)":(?:"([^"]*)"|([0-9.]+))?', value))
    texts = [range(m.start(g), m.end(g) + 1) for m in found for g in (2, 3) if m[g]]
    for at in range(len(value) + 1):
        within = any(at in text for text in texts)
        yield value[:at], False
        yield value[:at] + value[at + 1 :], within
        for byte in random.sample(INSERTS, 3):
            yield value[:at] + bytes([byte]) + value[at:], within
    for field in found:
        for name in (b"Other", field[1] + b"2", "Поле".encode()):
            yield value[: field.start(1)] + name + value[field.end(1) :], False
        if own := value[field.end(1) + 2 : field.end()]:
            # Not null, which says that there is no value, and isn't damage that anyone could see.
            for other in (b"[%s]" % own, b'{"units":%s}' % own, b"true", b"[]"):
                yield value[: field.end(1) + 2] + other + value[field.end() :], False


def stated(value, kind):
    """The terms and the time that the worker would count, or None for a dead letter."""
    try:
        own = CHECKER.read("creations" if kind == "Created" else "status-changes", value, [])
    except (Invalid, UnknownStatus):
        return None
    return terms_of(own), own.occurred_at


@pytest.mark.parametrize("fault", MENDABLE)
@pytest.mark.parametrize("story", STORIES)
def test_every_unattended_repair_of_a_damaged_message_is_the_original_fact(adviser, story, fault):
    (event, known), random = STORIES[story], Random(f"{story} {fault}")
    payload = event.payload(OccurredAt=OCCURRED, MessageId=UUID(int=2))
    whole, evidence, repairs = encode(shuffled(payload, random)), ledger(*known), 0
    original = stated(whole, event.kind)
    for value, is_within_a_value in damaged(whole, random):
        sent = MENDABLE[fault](value)
        if stated(sent, event.kind):
            continue  # the corrector never sees it
        # A value that was changed into another valid one is what the message now says.
        value = value.decode(errors="replace").encode()
        expected = (is_within_a_value and stated(value, event.kind)) or original
        read = reading(sent, event.kind, DEALS[15].accrual, **KAFKA_TIME)
        found = assess(read, evidence, adviser.rules)
        adviser.by_model(found, evidence, act=True)
        if found.decision and sent not in (b"", b'""'):
            assert found.decision.action == "repair", sent
            assert (found.decision.fields, read.draft.occurred_at) == expected, sent
            repairs += 1
    is_mendable = fault != "alone" and story in ("creation", "partial payment", "lost deal")
    assert repairs or not is_mendable


EXTREMES = [
    *(Decimal(f"{sign}1e{power}") for sign in "+-" for power in (10**6, -(10**6), 10**17)),
    *(10**30, -1, 0, True, None, [], {}, "", "\0", "9" * 5000, "1e99", "²", "٣", "ß" * 64),
    *("9999-12-31T23:59:59-23:59", "9999-12-31T23:59:59", "0001-01-01T00:00:00+23:59"),
    *("31.12.9999 23:59 -14:00", "/Date(9999999999999)/", "99 Mar 2026 99:99 +9999"),
]


def test_no_content_stops_the_stages(adviser):
    random, evidence, waiting = Random(0), ledger(DEAL), 0
    for _ in range(3_000):
        event, _ = random.choice(list(STORIES.values()))
        payload = event.payload(OccurredAt=OCCURRED, Other=1)
        for _ in range(random.randint(1, 3)):
            money = payload["CommissionAmount"]
            holder = random.choice((payload, money)) if type(money) is dict and money else payload
            holder[random.choice(list(holder))] = random.choice(EXTREMES)
        value = bytearray(encode(payload))
        if random.random() < 0.3:
            value[random.randrange(len(value))] = random.choice(INSERTS)
        with suppress(Invalid, UnknownStatus):
            CHECKER.read("either", bytes(value), [])
        found = assess(reading(bytes(value), random.choice((event.kind, None))), evidence)
        adviser.by_model(found, evidence, act=True)
        # PostgreSQL's jsonb can't hold a NUL.
        assert b"\\u0000" not in encode([found.draft, found.suggestions, found.decision])
        waiting += found.decision is None
    assert waiting > 1_000
