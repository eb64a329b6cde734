"""A third of the kinds of fault. These were written after the rules and the model were frozen.

A change that is made for the sake of one of these must move it to `faults`, and add a new one.
"""

from collections.abc import Callable

from bench.correction.faults import Spoilt
from bench.correction.world import World

LATER_KINDS: dict[str, Callable[[World], Spoilt]] = {}
