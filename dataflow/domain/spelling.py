"""Finding fields by name, whatever their letter case, `_` or `-`."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

Fields = dict[str, Any]
Picker = Callable[[Fields], tuple[Any, ...]]

# Stands for a field that is given twice, in two spellings, with different values.
AMBIGUOUS = object()

_ABSENT = ""
_REMEMBERED_KEY_SETS = 256
_REMEMBERED_LENGTH = 4096


def fold_name(name: str) -> str:
    """The form in which names, statuses and reasons are compared."""
    return name.replace("_", "").replace("-", "").strip().lower()


def picker(*names: str) -> Picker:
    """A function from a JSON object to the values of `names`, with None for those it lacks.

    The function adds an entry to the object that it is given.
    """

    # A producer writes the same keys in every message, so each set is matched only once.
    getters: dict[tuple[str, ...], Picker] = {}

    def pick(fields: Fields) -> tuple[Any, ...]:
        keys = tuple(fields)
        get = getters.get(keys)
        if get is None:
            get = _match(names, keys)
            if len(getters) >= _REMEMBERED_KEY_SETS:
                getters.clear()
            if sum(map(len, keys)) <= _REMEMBERED_LENGTH:
                getters[keys] = get
        fields[_ABSENT] = None
        return get(fields)

    return pick


def _match(names: tuple[str, ...], keys: tuple[str, ...]) -> Picker:
    spellings: dict[str, list[str]] = {fold_name(name): [] for name in names}
    for key in keys:
        spellings.get(fold_name(key), []).append(key)
    found = [spelt or [_ABSENT] for spelt in spellings.values()]
    if any(len(spelt) > 1 for spelt in found):
        return lambda fields: tuple(_agreed([fields[key] for key in spelt]) for spelt in found)
    return itemgetter(*(key for (key,) in found))


def _agreed(values: list[Any]) -> Any:
    first, *others = [value for value in values if value is not None] or [None]
    return first if all(other == first for other in others) else AMBIGUOUS
