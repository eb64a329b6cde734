"""When Bytewax should next ask a source. Left alone, it asks a thousand times a second."""

from datetime import UTC, datetime, timedelta


def after(seconds: float) -> datetime | None:
    return datetime.now(UTC) + timedelta(seconds=seconds) if seconds else None
