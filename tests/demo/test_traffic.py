import json
import tracemalloc
from collections import Counter, deque
from itertools import islice

import pytest

from dataflow.demo.traffic import Traffic
from dataflow.domain.contract import Contract, UnknownStatus
from dataflow.domain.envelope import unwrap
from dataflow.domain.values import Invalid


def fates(traffic):
    contract, amounts, counts = Contract(), {}, Counter()
    for message in traffic:
        try:
            fact = contract.read_one("either", unwrap([message.value]))
        except Invalid:
            counts["invalid"] += 1
        except UnknownStatus:
            counts["unknown_statuses"] += 1
        else:
            identity = fact.accrual_id, fact.kind
            if identity in amounts:
                counts["duplicates" if amounts[identity] == fact.amount else "conflicts"] += 1
            amounts.setdefault(identity, fact.amount)
    return counts


def test_a_seed_always_gives_the_same_traffic_and_another_seed_does_not():
    traffic = Traffic(500, seed=1, invalid=0.1)
    assert len(list(traffic)) == 500
    assert list(traffic) == list(traffic) != list(Traffic(500, seed=2, invalid=0.1))


def test_each_fault_comes_in_the_share_that_was_asked_for():
    shares = {"duplicates": 0.4, "invalid": 0.2, "conflicts": 0.1, "unknown_statuses": 0.05}
    found = {fate: count / 10_000 for fate, count in fates(Traffic(10_000, **shares)).items()}
    assert found == pytest.approx(shares, abs=0.02)
    assert not fates(Traffic(2_000, duplicates=0))


def test_shares_that_leave_no_room_for_good_events_are_refused():
    with pytest.raises(ValueError, match="under 1"):
        Traffic(10, duplicates=0.5, invalid=0.5)


@pytest.mark.parametrize("disorder", [0, 0.2])
def test_a_status_overtakes_its_creation_only_with_disorder(disorder):
    first_roles = {}
    for message in Traffic(5_000, disorder=disorder):
        first_roles.setdefault(message.key, message.role)
    assert ("status" in first_roles.values()) == (disorder > 0)


def test_traffic_has_the_size_and_skew_of_the_real_thing():
    messages = list(Traffic(10_000, rows=100))
    assert 380 < sum(len(message.value) for message in messages) / len(messages) < 440
    assert {len(message.headers) for message in messages} == {5}

    events = [json.loads(message.value) for message in messages]
    rows = Counter((event["AgentUserId"], event["TenantId"]) for event in events)
    assert len(rows) == 100
    assert max(rows.values()) > 5 * len(messages) / len(rows)
    assert len({agent for agent, _ in rows}) < len(rows)


def test_memory_does_not_grow_with_the_length_of_the_traffic():
    messages, held = iter(Traffic(10_000_000, rows=100)), []
    tracemalloc.start()
    try:
        for _ in range(2):
            deque(islice(messages, 6_000), maxlen=0)
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert held[1] < 1.2 * held[0]
