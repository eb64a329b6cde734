"""Behind a proxy, and through outages."""

import socket
from uuid import uuid4

import pytest

from dataflow.demo.ports import HOST
from dataflow.demo.postgres import Postgres
from tests.console.site import Visitor, launch
from tests.support.events import ABSENT, created

PROXY = {
    "console_proxy_name_header": "X-User",
    "console_proxy_role_header": "X-Role",
    "console_proxy_networks": HOST,
}
ANN = {"X-User": "Ann", "X-Role": "reviewer"}


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres"), fsync=False) as server:
        yield server


def test_a_proxy_replaces_the_sign_in(site):
    console, url = launch(site.deployment, **PROXY)
    with Visitor(url) as visitor:
        assert [visitor.get(path).status_code for path in ("/", "/api/status")] == [401, 401]
        assert "<b>Ann</b> reviewer" in visitor.get("/", headers=ANN).text
        assert visitor.get("/api/status", headers=ANN).status_code == 200
    assert "Token" not in console.output()
    console.stop()


def test_without_kafka_pages_answer_and_a_decision_is_kept_for_later(site):
    deal = created(70, agent=uuid4())
    [case] = site.filed(site.spoil(deal, TenantId=ABSENT))
    with socket.create_server((HOST, 0)) as silent:
        brokers = f"{HOST}:{silent.getsockname()[1]}"
        console, url = launch(site.deployment, kafka_brokers=brokers, **PROXY)
        with Visitor(url, headers=ANN) as ann:
            assert ann.get("/api/status").json()["lag"] is None
            ann.until("/", "The lag is unknown")
            ann.submit(ann.submit(ann.get(case), action="edit", TenantId=str(deal.tenant)))
            ann.until(case, "The ledger has the fact")  # the site's own console has sent it
        console.stop()
    assert site.deployment.row(deal).accrued == 70


def test_it_outlives_an_outage_of_postgres_and_shows_a_rebuilds_progress(site, postgres):
    site.worker.kill()
    rita = site.visitor("Rita")
    postgres.stop()
    assert site.api("/api/status").status_code == 503
    assert "The database isn&#39;t answering" in rita.get("/cases").text
    assert rita.get("/healthz").status_code == 200
    postgres.start()
    rita.until("/", "Stopped")
    with site.database.connect() as connection:
        connection.execute("UPDATE rewards.agent_performance_runs SET start_over = true")
    rita.until("/", "Rebuilding: ")
