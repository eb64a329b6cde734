"""The switch for traces. OpenTelemetry is loaded only if the `OTEL_*` variables ask for them."""

import os
from typing import TYPE_CHECKING

from msgspec import Struct

from dataflow.errors import Fatal

if TYPE_CHECKING:
    from dataflow.telemetry.spans import Tracer

tracer: "Tracer | None" = None


class SampledEvent(Struct):
    """It travels to the writer with its batch's progress. Spans are made once that commits."""

    topic: str
    partition: int
    offset: int
    traceparent: str | None
    ids: dict[str, str | None]
    read_at: float
    decoded_at: float
    outcome: str | None  # None for a fact: dedup has yet to see it
    reason: str | None


def configure() -> None:
    global tracer
    if not _wanted():
        return
    try:
        from dataflow.telemetry.spans import Tracer

        tracer = Tracer()
    except ImportError:
        raise Fatal(
            "The OTEL_* variables ask for traces, but OpenTelemetry isn't installed. "
            "In a checkout, run pip install '.[traces]'; or set OTEL_TRACES_EXPORTER=none"
        ) from None


def flush() -> None:
    if tracer:
        tracer.flush()


def _wanted() -> bool:
    exporter = os.getenv("OTEL_TRACES_EXPORTER", "").lower()
    if exporter == "none" or os.getenv("OTEL_SDK_DISABLED", "").lower() == "true":
        return False
    if exporter not in ("", "otlp"):
        raise Fatal("OTEL_TRACES_EXPORTER: use otlp or none")
    endpoints = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    return bool(exporter) or any(map(os.getenv, endpoints))
