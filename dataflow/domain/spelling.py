"""Finding fields by name, whatever their letter case, `_` or `-`."""

from collections.abc import Callable
from functools import lru_cache
from operator import itemgetter
from typing import Any

Fields = dict[str, Any]
Picker = Callable[[Fields], tuple[Any, ...]]

# Stands for a field that is given twice, in two spellings, with different values.
AMBIGUOUS = object()

_ABSENT = ""


@lru_cache(maxsize=256)
def fold_name(name: str) -> str:
    """The form in which names, statuses and reasons are compared."""
    return name.replace("_", "").replace("-", "").strip().lower()


def picker(*names: str) -> Picker:
    """A function from a JSON object to the values of `names`, with None for those it lacks.

    The function adds an entry to the object that it is given.
    """

    # A producer writes the same keys in every message, so each set is matched only once.
    @lru_cache(maxsize=128)
    def getter(keys: tuple[str, ...]) -> Picker:
        spellings: dict[str, list[str]] = {fold_name(name): [] for name in names}
        for key in keys:
            spellings.get(fold_name(key), []).append(key)
        found = [spelt or [_ABSENT] for spelt in spellings.values()]
        if any(len(spelt) > 1 for spelt in found):
            return lambda fields: tuple(_agreed([fields[key] for key in keys]) for keys in found)
        return itemgetter(*(key for (key,) in found))

    def pick(fields: Fields) -> tuple[Any, ...]:
        get = getter(tuple(fields))
        fields[_ABSENT] = None
        return get(fields)

    return pick


def _agreed(values: list[Any]) -> Any:
    first, *others = [value for value in values if value is not None] or [None]
    return first if all(other == first for other in others) else AMBIGUOUS
