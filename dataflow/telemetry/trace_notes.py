"""What travels to the writer about a sampled event. Its spans are made once its fate is known."""

from msgspec import Struct

from dataflow.domain.facts import Fact, Origin


class Note(Struct):
    origin: Origin
    topic: str
    traceparent: str | None
    ids: dict[str, str | None]
    read_at: float
    decoded_at: float
    outcome: str | None  # None for a fact: dedup has yet to see it
    reason: str | None


class SampledFact(Fact, array_like=True, gc=False):
    """A fact that has a note. Its type is its only mark, so other facts carry nothing extra."""


class Arrival(Struct):
    """A sampled fact has reached the writer."""

    origin: Origin
    outcome: str
    at: float
