"""Columns: one field of every event in a batch, picked out of decoded JSON objects by name."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, reduce
from itertools import islice, repeat
from operator import attrgetter, iconcat
from typing import Any, TypeVar

from msgspec import Raw, Struct

from dataflow.domain.spelling import AMBIGUOUS, fold_name

T = TypeVar("T")
E = TypeVar("E", bound=Exception)

Column = list[Any]  # with None where an event lacks the field
Headers = Sequence[tuple[str, bytes | None]]


class NeedsDicts(Exception):
    """These messages can't be read from Structs. Decode them into dicts."""


class Picker:
    """Finds our names, however they are spelt."""

    def __init__(self, *names: str) -> None:
        self._names = {fold_name(name): name for name in names}
        self._getters = lru_cache(maxsize=64)(self._find_getters)

    def columns(self, objects: Sequence[Any]) -> dict[str, Column]:
        """A column for each name that any has. What is no dict or Struct has no fields."""
        present = set(map(type, objects))
        kinds = list(filter(is_object, present))
        if len(kinds) == 1:
            kind, blank = kinds[0], kinds[0]()
            if len(present) > 1:
                objects = [each if type(each) is kind else blank for each in objects]
            return self._of_kind(objects, kind)
        columns: defaultdict[str, Column] = defaultdict(lambda: [None] * len(objects))
        for kind in kinds:
            places = [place for place, each in enumerate(objects) if type(each) is kind]
            for name, part in self._of_kind([objects[at] for at in places], kind).items():
                column = columns[name]
                for place, value in zip(places, part, strict=True):
                    column[place] = value
        return dict(columns)

    def of_headers(self, headers: Sequence[Headers | None]) -> dict[str, Column]:
        if not all(headers) or len(set(map(len, headers))) != 1:  # type: ignore[arg-type]
            return self.columns([dict(each or ()) for each in headers] if any(headers) else ())
        # Usually every message has the same headers in the same order, so slices are columns.
        flat: Column = _flat(_flat(headers))
        step = len(flat) // len(headers)
        keys = flat[0:step:2]
        if flat[::2] != keys * len(headers):
            return self.columns(list(map(dict, headers)))  # type: ignore[arg-type]
        places = {key: 2 * place + 1 for place, key in enumerate(keys)}
        return _merged((name, flat[places[key] :: step]) for key, name in self._ours(places))

    def _of_kind(self, objects: Sequence[Any], kind: type) -> dict[str, Column]:
        return _merged(self._of_dicts(objects) if kind is dict else self._of_structs(objects, kind))

    def _of_dicts(self, dicts: Sequence[Any]) -> Iterator[tuple[str, Column]]:
        for key, name in self._ours(sorted(set().union(*dicts))):
            yield name, list(map(dict.get, dicts, repeat(key)))

    def _of_structs(self, structs: Sequence[Any], kind: Any) -> Iterator[tuple[str, Column]]:
        for name, getter in self._getters(kind):
            yield name, list(map(getter, structs))

    def _find_getters(self, kind: Any) -> list[tuple[str, Callable[[Any], Any]]]:
        fields = dict(zip(kind.__struct_encode_fields__, kind.__struct_fields__, strict=True))
        return [(name, attrgetter(fields[key])) for key, name in self._ours(fields)]

    def _ours(self, keys: Iterable[str]) -> list[tuple[str, str]]:
        return [(key, name) for key in keys if (name := self._names.get(fold_name(key)))]


def is_object(kind: type) -> bool:
    return kind is dict or issubclass(kind, Struct)


def _flat(parts: Iterable[Any]) -> Column:
    return reduce(iconcat, parts, [])


def _merged(spellings: Iterable[tuple[str, Column]]) -> dict[str, Column]:
    columns: dict[str, Column] = {}
    for name, column in spellings:
        if name in columns:
            pairs = zip(columns[name], column, strict=True)
            column = [a if b is None else b if a is None else _agreed(a, b) for a, b in pairs]
        columns[name] = column
    return columns


def _agreed(one: Any, other: Any) -> Any:
    """The value of a field that an event gives in two spellings."""
    if isinstance(one, Struct | Raw) or isinstance(other, Struct | Raw):
        raise NeedsDicts
    return one if one == other else AMBIGUOUS


def gaps(column: Column) -> list[int]:
    return [] if all(column) else [place for place, each in enumerate(column) if each is None]


def either(first: Column, second: Column) -> Column:
    """`first`, with its gaps filled from `second`."""
    if all(first):
        return first
    return [b if a is None else a for a, b in zip(first, second, strict=True)]


def batches(items: Iterable[T], size: int = 2_000) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def attempt(
    results: Iterable[T], failure: type[E] | tuple[type[E], ...], instead: Callable[[int, E], T]
) -> list[T]:
    """The results of a `map`, with `instead(place, error)` for each call that fails."""
    column: list[T] = []
    while True:
        try:
            column += results  # keeps what came before a failure; the map goes on after it
        except failure as error:
            column.append(instead(len(column), error))
        else:
            return column
