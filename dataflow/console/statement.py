"""An agent's facts as CSV."""

import csv
from collections.abc import Iterable
from io import StringIO

from msgspec import structs

from dataflow.admin.reports.display import csv_cell
from dataflow.admin.reports.entries import Entry
from dataflow.admin.reports.table import COUNTERS
from dataflow.correction.intake.letters import is_repair

_COLUMNS = [name for name in Entry.__struct_fields__ if name not in ("added", "notes")]


def as_csv(facts: Iterable[Entry]) -> str:
    """The last four columns add up to the agent's counters."""
    text = StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow([*_COLUMNS, "repair", *COUNTERS])
    for fact in facts:
        added = structs.astuple(fact.added) if fact.added else (0,) * len(COUNTERS)
        line = *(getattr(fact, name) for name in _COLUMNS), is_repair(fact.message_id), *added
        writer.writerow(map(csv_cell, line))
    return text.getvalue()
