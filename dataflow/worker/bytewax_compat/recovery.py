"""The recovery directory: one partition, on process 0.

With a partition on each process, wiping one of them would silently drop part of the state.
"""

import errno
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from bytewax.recovery import init_db_dir

from dataflow.errors import Fatal
from dataflow.telemetry.logs import log

# Tells state that process 0 made from any other, also where processes share a directory.
_OWNED = "process-0"
_PARTITION = "part-0.sqlite3"
_SPARE_MIB = 64  # three times one worker's largest snapshot, at the default REWARDS_KEPT_IN_MEMORY


def keep(directory: Path | None, *, wanted: bool) -> bool:
    """Whether there is state to resume from. If not, whatever was there has been removed."""
    if directory is None:
        return False
    with usable(directory):
        kept = wanted and (directory / _OWNED).exists() and _is_sound(directory / _PARTITION)
        if not kept:
            (directory / _OWNED).touch()
            _remove_partitions(directory)
    require_room(directory)
    return kept


def create(directory: Path | None) -> None:
    if directory is None:
        return
    # Sources pause while a snapshot is written, and large pages take far fewer system calls.
    with closing(sqlite3.connect(directory / _PARTITION)) as database:
        database.executescript("PRAGMA page_size = 65536; VACUUM")
    init_db_dir(directory, 1)


def prepare_peer(directory: Path | None) -> None:
    if directory is not None:
        with usable(directory):
            if not (directory / _OWNED).exists():
                _remove_partitions(directory)


def require_room(directory: Path | None) -> None:
    """Call it before Bytewax writes. On a full disk that panics, and nothing can silence it."""
    if directory is not None and is_short_of_room(directory):
        raise disk_is_full(directory)


def is_short_of_room(directory: Path) -> bool:
    with suppress(OSError):
        disk = shutil.disk_usage(directory)
        return disk.total > 0 and disk.free < _SPARE_MIB * 2**20  # some file systems have no size
    return False


def disk_is_full(directory: Path | None) -> Fatal:
    return Fatal(
        f"-r {directory}: the disk is full, or has less than {_SPARE_MIB} MiB free. Nothing is "
        "lost. Make room, or enlarge the volume, and start again."
    )


def _is_sound(partition: Path) -> bool:
    if not partition.exists():
        return False
    try:
        with closing(sqlite3.connect(partition)) as database:
            if database.execute("PRAGMA quick_check").fetchall() == [("ok",)]:
                return True
    except sqlite3.DatabaseError:
        pass
    log.warning("recovery-damaged", message="Rebuilding from the ledger. Nothing is lost.")
    return False


def _remove_partitions(directory: Path) -> None:
    for file in sorted(directory.glob("part-*.sqlite3*")):
        file.unlink(missing_ok=True)


@contextmanager
def usable(directory: Path) -> Iterator[None]:
    try:
        directory.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise disk_is_full(directory) from None
        raise Fatal(f"-r {directory}: {error.strerror}. Give a writable directory.") from None
