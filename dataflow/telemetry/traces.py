"""Spans for each sampled event: receive → process → store, under the event's `traceparent`.

They are made after the fact, by process 0, from times that were noted on the way.
"""

from collections.abc import Iterable
from threading import Thread
from time import time

from opentelemetry.context import Context
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.trace import SpanKind, StatusCode, get_current_span, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from opentelemetry.util.types import Attributes

from dataflow.domain.facts import Origin
from dataflow.telemetry import otlp
from dataflow.telemetry.trace_notes import Arrival, Note

_FLUSH_SECONDS = 10  # as long as OTLP gives one request

_propagator = TraceContextTextMapPropagator()
_new_trace_id = RandomIdGenerator().generate_trace_id


class Tracer:
    def __init__(self) -> None:
        self._sampler = otlp.sampler()
        self._provider = otlp.provider()
        self._tracer = self._provider.get_tracer("agent-performance")
        # A note and its fact take different paths, and either may come first.
        self._notes: dict[Origin, tuple[Note, float]] = {}
        self._stored: dict[Origin, tuple[Arrival, float]] = {}

    def samples(self, traceparent: str | None) -> bool:
        parent = _parent(traceparent)
        trace_id = get_current_span(parent).get_span_context().trace_id or _new_trace_id()
        result = self._sampler.should_sample(parent, trace_id, "receive")
        return result.decision is Decision.RECORD_AND_SAMPLE

    def committed(self, notes: Iterable[Note], arrivals: list[Arrival], ends_epoch: bool) -> None:
        """For the writer's thread, after each commit. Never waits for the network."""
        now = time()
        for arrival in arrivals:
            if waiting := self._notes.pop(arrival.origin, None):
                self._emit(waiting[0], arrival.outcome, arrival.at, now)
            else:
                self._stored[arrival.origin] = (arrival, now)
        for note in notes:
            if note.outcome:
                self._emit(note, note.outcome, now)
            elif stored := self._stored.pop(note.origin, None):
                arrival, committed_at = stored
                self._emit(note, arrival.outcome, arrival.at, committed_at)
            else:
                self._notes[note.origin] = (note, now)
        # Only the end of its epoch proves that a fact isn't still on its way.
        if ends_epoch:
            for note, settled_at in self._notes.values():
                self._emit(note, "duplicate", settled_at)
            self._notes.clear()

    def flush(self) -> None:
        """Send what is left. The SDK's own flush ignores its time limit."""
        sending = Thread(target=self._provider.force_flush, daemon=True)
        sending.start()
        sending.join(_FLUSH_SECONDS)

    def _emit(self, note: Note, outcome: str, done_at: float, stored_at: float = 0) -> None:
        _, partition, offset = note.origin
        message: Attributes = {
            "messaging.system": "kafka",
            "messaging.destination.name": note.topic,
            "messaging.destination.partition.id": str(partition),
            "messaging.kafka.offset": offset,
            **{name: value for name, value in note.ids.items() if value},
        }
        done_at = max(done_at, note.decoded_at)  # by the clocks of two hosts
        steps: list[tuple[str, SpanKind, Attributes, float, float]] = [
            ("receive", SpanKind.CONSUMER, message, note.read_at, note.decoded_at),
            ("process", SpanKind.INTERNAL, {"outcome": outcome}, note.decoded_at, done_at),
        ]
        if stored_at:
            database = {"db.system.name": "postgresql"}
            steps.append(("store", SpanKind.CLIENT, database, done_at, max(done_at, stored_at)))

        parent = _parent(note.traceparent)
        for name, kind, attributes, start, end in steps:
            span = self._tracer.start_span(name, parent, kind, attributes, start_time=_ns(start))
            if name == "process" and note.reason:
                span.set_status(StatusCode.ERROR, note.reason)
            span.end(_ns(end))
            parent = set_span_in_context(span)


def _parent(traceparent: str | None) -> Context:
    """Empty, so that a new trace begins, unless `traceparent` is well-formed."""
    return _propagator.extract({"traceparent": traceparent or ""}, Context())


def _ns(seconds: float) -> int:
    return int(seconds * 1e9)
