"""Periods and agencies on the pages and in the API, and the files that they give."""

import csv
import re
from decimal import Decimal
from html import unescape
from uuid import uuid4

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis import checks
from schemathesis.specs.openapi import checks as openapi_checks

from tests.console.site import TOKENS
from tests.support.events import FEBRUARY, MARCH, created

APRIL = "2026-04-15T12:00:00+03:00"


def record(site, *timed):
    """Each event with its OccurredAt."""
    site.topics.send(*(site.topics.message(event, OccurredAt=at) for event, at in timed))
    site.deployment.wait_for_facts(*(event for event, _ in timed))


def lines_of(download):
    assert download.content.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(download.content.decode("utf-8-sig").splitlines()))


def link(page, text):
    """Where the first link that holds this text leads."""
    links = re.findall(r'<a [^>]*href="([^"]*)"[^>]*>(.*?)</a>', page.text, re.S)
    return unescape(next(url for url, inside in links if text in inside))


def legend(page):
    return re.findall(r"(?:Accrued|Paid) <b>(.*?)</b>", page.text)


@pytest.fixture(scope="module")
def deal(site):
    """Its agent has a RUB row with a USD deal set aside, and a USD row."""
    deal = created(100, agent=uuid4(), tenant=uuid4())
    lost, cut, foreign = (deal.but(accrual=uuid4(), amount=n) for n in (30, 20, 5000))
    record(
        site,
        *((each, MARCH) for each in (deal, lost, cut, lost.cancelled())),
        *((deal.paid(), APRIL), (cut.cancelled(5, reason="Пересчёт"), APRIL)),
        (foreign.but(currency="USD", completed_at=FEBRUARY), MARCH),
        (created(7, "USD", agent=deal.agent, tenant=uuid4()), MARCH),
    )
    site.record(cut.paid(3).but(message_id="import:1"))
    return deal


@pytest.fixture(scope="module")
def agency(site):
    """Twelve agents, who accrued 12, 11 and so on in January."""
    tenant = uuid4()
    deals = [created(n, agent=uuid4(), tenant=tenant) for n in range(12, 0, -1)]
    site.record(*deals)
    return deals


def test_the_chart_has_what_the_rows_have_and_shows_the_undated_apart(site, deal):
    rita = site.visitor("Rita")
    page = rita.get("/", params={"tenant": deal.tenant})
    assert legend(page) == ["115.00", "100.00"]
    assert "not in the chart: accrued 0.00, paid 3.00" in page.text
    assert legend(rita.get(f"/?tenant={deal.tenant}&period=2026-Q2")) == ["-5.00", "100.00"]
    assert legend(rita.until("/?currency=USD", "<polyline")) == ["7.00", "0.00"]


def test_a_currency_with_only_cancellations_promises_no_chart(site):
    tenant = uuid4()
    site.record(created(5, agent=uuid4(), tenant=tenant).cancelled(reason=None))
    assert "No commission to show" in site.visitor("Rita").get(f"/?tenant={tenant}").text


@pytest.mark.parametrize("period", ["", "2026-Q1"])
def test_the_leaderboard_goes_past_ten_and_keeps_what_was_chosen(site, agency, period):
    rita = site.visitor("Rita")
    first = rita.get("/", params={"tenant": agency[0].tenant, "period": period})
    second = rita.get(link(first, "Next"))
    ranks = re.findall(r'"rank">(\d+)</span><a href="/agents/([\w-]+)', first.text + second.text)
    assert ranks == [(str(n), str(each.agent)) for n, each in enumerate(agency, 1)]
    assert ">Next<" not in second.text
    lines = lines_of(rita.get(link(second, "Download statement")))
    assert sum(Decimal(line["change_accrued"]) for line in lines) == 78


def test_the_facts_behind_a_number_are_those_that_changed_it_on_screen_and_in_the_csv(site, deal):
    rita, url = site.visitor("Rita"), f"/agents/{deal.agent}"

    def behind(address):
        page = rita.get(address)
        lines = lines_of(rita.get(link(page, "Download CSV")))
        assert page.text.count('<td class="fact"') == len(lines)
        return sorted((line["kind"], Decimal(line["accrued"])) for line in lines)

    assert behind(f"{url}?counter=lost") == [("Cancelled", -30)]
    assert behind(link(rita.get(url), "in USD")) == [("Created", 7)]
    assert behind(f"{url}?period=2026-04") == [("Cancelled", -5), ("Paid", 0)]
    everything = lines_of(rita.get(f"{url}/facts.csv"))
    assert [line["paid"] for line in everything if line["undated"] == "True"] == ["3"]
    assert "Пересчёт" in {line["cancel_reason"] for line in everything}


