"""One transaction for each event."""

from pathlib import Path

import psycopg

from bench.peers import job
from bench.peers.facts import COLUMNS
from bench.peers.reader import Reader

_PROCEDURE = Path(__file__).with_suffix(".sql").read_text().format(columns=COLUMNS)
_CALL = f"CALL pg_temp.apply({', '.join(['%s'] * len(COLUMNS.split()))})"


def main() -> None:
    reader = Reader()
    with psycopg.connect(job.DATABASE_URL, autocommit=True) as connection:
        connection.execute(_PROCEDURE)
        cursor = connection.cursor()
        for lines in filter(None, reader.batches()):
            for line in lines:
                cursor.execute(_CALL, line, prepare=True)
            reader.committed(lines)
    reader.close()


if __name__ == "__main__":
    main()
