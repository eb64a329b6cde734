"""A file of events, or the CSV export, as facts."""

from collections.abc import Iterator
from pathlib import Path

from dataflow.backfill.exports import read_export
from dataflow.backfill.statements import BadLine, Line, Stated
from dataflow.domain.contract import Carries, Contract, UnknownStatus
from dataflow.domain.envelope import unwrap
from dataflow.domain.values import Invalid, kafka_time
from dataflow.errors import Fatal
from dataflow.inquiry.reading import Advance
from dataflow.local.event_files import read_events
from dataflow.local.message import Message, Role

_CARRIES: dict[Role, Carries] = {
    "created": "creations",
    "status": "status-changes",
    "corrected": "either",
}


def read_any(
    path: Path,
    contract: Contract,
    decimal_mark: str | None = None,
    advance: Advance = lambda done, total: None,
) -> Iterator[Line]:
    if not path.is_file():
        raise Fatal(f"{path} is a pipe or a device, which can't be read twice. Save it to a file.")
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        is_json = file.read(4096).lstrip().startswith(("{", "["))
    if is_json or path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        return (_line(message, contract) for message in read_events(path))
    return read_export(path, contract, decimal_mark, advance)


def _line(message: Message, contract: Contract) -> Line:
    number = message.line or 0
    try:
        payload, metadata = unwrap(message.value, list(message.headers))
        fact = contract.read(_CARRIES[message.role], payload, metadata)
    except Invalid as invalid:
        return BadLine(number, invalid.reason)
    except UnknownStatus:
        return BadLine(number, "ToStatus.unknown")
    fact.occurred_at = fact.occurred_at or kafka_time(message.timestamp_ms)
    return Stated(number, [fact])
