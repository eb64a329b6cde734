"""Spans for each sampled event: receive → process → store, under the event's `traceparent`.

They are made after the fact, by process 0, from times that were noted on the way.
"""

from collections.abc import Iterable, Mapping
from threading import Thread
from time import time

from opentelemetry.context import Context
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.trace import SpanKind, StatusCode, get_current_span, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from opentelemetry.util.types import Attributes

from dataflow.telemetry import otlp
from dataflow.telemetry.tracing import SampledEvent

_FLUSH_SECONDS = 10  # as long as OTLP gives one request

_propagator = TraceContextTextMapPropagator()
_new_trace_id = RandomIdGenerator().generate_trace_id


class Tracer:
    def __init__(self) -> None:
        self._sampler = otlp.sampler()
        self._provider = otlp.provider()
        self._tracer = self._provider.get_tracer("agent-performance")

    def samples(self, traceparent: str | None) -> bool:
        parent = _parent(traceparent)
        trace_id = get_current_span(parent).get_span_context().trace_id or _new_trace_id()
        result = self._sampler.should_sample(parent, trace_id, "receive")
        return result.decision is Decision.RECORD_AND_SAMPLE

    def committed(
        self, sampled: Iterable[SampledEvent], outcomes: Mapping[tuple[int, int], tuple[str, float]]
    ) -> None:
        """For the writer's thread, once a whole batch is committed. Never waits for the network.

        `outcomes` are of its stored facts, by partition and offset, with when the writer got each.
        """
        now = time()
        for event in sampled:
            if stored := outcomes.get((event.partition, event.offset)):
                self._emit(event, *stored, stored_at=now)
            else:
                self._emit(event, event.outcome or "duplicate", now)

    def flush(self) -> None:
        """Send what is left. The SDK's own flush ignores its time limit."""
        sending = Thread(target=self._provider.force_flush, daemon=True)
        sending.start()
        sending.join(_FLUSH_SECONDS)

    def _emit(
        self, event: SampledEvent, outcome: str, done_at: float, stored_at: float = 0
    ) -> None:
        message: Attributes = {
            "messaging.system": "kafka",
            "messaging.destination.name": event.topic,
            "messaging.destination.partition.id": str(event.partition),
            "messaging.kafka.offset": event.offset,
            **{name: value for name, value in event.ids.items() if value},
        }
        done_at = max(done_at, event.decoded_at)  # by the clocks of two hosts
        steps: list[tuple[str, SpanKind, Attributes, float, float]] = [
            ("receive", SpanKind.CONSUMER, message, event.read_at, event.decoded_at),
            ("process", SpanKind.INTERNAL, {"outcome": outcome}, event.decoded_at, done_at),
        ]
        if stored_at:
            database = {"db.system.name": "postgresql"}
            steps.append(("store", SpanKind.CLIENT, database, done_at, max(done_at, stored_at)))

        parent = _parent(event.traceparent)
        for name, kind, attributes, start, end in steps:
            span = self._tracer.start_span(name, parent, kind, attributes, start_time=_ns(start))
            if name == "process" and event.reason:
                span.set_status(StatusCode.ERROR, event.reason)
            span.end(_ns(end))
            parent = set_span_in_context(span)


def _parent(traceparent: str | None) -> Context:
    """Empty, so that a new trace begins, unless `traceparent` is well-formed."""
    return _propagator.extract({"traceparent": traceparent or ""}, Context())


def _ns(seconds: float) -> int:
    return int(seconds * 1e9)
