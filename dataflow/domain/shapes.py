"""Decoding JSON into Structs that are made for the keys that a producer really uses.

That takes half the time of decoding into dicts. A Struct refuses any key that it lacks, and takes
whatever a dict would under the others, so it holds exactly what the dict would have held.
"""

from collections.abc import Collection
from typing import Any

import msgspec

from dataflow.domain.facts import EXACT
from dataflow.domain.spelling import Fields, fold_name

_MOST_KEYS = 200
_DEEPEST = 2  # money in a payload in an envelope
_NO_OBJECT = list[Any] | str | int | float | bool | None


class Shape:
    """The keys that messages have had so far, and a decoder for messages with no others."""

    def __init__(self, holders: Collection[str], money: str, number: str) -> None:
        """The objects that we look into are the `holders` and `money`. The `number` in money is
        left as its JSON text, which is read a column at a time.
        """
        self._objects = {fold_name(name) for name in (*holders, money)}
        self._money, self._number = fold_name(money), fold_name(number)
        self._keys: Fields = {}  # each with the keys of its own object, or None
        self._size = 0
        self._make_decoder()

    def learn(self, bodies: list[Fields]) -> None:
        """With too many keys it starts afresh, so no producer can make it grow without end."""
        if self._size > _MOST_KEYS:
            self._keys, self._size = {}, 0
        before = self._size
        for body in bodies:
            self._note(body, self._keys, depth=0)
        if self._size > before:
            self._make_decoder()

    def _note(self, given: Fields, keys: Fields, depth: int) -> None:
        for key, value in given.items():
            if key not in keys:
                if self._size > _MOST_KEYS or not _is_plain(key):
                    continue
                is_object = depth < _DEEPEST and fold_name(key) in self._objects
                keys[key] = {} if is_object else None
                self._size += 1
            if keys[key] is not None and type(value) is dict:
                self._note(value, keys[key], depth + 1)

    def _make_decoder(self) -> None:
        body = self._struct(self._keys, is_money=False)
        self.decode = msgspec.json.Decoder(body, float_hook=EXACT.create_decimal).decode
        self.nothing = body()

    def _struct(self, keys: Fields, *, is_money: bool) -> type[msgspec.Struct]:
        fields = []
        for number, (key, inner) in enumerate(keys.items()):
            kind: Any = Any
            if is_money and fold_name(key) == self._number:
                kind = msgspec.Raw
            elif inner is not None and not is_money:
                kind = self._struct(inner, is_money=fold_name(key) == self._money) | _NO_OBJECT
            fields.append((f"key{number}", kind, msgspec.field(default=None, name=key)))
        return msgspec.defstruct("Object", fields, forbid_unknown_fields=True, gc=False)


def _is_plain(key: str) -> bool:
    """A Struct can't have a key that JSON must escape."""
    return key.isprintable() and '"' not in key and "\\" not in key
