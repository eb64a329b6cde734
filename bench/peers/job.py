"""What the harness asks of a peer, from `BENCH_*` environment variables."""

import os

BROKERS = os.environ["BENCH_BROKERS"]
DATABASE_URL = os.environ["BENCH_DATABASE_URL"]
GROUP = os.environ["BENCH_GROUP"]
STATE = os.environ["BENCH_STATE"]
EVENTS = int(os.environ["BENCH_EVENTS"])  # a peer ends when it has committed this many
TOPIC_NUMBERS = {os.environ["BENCH_CREATED_TOPIC"]: 1, os.environ["BENCH_STATUS_TOPIC"]: 2}

# By default librdkafka pauses for a second whenever its queue is full.
CONSUMER_TUNING = {"fetch.queue.backoff.ms": 5, "fetch.wait.max.ms": 100}
