"""The OpenTelemetry SDK, as the standard `OTEL_*` variables set it up."""

import os
import re
from collections.abc import Sequence
from importlib import import_module

from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, Sampler

from dataflow.errors import Fatal
from dataflow.telemetry.logs import BURST, log

_PROTOCOLS = {"http/protobuf": "http", "grpc": "grpc"}
_is_sampler = re.compile(r"(parentbased_)?(always_on|always_off|traceidratio)", re.I).fullmatch


def sampler() -> Sampler:
    """Left to itself, the SDK answers a typing error by sampling everything."""
    if not _is_sampler(os.getenv("OTEL_TRACES_SAMPLER") or "always_on"):
        raise Fatal(
            "OTEL_TRACES_SAMPLER: use always_on, always_off or traceidratio, "
            "with or without parentbased_ before it"
        )
    try:
        float(os.getenv("OTEL_TRACES_SAMPLER_ARG") or 1)
        return TracerProvider(shutdown_on_exit=False).sampler
    except ValueError:
        raise Fatal("OTEL_TRACES_SAMPLER_ARG: use a number from 0 to 1") from None


def provider() -> TracerProvider:
    """It keeps every span that it is given: events are sampled where they are read."""
    resource = Resource.create()
    if str(resource.attributes[SERVICE_NAME]).startswith("unknown_service"):
        resource = resource.merge(Resource({SERVICE_NAME: "agent-performance"}))
    # The SDK's own queue is too short for the three spans of each event in a burst.
    os.environ.setdefault("OTEL_BSP_MAX_QUEUE_SIZE", str(4 * BURST))
    try:
        traces = TracerProvider(ALWAYS_ON, resource, shutdown_on_exit=False)
        traces.add_span_processor(BatchSpanProcessor(_Exporter()))
    except (ValueError, OSError):  # their text may quote a header that holds a password
        raise Fatal(
            "An OTEL_EXPORTER_OTLP_*, OTEL_BSP_* or OTEL_*_LIMIT variable has a value that "
            "OpenTelemetry refuses"
        ) from None
    return traces


class _Exporter(SpanExporter):
    """OTLP, with its failures in our log. What libraries log is dropped."""

    def __init__(self) -> None:
        protocol = (
            os.getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL")
            or os.getenv("OTEL_EXPORTER_OTLP_PROTOCOL")
            or "http/protobuf"
        )
        if protocol not in _PROTOCOLS:
            raise Fatal("OTEL_EXPORTER_OTLP_PROTOCOL: use http/protobuf or grpc")
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its lines aren't JSON
        module = f"opentelemetry.exporter.otlp.proto.{_PROTOCOLS[protocol]}.trace_exporter"
        self._otlp: SpanExporter = import_module(module).OTLPSpanExporter()

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        result = self._otlp.export(spans)
        if result is not SpanExportResult.SUCCESS:
            log.warning(
                "traces-not-sent",
                spans=len(spans),
                message="Check the OTLP receiver and the OTEL_EXPORTER_OTLP_* variables.",
            )
        return result
