"""The logs and metrics that operators' dashboards and alerts rely on."""

import json
import time
from datetime import datetime

from tests.support.events import created

LAG = "rewards_agent_performance_lag_seconds"


def identity(event):
    return {
        "MessageId": event.message_id,
        "AccrualId": event.accrual,
        "AgentUserId": event.agent,
        "TenantId": event.tenant,
        "ToStatus": event.kind,
    }


def test_each_step_of_an_event_is_logged_with_its_ids(live, deal):
    payment, invalid = deal.paid(), deal.cancelled(-1)

    live.feed(payment, payment, invalid)

    for event in ("consumed", "perf-row-missing", "perf-applied", "skipped-duplicate"):
        assert live.worker.logged(event, **identity(payment)), event
    assert live.worker.logged("dead-lettered", **identity(invalid))


def test_every_log_line_is_a_json_object_whatever_an_event_holds(live, deal):
    forgery = '\n{"event":"forged"}\n\x1b[31m'
    live.feed(live.topics.message(deal, MessageId=forgery), deal.status(forgery))

    for line in live.worker.lines():
        record = json.loads(line)
        assert record["event"] != "forged"
        assert record["level"] in ("debug", "info", "warning", "error")
        assert datetime.fromisoformat(record["timestamp"]).tzinfo


def test_applied_facts_are_counted_by_kind_and_duplicates_are_not(live, deal):
    worker, applied = live.worker, "rewards_perf_applied_total"
    live.settle()
    timed = worker.metric("rewards_perf_consume_duration_ms_count")
    other = created(agent=deal.agent)

    with (
        worker.counting(applied, by=2, kind="Created"),
        worker.counting(applied, kind="Paid"),
        worker.counting(applied, kind="Cancelled"),
    ):
        live.feed(deal, deal, other, deal.paid(), deal.paid(), other.cancelled())

    assert worker.metric("rewards_perf_consume_duration_ms_count") > timed


def test_alerts_have_a_zero_to_rise_from_and_lag_follows_the_oldest_uncommitted_event(
    deployment, deal
):
    worker = deployment.start()
    for name in (
        LAG,
        "rewards_perf_applied_total",
        "rewards_perf_row_missing_total",
        "rewards_agent_performance_dlq_total",
        "rewards_contract_mismatch_total",
    ):
        assert worker.metric(name) == 0, name

    with deployment.database.connect() as blocker, blocker.transaction():
        blocker.execute("LOCK rewards.agent_performance")
        deployment.topics.send(deal, timestamp=int(time.time() - 3600) * 1000)
        worker.wait_for(lambda: worker.metric(LAG) >= 3600, "lag to show a stuck event")

    deployment.settle()
    worker.wait_for(lambda: worker.metric(LAG) == 0, "lag to be 0 on idle topics")


def test_replay_logs_far_fewer_lines_than_it_reads_messages(deployment, deal):
    deployment.topics.send(*[deployment.topics.message(deal)._replace(key=None)] * 12_000)

    worker = deployment.run()

    assert 0 < len(worker.logged("skipped-duplicate")) < 6_000
