"""Exact per-agent commission counters: Kafka in, PostgreSQL out."""

import os

# We do no linear algebra. NumPy would start a thread for each core, and each spins for a while.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
