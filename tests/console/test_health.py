"""What the console says of the worker. With `--kafka apache` this runs on Apache Kafka."""

import re
import signal
from uuid import uuid4

import pytest

from dataflow.settings import DatabaseSettings
from dataflow.store import runs
from dataflow.store.connection import session
from tests.correction.office import CURRENCIES


@pytest.fixture
def rita(site):
    return site.visitor("Rita")


def mode(page):
    return re.search(r'class="mode ([^"]*)">([^<]+)<', page.text).groups()


def bar(page):
    found = re.search(r'<progress value="(\d+)" max="(\d+)"', page.text)
    return found and int(found[1]) / int(found[2])


def behind_by(messages):
    return f"<h2>Behind by</h2>\n    <b>{messages}</b>"


def test_a_stopped_worker_is_named_on_every_page_until_it_is_back(site, rita, deal):
    site.record(deal)
    pages = ["/cases", "/history", f"/agents/{deal.agent}", f"/accruals/{deal.accrual}"]
    assert mode(rita.until("/", behind_by(0))) == ("live", "Live")
    assert not any("The worker is" in rita.get(each).text for each in pages)

    site.worker.stop()
    site.topics.send(deal.paid(), deal.status("Confirmed"))
    assert mode(rita.until("/", behind_by(2))) == ("stopped", "Stopped")
    assert all("The worker is stopped" in rita.get(each).text for each in pages)

    site.worker = site.deployment.start(currencies=CURRENCIES)
    assert mode(rita.until("/", behind_by(0))) == ("live", "Live")


def test_a_dead_worker_is_called_unresponsive_once_its_lease_has_expired(site, rita):
    site.worker.kill()
    site.database.execute("UPDATE rewards.agent_performance_lease SET expires_at = now()")

    assert mode(rita.get("/")) == ("stopped", "Unresponsive")
    assert "The worker is unresponsive" in rita.get("/cases").text
    assert site.api("/api/status").json()["mode"] == "unresponsive"

    site.worker = site.deployment.start(currencies=CURRENCIES)


def test_a_healthy_rebuild_starts_from_an_empty_bar_and_is_never_called_stopped(site, rita, deal):
    site.record(*(deal.but(accrual=uuid4()) for _ in range(20)))
    with session(DatabaseSettings(database_url=site.database.url)) as connection:
        with connection.transaction():  # so that it isn't frozen in a transaction of its own
            runs.lock_ledger(connection)
            site.worker.signal(signal.SIGSTOP)
        runs.ask_to_start_over(connection)
    asked = rita.get("/")
    site.worker.signal(signal.SIGCONT)
    assert (mode(asked), bar(asked)) == (("", "Rebuilding"), 0)

    seen = []

    def is_over():
        seen.append(rita.get("/"))
        return mode(seen[-1])[1] == "Live"

    site.worker.wait_for(is_over, "the rebuild to end")
    assert {mode(page)[1] for page in seen} == {"Rebuilding", "Live"}
    assert 1 not in [bar(page) for page in seen if "Reading the topics" in page.text]
    assert "<progress" not in seen[-1].text


def test_a_rebuild_with_no_worker_shows_no_progress(site, rita):
    site.worker.stop()
    site.command_here("rebuild")

    page = rita.get("/")
    assert mode(page) == ("stopped", "Stopped")
    assert "It begins when a worker starts" in page.text
    assert "<progress" not in page.text
