"""A file of events, or the CSV export, as facts."""

import re
from collections.abc import Iterator
from itertools import starmap
from pathlib import Path

from dataflow.admin.backfill.event_files import read_events
from dataflow.admin.backfill.exports import read_export
from dataflow.admin.backfill.message import Message, foresee
from dataflow.admin.backfill.statements import BadLine, Line, Stated
from dataflow.admin.progress import Advance, silent
from dataflow.domain.contract import Contract, Outcome, UnknownStatus
from dataflow.domain.values import Invalid, kafka_time
from dataflow.errors import Fatal

# A title above the export's header may start with a bracket too.
_starts_as_json = re.compile(r"\s*(\{|\[\s*[{\]])").match


def read_any(
    path: Path,
    contract: Contract,
    decimal_mark: str | None = None,
    advance: Advance = silent,
) -> Iterator[Line]:
    if not path.is_file():
        raise Fatal(f"{path} is a pipe or a device, which can't be read twice. Save it to a file.")
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        is_json = _starts_as_json(file.read(4096))
    if is_json or path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        return starmap(_line, foresee(read_events(path), contract))
    return read_export(path, contract, decimal_mark, advance)


def _line(message: Message, outcome: Outcome) -> Line:
    number = message.line or 0
    if isinstance(outcome, Invalid):
        return BadLine(number, outcome.reason)
    if isinstance(outcome, UnknownStatus):
        return BadLine(number, "ToStatus.unknown")
    outcome.occurred_at = outcome.occurred_at or kafka_time(message.timestamp_ms)
    return Stated(number, [outcome])
