"""The manual's tables name exactly what the product has."""

import re

from prometheus_client.metrics import MetricWrapperBase

from dataflow.console.settings import ConsoleSettings
from dataflow.telemetry import metrics
from tests.telemetry.prometheus import ALERTS, ROOT

DOCS = ROOT / "docs"
NOT_THE_WORKER = {"admin", "cli", "console", "correction", "demo"}


def listed(page, heading):
    """The first column of a section's tables, where that is a name."""
    section = (DOCS / page).read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return set(re.findall(r"^\| `([^`]+)` \|", section, re.MULTILINE))


def test_the_manual_lists_exactly_the_settings():
    documented = listed("settings.md", "Variables") | listed("console.md", "Access")
    assert documented == {f"REWARDS_{name.upper()}" for name in ConsoleSettings.model_fields}


def test_the_manual_lists_exactly_the_tables(deployment):
    made = deployment.command("init")
    assert made.returncode == 0, made.stderr
    tables = deployment.database.query(
        "SELECT table_name FROM information_schema.tables WHERE table_schema = 'rewards'"
    )
    documented = re.findall(r"`(agent_performance\w*)`", (DOCS / "counters.md").read_text())
    assert set(documented) == {table.table_name for table in tables}


def test_the_manual_lists_exactly_the_metrics():
    assert listed("observability.md", "Metrics") == {
        family.name + ("_total" if family.type == "counter" else "")
        for metric in vars(metrics).values()
        if isinstance(metric, MetricWrapperBase)
        for family in metric.describe()
    }


def test_the_manual_lists_exactly_the_log_events():
    source = ROOT / "dataflow"
    code = "".join(
        file.read_text()
        for file in source.rglob("*.py")
        if file.relative_to(source).parts[0] not in NOT_THE_WORKER
    )
    call = r'\b(?:log\.(?:debug|info|warning|error)|logs\.(?:each_fact|line))\(\s*"([\w-]+)"'
    documented = listed("observability.md", "Logs")
    # Some events reach their call through a variable.
    assert documented >= set(re.findall(call, code))
    assert {event for event in documented if f'"{event}"' not in code} == set()


def test_the_manual_lists_exactly_the_alerts():
    assert listed("observability.md", "Alerts") == set(ALERTS)
