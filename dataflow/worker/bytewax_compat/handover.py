"""How batches cross from one process of a cluster to another."""

import copyreg
from typing import Any

from msgspec import Struct, msgpack

from dataflow.domain.rows import Folded
from dataflow.worker.items import Changes, Facts, Report, Uncounted


def use_msgpack() -> None:
    """Bytewax pickles them, and pickle is several times slower with decimals and times."""
    for kind in (Facts, Changes, Uncounted, Folded, Report):
        copyreg.pickle(kind, _pack)


def _pack(item: Struct) -> tuple[Any, ...]:
    return _unpack, (type(item), msgpack.encode(item))


def _unpack(kind: type[Struct], packed: bytes) -> Struct:
    return msgpack.decode(packed, type=kind)
