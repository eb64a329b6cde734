"""The projection: `python -m bytewax.run dataflow.flow [-r DIR -s 10 -b 0]`.

    created ───┐           ┌─ facts ─ dedup ─ fold ─┐
    status ────┼─ merge ───┤                        ├─► PostgreSQL
    corrected ─┘           └─ DLQ ─ progress ───────┘

A source decodes and checks what it reads, and gives each batch as its facts and a receipt.
Dedup is keyed by AccrualId, and the fold by (agent, tenant). Both hold what is recent, ask
PostgreSQL about the rest, and are snapshotted.

Items flow only along these arrows. Two things go the other way: the process's `state` says when
sources may read, and after an amendment or a failed commit the writer begins a new `Generation`,
which sends them back to the committed positions.
"""

from typing import cast

import bytewax.operators as op
from bytewax.dataflow import Dataflow, Stream

from dataflow.operators.dedup import dedup
from dataflow.operators.fold import fold
from dataflow.sinks.dead_letters import DeadLetters
from dataflow.sinks.postgres import PostgresSink
from dataflow.sinks.writer import Writer
from dataflow.sources.kafka import KafkaSource
from dataflow.worker.items import Receipt, SinkItem, Stated
from dataflow.worker.start import start


def flow() -> Dataflow:
    run = start()
    topics = run.settings
    flow = Dataflow("agent_performance")

    batches = op.merge(
        "batches",
        op.input("created", flow, KafkaSource(run, topics.created_topic)),
        op.input("status", flow, KafkaSource(run, topics.status_topic)),
        op.input("corrected", flow, KafkaSource(run, topics.corrected_topic)),
    )
    split = op.branch("split", batches, lambda item: isinstance(item, Stated))
    facts, receipts = cast("Stream[Stated]", split.trues), cast("Stream[Receipt]", split.falses)
    progress = op.flat_map_batch("dlq", receipts, DeadLetters(run.settings).send)
    entries, uncounted = dedup("dedup", facts, run)
    counted = fold("fold", entries, run)

    results: Stream[SinkItem] = op.merge("results", counted, uncounted, progress)
    sink = PostgresSink(run.start and Writer(run, run.start))
    op.output("postgres", op.key_on("one_writer", results, lambda _: "all"), sink)
    return flow
