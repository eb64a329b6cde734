"""Quix Streams: dedup in its state, exactly once, and a sink that folds between checkpoints."""

import gc
from datetime import datetime
from decimal import MAX_PREC, Decimal, getcontext
from itertools import count
from typing import Any

import psycopg
from quixstreams import Application, State
from quixstreams.sinks import BaseSink

from bench.peers import job
from bench.peers.facts import COLUMNS, Event, Line, copy, decode, line

_BITS = {"Created": 1, "Confirmed": 2, "MoneyReceived": 4, "Paid": 8, "Cancelled": 16}
_NEUTRAL = ("Confirmed", "MoneyReceived")
_MARK = """
    INSERT INTO bench.marks VALUES (0, %s, %s, %s)
    ON CONFLICT (writer, topic_number, kafka_partition)
    DO UPDATE SET kafka_offset = excluded.kafka_offset
"""

Sifted = tuple[Event, Line | None]  # a new fact, and the reversal that it completes


def sift(value: bytes, state: State) -> Sifted | None:
    event = decode(value)
    kind, money = event.to_status, event.commission_amount
    seen, stake = state.get("a") or (0, None)
    if seen & _BITS[kind]:
        return None

    reversal = None
    if kind in ("Created", "Cancelled"):
        account = [event.agent_user_id, event.tenant_id, money.currency_id]
        deal = event.cancel_reason == "DealCancelled"
        if stake and stake[0] == account:
            won, accrued = -(deal or stake[2]), -min(money.value, Decimal(stake[1]))
            reversal = (*account, won, 0, accrued, 0, None, None, event.accrual_id)
        stake = None if stake else (account, str(money.value), deal)
    state.set("a", (seen | _BITS[kind], stake))
    return event, reversal


class PostgresSink(BaseSink):
    """One transaction for each checkpoint, which a replay doesn't repeat."""

    def setup(self) -> None:
        self._connection = psycopg.connect(job.DATABASE_URL, autocommit=True)
        marks = self._connection.execute("SELECT * FROM bench.marks")
        self._marks = {(topic, partition): offset for _, topic, partition, offset in marks}
        self._clear()

    def add(
        self,
        value: Sifted,
        key: bytes,
        timestamp: int,
        headers: Any,
        topic: str,
        partition: int,
        offset: int,
    ) -> None:
        event, reversal = value
        if reversal:
            self._reversals.append(reversal)
        origin = job.TOPIC_NUMBERS[topic], partition
        if offset > self._marks.get(origin, -1):
            self._marks[origin] = offset
            self._lines.append(line(event, headers, *origin, offset))
            if event.to_status not in _NEUTRAL:
                self._fold(event)

    def _fold(self, event: Event) -> None:
        money = event.commission_amount
        account = event.agent_user_id, event.tenant_id, money.currency_id
        row = self._deltas.get(account)  # in the columns of bench.deltas
        if row is None:
            row = self._deltas[account] = [*account, 0, 0, 0, 0, None, None, None]
        if event.to_status == "Created":
            at = datetime.fromisoformat(event.deal_completed_at)
            row[3] += 1
            row[5] += money.value
            row[7], row[8] = min(row[7] or at, at), max(row[8] or at, at)
        elif event.to_status == "Paid":
            row[6] += money.value
        else:
            row[4] += event.cancel_reason == "DealCancelled"

    def flush(self) -> None:
        connection = self._connection
        with connection.transaction():
            copy(connection, f"rewards.agent_performance_facts ({COLUMNS})", self._lines)
            copy(connection, "bench.deltas", [*self._deltas.values(), *self._reversals])
            connection.execute("CALL bench.settle()")
            marks = [(*origin, offset) for origin, offset in self._marks.items()]
            connection.cursor().executemany(_MARK, marks)
        self._clear()

    def _clear(self) -> None:
        self._lines: list[Line] = []
        self._reversals: list[Line] = []
        self._deltas: dict[tuple[str, str, str], list[Any]] = {}


def main() -> None:
    getcontext().prec = MAX_PREC
    processed = count(1)

    def stop_at_end(topic: str, partition: int, offset: int) -> None:
        if next(processed) == job.EVENTS:
            app.stop()

    app = Application(
        job.BROKERS,
        consumer_group=job.GROUP,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=10,
        state_dir=job.STATE,
        consumer_extra_config=job.CONSUMER_TUNING,
        producer_extra_config={"linger.ms": 50},
        on_message_processed=stop_at_end,
        loglevel="WARNING",
    )
    created, status = (
        app.dataframe(app.topic(name, value_deserializer="bytes")) for name in job.TOPIC_NUMBERS
    )
    created.concat(status).apply(sift, stateful=True).filter(bool).sink(PostgresSink())
    # `concat` buffers the topics to read them in time order, which this fold doesn't need.
    app._dataframe_registry._requires_time_alignment = False
    gc.freeze()
    gc.set_threshold(200_000)
    app.run()


if __name__ == "__main__":
    main()
