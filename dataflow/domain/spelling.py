"""Finding fields by name, whatever their letter case, `_` or `-`."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

from dataflow.domain.columns import Column

Fields = dict[str, Any]

# Stands for a field that is given twice, in two spellings, with different values.
AMBIGUOUS = object()


def fold_name(name: str) -> str:
    """The form in which names, statuses and reasons are compared."""
    folded = name.replace("_", "").replace("-", "").strip().lower()
    return folded.replace("canceled", "cancelled")


class Picker:
    def __init__(self, *names: str) -> None:
        self._names = {fold_name(name): name for name in names}

    def columns(self, objects: Sequence[Fields]) -> dict[str, Column]:
        """A column for each of our names that any of the JSON objects has."""
        names = {key: self._names.get(fold_name(key)) for key in set().union(*objects)}
        found = {key: name for key, name in names.items() if name}
        if len(set(found.values())) < len(found):
            objects = [_respelt(each, found) for each in objects]
            found = {name: name for name in found.values()}
        return {name: list(map(dict.get, objects, repeat(key))) for key, name in found.items()}


def _respelt(given: Fields, names: dict[str, str]) -> Fields:
    fields: Fields = {}
    for key, value in given.items():
        if value is not None and (name := names.get(key)):
            first = fields.setdefault(name, value)
            if first is not value and first != value:
                fields[name] = AMBIGUOUS
    return fields
