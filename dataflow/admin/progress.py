"""How long work reports its progress."""

from collections.abc import Callable

# How much is done, and of what total, if that is known.
Advance = Callable[[int, int | None], None]


def silent(done: int, total: int | None) -> None:
    pass
