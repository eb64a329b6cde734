"""The tuned loop: confluent-kafka, COPY and SQL, on two connections, in sorted batches."""

import sys
from concurrent.futures import Future, ThreadPoolExecutor
from operator import itemgetter
from pathlib import Path

import psycopg

from bench.peers import job
from bench.peers.facts import COLUMNS, Line, copy
from bench.peers.reader import Reader

BATCH = 100_000

_FOLD = Path(__file__).with_suffix(".sql").read_text().format(columns=COLUMNS)
_SET_UP = f"""
    SET temp_buffers = '128MB';
    SET enable_seqscan = off;  -- the ledger's statistics lag far behind its size
    CREATE TEMP TABLE batch ON COMMIT DELETE ROWS
    AS SELECT {COLUMNS} FROM rewards.agent_performance_facts WITH NO DATA
"""


class Lane:
    """A connection and its thread. It has half of the partitions, and so of the accruals."""

    def __init__(self, reader: Reader) -> None:
        self.lines: list[Line] = []
        self._reader = reader
        self._connection = psycopg.connect(job.DATABASE_URL, autocommit=True)
        self._connection.execute(_SET_UP)
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def send(self) -> None:
        self.wait()
        lines, self.lines = self.lines, []
        if lines:
            self._writing = self._thread.submit(self._write, lines)

    def wait(self) -> None:
        if self._writing:
            self._writing.result()

    def _write(self, lines: list[Line]) -> None:
        with self._connection.transaction():
            copy(self._connection, "batch", sorted(lines, key=itemgetter(0)))
            self._connection.execute(_FOLD)
            self._connection.execute("CALL bench.settle()")
        self._reader.committed(lines)


def main() -> None:
    sys.setswitchinterval(0.001)  # the lanes need the interpreter often and briefly
    reader = Reader()
    lanes = Lane(reader), Lane(reader)
    for lines in reader.batches():
        for parity, lane in enumerate(lanes):
            lane.lines += [line for line in lines if line[11] & 1 == parity]
            if len(lane.lines) >= BATCH:
                lane.send()
    for lane in lanes:
        lane.send()
    for lane in lanes:
        lane.wait()
    reader.close()


if __name__ == "__main__":
    main()
