"""The projection: `python -m bytewax.run dataflow.flow [-r DIR -s 10 -b 0]`.

    created ───┐             ledger, at start ─┐
    status ────┼─ merge ─ decode ─┬─ facts ────┴─ dedup ─ fold ─┬─► PostgreSQL
    corrected ─┘                  └─ DLQ ─ progress ────────────┘

Dedup is keyed by AccrualId, and the fold by (agent, tenant). Both are snapshotted.
"""

import bytewax.operators as op
from bytewax.dataflow import Dataflow, Stream

from dataflow.operators.decode import decode
from dataflow.operators.dedup import dedup
from dataflow.operators.fold import fold
from dataflow.sinks.dead_letters import DeadLetters
from dataflow.sinks.postgres import PostgresSink
from dataflow.sources.drift import DriftCheck
from dataflow.sources.kafka import KafkaSource
from dataflow.sources.ledger import LedgerSource
from dataflow.worker.items import SinkItem
from dataflow.worker.start import start


def flow() -> Dataflow:
    run = start()
    topics = run.settings
    flow = Dataflow("agent_performance")

    messages = op.merge(
        "messages",
        op.input("created", flow, KafkaSource(run, topics.created_topic)),
        op.input("status", flow, KafkaSource(run, topics.status_topic)),
        op.input("corrected", flow, KafkaSource(run, topics.corrected_topic)),
    )
    facts, receipts = decode("decode", messages, run)
    progress = op.flat_map_batch("dlq", receipts, DeadLetters(run.settings).send)

    ledger = op.input("ledger", flow, LedgerSource(run))
    changes, uncounted = dedup("dedup", op.merge("facts", ledger, facts))

    drift_checks = op.input("drift_checks", flow, DriftCheck(run))
    rows = fold("fold", op.merge("changes", changes, drift_checks))

    results: Stream[SinkItem] = op.merge("results", rows, uncounted, progress)
    op.output("postgres", op.key_on("one_writer", results, lambda _: "all"), PostgresSink(run))
    return flow
