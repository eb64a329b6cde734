"""Behind a proxy, and without Kafka."""

import socket
from uuid import uuid4

from dataflow.demo.ports import HOST
from tests.console.site import Visitor, launch
from tests.support.events import ABSENT, created

PROXY = {
    "console_proxy_name_header": "X-User",
    "console_proxy_role_header": "X-Role",
    "console_proxy_networks": HOST,
}
ANN = {"X-User": "Ann", "X-Role": "reviewer"}


def test_a_proxy_replaces_the_sign_in(site):
    console, url = launch(site.deployment, **PROXY)
    with Visitor(url) as visitor:
        assert [visitor.get(path).status_code for path in ("/", "/api/status")] == [401, 401]
        roleless = visitor.get("/", headers=ANN | {"X-Role": "staff"})
        assert (roleless.status_code, "as Ann, but have no role" in roleless.text) == (403, True)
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
