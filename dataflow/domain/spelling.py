"""Finding fields by name, whatever their letter case, `_` or `-`."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

Fields = dict[str, Any]
Picker = Callable[[Fields], tuple[Any, ...]]
_Getter = Callable[[list[Any]], tuple[Any, ...]]

# Stands for a field that is given twice, in two spellings, with different values.
AMBIGUOUS = object()

_REMEMBERED_KEY_SETS = 256
_REMEMBERED_LENGTH = 4096


def fold_name(name: str) -> str:
    """The form in which names, statuses and reasons are compared."""
    return name.replace("_", "").replace("-", "").strip().lower()


def picker(*names: str) -> Picker:
    """A function from a JSON object to the values of `names`, with None for those it lacks."""
    # A producer writes the same keys in every message, so each set is matched only once.
    getters: dict[tuple[str, ...], _Getter] = {}

    def learn(keys: tuple[str, ...]) -> _Getter:
        if len(getters) >= _REMEMBERED_KEY_SETS:
            getters.clear()
        get = _match(names, keys)
        if sum(map(len, keys)) <= _REMEMBERED_LENGTH:
            getters[keys] = get
        return get

    def pick(fields: Fields) -> tuple[Any, ...]:
        keys = tuple(fields)
        return (getters.get(keys) or learn(keys))([*fields.values(), None])

    return pick


def _match(names: tuple[str, ...], keys: tuple[str, ...]) -> _Getter:
    """A function of the keys' values, in their order and followed by None."""
    places: dict[str, list[int]] = {fold_name(name): [] for name in names}
    for place, key in enumerate(keys):
        places.get(fold_name(key), []).append(place)
    found = [spelt or [len(keys)] for spelt in places.values()]
    if any(len(spelt) > 1 for spelt in found):
        return lambda values: tuple(_agreed([values[at] for at in spelt]) for spelt in found)
    return itemgetter(*(place for (place,) in found))


def _agreed(values: list[Any]) -> Any:
    first, *others = [value for value in values if value is not None] or [None]
    return first if all(other == first for other in others) else AMBIGUOUS
