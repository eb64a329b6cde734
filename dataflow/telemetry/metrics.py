"""Every metric. Labels come from fixed sets, never from events."""

from prometheus_client import Counter, Gauge, Histogram

from dataflow.domain.facts import KINDS
from dataflow.domain.totals import CANCELLED_ELSEWHERE, PAID_AND_CANCELLED
from dataflow.telemetry.server import Observed

consume_duration = Histogram(
    "rewards_perf_consume_duration_ms",
    "Milliseconds from reading a batch of messages to the commit of its facts.",
    buckets=(2.5, 5, 10, 25, 50, 100, 250, 500, 1_000, 2_500, 10_000, 60_000),
)
lag = Gauge(
    "rewards_agent_performance_lag_seconds",
    "Age of the oldest message that isn't in PostgreSQL yet; 0 when there is none.",
)
live = Gauge("rewards_perf_live", "1 when this process's run has finished its sync.")
syncing = Gauge("rewards_perf_syncing", "1 while this process folds the ledger, before it is live.")

consumed = Counter("rewards_perf_consumed_total", "Messages read from Kafka.")
applied = Counter("rewards_perf_applied_total", "New facts committed to the ledger.", ["kind"])
duplicates = Counter("rewards_perf_duplicates_total", "Messages whose fact was already counted.")
dead_letters = Counter("rewards_agent_performance_dlq_total", "Dead letters that Kafka has taken.")

row_missing = Counter(
    "rewards_perf_row_missing_total", "Payments and cancellations that found no row."
)
contract_mismatches = Counter(
    "rewards_contract_mismatch_total", "Messages with a contract version other than 1."
)
unknown_statuses = Counter(
    "rewards_perf_unknown_status_total", "Messages kept aside for a ToStatus that we don't know."
)
unknown_reasons = Counter(
    "rewards_perf_unknown_reason_total",
    "Cancel reasons, other than DealCancelled, never seen before.",
)
conflicts = Counter(
    "rewards_perf_conflicts_total", "Duplicates that disagree with the counted fact."
)
anomalies = Counter(
    "rewards_perf_anomalies_total", "Accruals whose facts don't fit together.", ["kind"]
)
currency_clashes = Counter(
    "rewards_perf_currency_clashes_total", "New facts for a row with more than one currency."
)
drift = Counter("rewards_perf_drift_total", "Rows that differed from the ledger, and were mended.")
retries = Counter(
    "rewards_perf_retries_total", "Failed attempts to reach a dependency.", ["dependency"]
)

# A series that first appears at 1 shows no increase, so each starts at 0.
for _counter, _labels in (
    (applied, KINDS),
    (anomalies, (PAID_AND_CANCELLED, CANCELLED_ELSEWHERE)),
    (retries, ("postgres", "kafka", "dlq")),
):
    for _label in _labels:
        _counter.labels(_label)


def observe(process: Observed) -> None:
    live.set_function(lambda: process.phase == "live")
    syncing.set_function(lambda: process.phase == "syncing")
