"""The options of `python -m bytewax.run`, which Bytewax doesn't pass to the flow."""

from pathlib import Path
from typing import NamedTuple

from bytewax.run import _parse_args

_DEFAULT_EPOCH_SECONDS = 10  # without -s


class Options(NamedTuple):
    process: int = 0
    addresses: str | None = None  # of a cluster's processes
    workers: int = 1  # in all processes
    epoch_seconds: float = _DEFAULT_EPOCH_SECONDS
    recovery_directory: Path | None = None


def command_line() -> Options:
    given = _parse_args()
    processes = len(given.addresses.split(";")) if given.addresses else 1
    epoch = given.snapshot_interval
    return Options(
        given.process_id or 0,
        given.addresses,
        processes * (given.workers_per_process or 1),
        _DEFAULT_EPOCH_SECONDS if epoch is None else epoch.total_seconds(),
        given.recovery_directory,
    )
