"""docs/observability.md and the runbooks say what the code and the rules do."""

import re

import pytest
from prometheus_client.metrics import MetricWrapperBase

from dataflow.telemetry import metrics
from tests.telemetry.prometheus import ALERTS, ROOT

PAGE = ROOT / "docs/observability.md"
RUNBOOKS = {name: ROOT / rule["annotations"]["runbook_url"] for name, rule in ALERTS.items()}
WORKER = [".", "kafka", "operators", "runtime", "sinks", "sources", "store", "telemetry"]


def listed(heading):
    """The names in the first column of a section's tables."""
    section = PAGE.read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return set(re.findall(r"^\| `([^`]+)` \|", section, re.MULTILINE))


def resolves(target):
    name, _, anchor = target.name.partition("#")
    page = target.with_name(name)
    if not (anchor and page.is_file()):
        return page.is_file()
    headings = re.findall(r"^#+ (.+)", page.read_text().lower(), re.MULTILINE)
    return anchor in {re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings}


def test_the_page_lists_exactly_the_metrics():
    assert listed("Metrics") == {
        family.name + ("_total" if family.type == "counter" else "")
        for metric in vars(metrics).values()
        if isinstance(metric, MetricWrapperBase)
        for family in metric.describe()
    }


def test_the_page_lists_exactly_the_log_events():
    files = [file for part in WORKER for file in (ROOT / "dataflow" / part).glob("*.py")]
    code = "".join(file.read_text() for file in files)
    call = r'\b(?:log\.(?:debug|info|warning|error)|logs\.(?:each_fact|line))\(\s*"([\w-]+)"'
    assert listed("Logs") == set(re.findall(call, code))


def test_the_page_lists_exactly_the_alerts():
    assert listed("Alerts") == set(ALERTS)


@pytest.mark.parametrize("alert", ALERTS)
def test_alert_links_to_a_runbook_that_exists(alert):
    assert resolves(RUNBOOKS[alert])


def test_links_in_the_page_and_the_runbooks_resolve():
    broken = [
        (page.name, link)
        for page in [PAGE, *ROOT.glob("docs/runbooks/*.md")]
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text())
        if not resolves(page.parent / (page.name + link if link[0] == "#" else link))
    ]
    assert broken == []