def test_an_agents_page_and_statement_follow_the_period_and_the_agency(site, deal):
    rita = site.visitor("Rita")
    page = rita.get(f"/agents/{deal.agent}?period=2026-Q2&tenant={deal.tenant}")
    assert re.findall(r"<b>(.*?)</b>\s+<small>2026-Q2", page.text) == ["0", "0", "-5.00", "100.00"]
    row, aside = lines_of(rita.get(link(page, "Download statement")))
    assert [row[f"{part}_accrued"] for part in ("opening", "closing")] == ["120", "115"]
    assert (aside["set_aside"], aside["opening_accrued"]) == ("True", "5000")

    for url in (f"/agents/{uuid4()}/facts.csv", f"/statement.csv?agent={uuid4()}"):
        assert rita.get(url).status_code == 404
    refused = rita.get("/?period=spring")
    assert (refused.status_code, "2026-Q1" in refused.text) == (400, True)


def test_the_api_gives_a_period_many_agents_an_accrual_and_the_report(site, deal):
    one = site.api(f"/api/agents/{deal.agent}?period=2026-Q1").json()
    changes = {row["currency_id"]: row["change"]["accrued"] for row in one["report"]["rows"]}
    assert changes == {"RUB": "120", "USD": "7"}
    report = site.api(f"/api/report?period=2026-Q1&agent={deal.agent}").json()
    assert report["rows"] == one["report"]["rows"]

    nobody = str(uuid4())
    many = site.api(f"/api/agents?id={deal.agent}&id={nobody}").json()
    assert many == {"agents": [site.api(f"/api/agents/{deal.agent}").json()], "unknown": [nobody]}
    facts = site.api(f"/api/accruals/{deal.accrual}").json()["facts"]
    assert [(f["kind"], f["added"]["paid"]) for f in facts] == [("Created", "0"), ("Paid", "100")]


def test_an_agencys_pages_miss_and_repeat_nobody_while_events_arrive(site):
    tenant = uuid4()
    deals = [created(n, agent=uuid4(), tenant=tenant) for n in range(5, 0, -1)]
    site.record(*deals)
    url, listed = f"/api/tenants/{tenant}/agents?period=2026&limit=2", []
    page = site.api(url).json()
    site.record(deals[-1].but(accrual=uuid4(), amount=1000))
    while listed.extend(page["agents"]) or page["next"]:
        page = site.api(f"{url}&cursor={page['next']}").json()
    assert [each["agent_user_id"] for each in listed] == [str(each.agent) for each in deals]
    assert site.api(url).json()["agents"][0]["commission_accrued_total"] == "1001"


def test_a_body_that_is_too_large_is_refused_in_json(site):
    client = site.visitor(headers={"Authorization": f"Bearer {TOKENS['Rita']}"})
    answer = client.request("GET", "/api/status", content=b"x" * 20_000)
    assert (answer.status_code, set(answer.json())) == (413, {"detail"})


def test_the_api_answers_as_its_description_says(site, deal):
    schema = schemathesis.openapi.from_dict(site.api("/api/openapi.json").json())
    conforms = [
        checks.not_a_server_error,
        openapi_checks.status_code_conformance,
        openapi_checks.content_type_conformance,
        openapi_checks.response_schema_conformance,
    ]
    asking = {
        "base_url": site.url,
        "headers": {"Authorization": f"Bearer {TOKENS['Rita']}"},
        "checks": conforms,
    }
    ids = {"agents": deal.agent, "tenants": deal.tenant, "accruals": deal.accrual}
    query = {"period": "2026", "id": str(deal.agent), "changed_since": "2020-01-01"}
    for operation in (each.ok() for each in schema.get_all_operations()):
        # Made-up ids are nobody's, so each operation is also asked about something that exists.
        path = {"id": str(ids[operation.path.split("/")[2]])} if "{id}" in operation.path else {}
        real = operation.Case(path_parameters=path, query=query).call_and_validate(**asking)
        assert real.status_code == 200

        @settings(max_examples=15, deadline=None, suppress_health_check=list(HealthCheck))
        @given(st.one_of([operation.as_strategy(mode) for mode in schemathesis.GenerationMode]))
        def ask(case):
            case.call_and_validate(**asking)

        ask()
