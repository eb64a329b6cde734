"""Choosing the events of a batch that get a trace. Never so many that they set the pace."""

from itertools import islice
from time import time

import numpy as np
from confluent_kafka import Message

from dataflow.domain.amounts import Array
from dataflow.domain.contract import Reading, identify
from dataflow.domain.envelope import Events
from dataflow.domain.values import text
from dataflow.telemetry import logs, tracing
from dataflow.telemetry.tracing import SampledEvent

# Asking the sampler costs more than all else that we do for an event.
_MOST_OFFERS = 100
# Spans that come later than this would only litter traces that were closed long ago.
_OLDEST_SECONDS = 3600


def sample(
    messages: list[Message],
    events: Events,
    reading: Reading,
    is_news: Array,
    read_at: float,
    refused: str,
) -> list[SampledEvent]:
    """`refused` is the outcome of an invalid one."""
    assert tracing.tracer is not None
    now, parents = time(), events["traceparent"]
    recent = (
        place
        for place in np.flatnonzero(is_news).tolist()
        if not 0 < messages[place].timestamp()[1] / 1000 < now - _OLDEST_SECONDS
    )
    chosen = []
    for place in islice(recent, _MOST_OFFERS):
        if not tracing.tracer.samples(parent := text(parents[place])):
            continue
        if not logs.allows("trace"):
            break
        message, fault = messages[place], events.invalid.get(place)
        chosen.append(
            SampledEvent(
                topic=message.topic() or "",
                partition=message.partition() or 0,
                offset=message.offset() or 0,
                traceparent=parent,
                ids=identify(events.at(place)),
                read_at=read_at,
                decoded_at=now,
                outcome=refused if fault else "unknown-status" if reading.unknown[place] else None,
                reason=fault.reason if fault else None,
            )
        )
    return chosen
