"""The check for suspect amounts, on a stream in which one accrual in a hundred is 100 times off."""

from collections import Counter
from decimal import Decimal

from bench.correction.world import World
from dataflow.correction.rules.levels import Levels
from dataflow.domain.facts import COUNTED_KINDS


def measure(seed: int, accruals: int, spread: float = 0.7) -> Counter:
    """It starts with no history, and nobody confirms anything."""
    world, levels, counts = World(seed, spread), Levels(), Counter()
    random = world.random
    for _ in range(accruals):
        facts = [fact for fact in world.accrual() if fact.kind in COUNTED_KINDS]
        wrong = []
        if random.random() < 0.01:  # one of its facts, or all
            wrong = random.choice((facts, [random.choice(facts)]))
            factor = Decimal(random.choice(("100", "0.01")))
            for fact in wrong:
                fact.amount *= factor
        created = None if random.random() < 0.01 else facts[0].amount  # it may come late
        for fact in facts:
            is_suspect = levels.judge(fact, created) is not None
            if fact in wrong:
                counts.update(wrong=1, caught=is_suspect)
            else:
                counts.update({"sound": 1, "false alarms": is_suspect})
    return counts
