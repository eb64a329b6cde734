"""How names are compared: whatever their letter case, `_` or `-`."""

from typing import Any

Fields = dict[str, Any]

# Stands for a field that is given twice, in two spellings, with different values.
AMBIGUOUS = object()


def fold_name(name: str) -> str:
    """The form in which names, statuses and reasons are compared."""
    folded = name.replace("_", "").replace("-", "").strip().lower()
    return folded.replace("canceled", "cancelled")
