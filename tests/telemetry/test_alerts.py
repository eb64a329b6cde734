"""The rules and the dashboard, on a real Prometheus that scrapes the real flow."""

import json
import math
import re
import subprocess
from time import time
from uuid import uuid4

from tests.support.events import ABSENT, created
from tests.support.waiting import wait_for
from tests.telemetry.prometheus import (
    ALERTS,
    MONITORING,
    WORKER_ALERTS,
    Prometheus,
    write_plain_rules,
)

LAG, DOWN = "AgentPerformanceLag", "AgentPerformanceWorkerDown"
VARIABLES = {"$namespace": "rewards", "$__rate_interval": "10m", "$__range": "1h"}


def dashboard_queries():
    for panel in json.loads((MONITORING / "dashboard.json").read_text())["panels"]:
        for target in panel["targets"]:
            yield re.sub(r"\$\w+", lambda name: VARIABLES[name[0]], target["expr"])


def send_odd_events(topics, reason):
    """An hour old, so that they would show as lag if a replay counted them."""
    deal = created(100, agent=uuid4())
    topics.send(
        deal,
        deal.but(amount=101),
        deal.paid(),
        deal.cancelled(reason=reason),
        deal.status("Frozen"),
        created(7, "USD", agent=deal.agent),
        created(agent=uuid4()).paid(),
        topics.message(created(), AgentUserId=ABSENT),
        timestamp=int(time() - 3600) * 1000,
    )


def test_rules_pass_their_promtool_tests_and_each_alert_has_one(programs, tmp_path):
    write_plain_rules(tmp_path)
    cases = tmp_path / "rules.test.yaml"
    cases.write_text((MONITORING / cases.name).read_text())
    result = subprocess.run(
        [programs["promtool"], "test", "rules", cases], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert set(re.findall(r'alertname="(\w+)"', cases.read_text())) == set(ALERTS)


def test_rebuild_raises_no_alert_and_new_odd_events_raise_theirs_and_fill_the_dashboard(
    deployment, programs, tmp_path
):
    topics, database = deployment.topics, deployment.database
    send_odd_events(topics, "Duplicate")
    deployment.run()
    deployment.wipe()
    worker = deployment.launch(drift_check_seconds=1)

    with Prometheus(programs["prometheus"], tmp_path, [worker.address]) as prometheus:

        def await_query(query):
            worker.wait_for(lambda: prometheus.query(query), query)

        def raised():
            return {name for name, rule in ALERTS.items() if prometheus.query(rule["expr"])}

        worker.wait_for_log("caught-up")
        await_query(f"timestamp(rewards_perf_consumed_total) > {time()}")
        assert prometheus.query("rewards_perf_consumed_total") == [8]
        assert raised() == set()

        send_odd_events(topics, "Fraud")
        database.execute("UPDATE rewards.agent_performance SET deals_won_count = 99")
        counted = set(WORKER_ALERTS) - {LAG, DOWN}
        worker.wait_for(
            lambda: counted <= {n for n, state in prometheus.alerts().items() if state == "firing"},
            "the alerts to fire",
        )

        with database.connect() as other, other.transaction():
            other.execute("LOCK rewards.agent_performance IN EXCLUSIVE MODE")
            topics.send(created(), timestamp=int(time() - 3600) * 1000)
            worker.wait_for(lambda: LAG in prometheus.alerts(), "the lag alert")

        for query in dashboard_queries():
            values = prometheus.query(query)
            assert values, query
            assert all(map(math.isfinite, values)), query

        # A query with a misspelt metric may still answer, through its `or` or `unless`.
        queries = [*dashboard_queries(), *(rule["expr"] for rule in WORKER_ALERTS.values())]
        names = set(re.findall(r"\b(?:rewards|process)_\w+", " ".join(queries)))
        assert {name for name in names if not prometheus.query(name)} == set()

        worker.stop()
        wait_for(lambda: DOWN in prometheus.alerts(), "the worker-down alert")
