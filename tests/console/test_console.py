import csv
import re
from datetime import datetime
from decimal import Decimal
from types import SimpleNamespace
from uuid import uuid4

import pytest

from tests.console.site import TOKENS
from tests.correction.samples import money
from tests.support.events import ABSENT, MARCH, created
from tests.support.topics import Message

PAGES = ["/", "/cases", "/cases/group?cause=x", "/cases/1", "/history", "/reviews/x"]
PAGES += [f"/agents/{uuid4()}", f"/agents/{uuid4()}/facts.csv"]


@pytest.fixture(scope="module")
def spoiled(site):
    """Cases for all the tests, since the console takes a moment to file each batch."""
    one, two, untouched, *group = (created("70", agent=uuid4()) for _ in range(6))
    site.record(disputed := created("10", agent=uuid4()))
    origins = [
        site.spoil(one, TenantId=ABSENT),
        site.spoil(two, TenantId=ABSENT),
        site.spoil(untouched, TenantId=ABSENT),
        site.spoil(disputed.but(amount=25)),
        *(site.spoil(each.but(currency="RUR")) for each in group),
    ]
    events = {"one": one, "two": two, "untouched": untouched, "conflict": disputed}
    pages = site.filed(*origins)
    named = {
        name: (event, page) for (name, event), page in zip(events.items(), pages, strict=False)
    }
    return SimpleNamespace(**named, group=list(zip(group, pages[4:], strict=True)))


def test_without_a_credential_only_the_health_check_answers(site):
    stranger = site.visitor(headers={"X-Forwarded-User": "Eve", "X-Forwarded-Groups": "reviewer"})
    assert site.url.startswith("http://127.0.0.1:")
    assert stranger.get("/healthz").text == "ok\n"
    assert {stranger.get(page).url.path for page in PAGES} == {"/sign-in"}
    for path in ("/api/status", f"/api/agents/{uuid4()}", "/api/agents/x", "/api/openapi.json"):
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            answer = stranger.get(path, headers=headers)
            assert (answer.status_code, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert stranger.submit(stranger.get("/sign-in"), token="wrong").status_code == 401


def test_signing_in_leads_only_to_our_own_pages_and_signing_out_ends_the_cookie(site):
    for wanted, reached in (("/history", "/history"), ("//elsewhere", "/"), ("/\\elsewhere", "/")):
        ann = site.visitor()
        form = ann.form(ann.get("/sign-in")) | {"token": TOKENS["Ann Lee"], "next": wanted}
        answer = ann.post("/sign-in", data=form, follow_redirects=False)
        assert answer.headers["Location"] == reached
    form = ann.form(ann.get("/"))
    copy = site.visitor(cookies=ann.cookies)
    assert copy.get("/").url.path == "/"
    ann.post("/sign-out", data=form)
    assert copy.get("/").url.path == "/sign-in"


def test_the_api_gives_exact_amounts_and_describes_itself(site, deal):
    large = deal.but(accrual=uuid4(), tenant=uuid4(), amount="12345678901234567.89")
    site.record(deal, deal.paid("0.00000001"), large)
    agent = site.api(f"/api/agents/{deal.agent}").json()
    totals = {row["tenant_id"]: row["commission_accrued_total"] for row in agent["rows"]}
    assert totals == {str(deal.tenant): "1500.50", str(large.tenant): "12345678901234567.89"}
    [lifetime] = agent["lifetime"]
    assert lifetime["commission_accrued_total"] == "12345678901236068.39"
    assert lifetime["commission_paid_total"] == "0.00000001"
    assert site.api(f"/api/agents/{uuid4()}").status_code == 404
    assert site.api("/api/agents/nobody").status_code == 400
    site.console.wait_for(lambda: site.api("/api/status").json()["lag"] is not None, "the lag")
    assert site.api("/api/status").json()["mode"] == "live"
    described = site.api("/api/openapi.json")
    assert set(described.json()["paths"]) > {"/api/agents/{id}", "/api/status"}
    schemas = described.json()["components"]["schemas"]
    assert set(re.findall(r'#/components/schemas/(\w+)"', described.text)) == set(schemas)
    assert set(schemas["Lifetime"]["properties"]) == set(lifetime)


def test_an_edit_is_checked_and_shown_before_it_is_sent(site, spoiled):
    (deal, url), ann = spoiled.one, site.visitor("Ann Lee")
    page = ann.get(url)
    assert "must be a whole id" in ann.submit(page, action="edit", TenantId="nowhere").text
    assert "it needs a value" in ann.submit(page, action="edit").text
    preview = ann.submit(page, action="edit", TenantId=str(deal.tenant))
    assert "+70.00" in preview.text
    assert site.deployment.row(deal) is None
    assert site.visitor("Bob").get(preview.url).status_code == 404

    assert "The ledger has the fact" in ann.submit(preview).text
    assert site.deployment.row(deal).accrued == 70
    assert 'class="tag repair"' in ann.get(f"/agents/{deal.agent}").text
    assert "<td>Ann Lee" in ann.get("/history").text


def test_the_second_of_two_people_is_told_who_came_first(site, spoiled):
    (deal, url), ann, bob = spoiled.two, site.visitor("Ann Lee"), site.visitor("Bob")
    seen = bob.get(url)
    checked = bob.submit(seen, action="edit", TenantId=str(deal.tenant))
    ann.submit(ann.submit(ann.get(url), action="drop"))
    assert "already dropped, by Ann Lee" in bob.submit(checked).text
    assert "already dropped, by Ann Lee" in bob.submit(seen, action="accept").text
    assert site.deployment.row(deal) is None


def test_a_group_is_decided_as_it_was_previewed(site, spoiled):
    ann, bob = site.visitor("Ann Lee"), site.visitor("Bob")
    (dropped, url), *rest = spoiled.group
    page = ann.get("/cases/group", params={"cause": "CommissionAmount.CurrencyId.not-allowed=RUR"})
    preview = ann.submit(page, action="edit", **{"CommissionAmount.CurrencyId": "RUB"})
    assert "Confirm for 3 cases" in preview.text
    bob.submit(bob.submit(bob.get(url), action="drop"))
    assert "already dropped, by Bob" in ann.submit(preview).text
    assert [site.deployment.row(deal).accrued for deal, _ in rest] == [70, 70]
    assert site.deployment.row(dropped) is None


def test_a_reader_a_forged_form_and_a_large_body_decide_nothing(site, spoiled):
    (_, url), ann, rita = spoiled.untouched, site.visitor("Ann Lee"), site.visitor("Rita")
    page = rita.get(url)
    assert 'name="action"' not in page.text
    for target in (url, "/cases/group?cause=TenantId.missing"):
        form = rita.form(page) | {"action": "drop", "version": 0}
        assert "Only a reviewer" in rita.post(target, data=form).text
        assert ann.post(target, data=form).status_code == 403  # another session's token
        assert ann.post(target, data={"action": "drop", "version": 0}).status_code == 403
    assert ann.submit(ann.get(url), action="drop", note="x" * 20_000).status_code == 413
    unsized = {"Content-Type": "application/x-www-form-urlencoded"}
    assert ann.post(url, content=iter([b"x" * 20_000]), headers=unsized).status_code == 413
    assert 'class="tag open"' in ann.get(url).text


def test_bad_input_is_refused_with_its_cause(site):
    ann = site.visitor("Ann Lee")
    bad = ["/cases/0", f"/cases/{2**63}", "/cases/group?cause=%00", "/agents/x", "/?by=x"]
    assert {ann.get(url).status_code for url in bad} == {400}
    assert "There is no case 999999" in ann.get("/cases/999999").text
    assert "No such agent" in ann.get(f"/agents/{uuid4()}").text


def test_text_from_events_stays_text(site, deal):
    other = deal.but(accrual=uuid4())
    site.record(deal, other, deal.cancelled(reason="<b>x</b>"), other.cancelled(1, reason="=1+1"))
    rita = site.visitor("Rita")
    page = rita.get(f"/agents/{deal.agent}")
    assert "&lt;b&gt;x&lt;/b&gt;" in page.text
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    lines = list(csv.DictReader(rita.get(f"/agents/{deal.agent}/facts.csv").text.splitlines()))
    assert {line["cancel_reason"] for line in lines} == {"", "<b>x</b>", "'=1+1"}
    assert sum(Decimal(line["accrued"]) for line in lines) == site.deployment.row(deal).accrued


def test_fact_in_another_currency_is_set_aside_on_the_page_and_in_the_api(site, deal):
    site.record(deal, deal.but(accrual=uuid4(), amount=7, currency="USD", completed_at=MARCH))

    [aside] = site.api(f"/api/agents/{deal.agent}").json()["set_aside"]
    page = site.visitor("Rita").get(f"/agents/{deal.agent}").text

    assert (aside["currency_id"], aside["commission_accrued_total"]) == ("USD", "7")
    assert 'data-label="accrued">7.00<' in page.partition("<h2>Set aside</h2>")[2]
    assert ">set aside: other currency<" in page


def test_the_facts_behind_a_number_come_a_page_at_a_time(site, deal):
    deals = [deal.but(accrual=uuid4(), amount=7) for _ in range(51)]
    site.record(*deals, deals[0].paid(3), deals[1].cancelled(2))
    rita, url = site.visitor("Rita"), f"/agents/{deal.agent}"
    pages = [rita.get(f"{url}?counter=accrued&skip={skip}").text for skip in (0, 50)]
    assert [">Older<" in page for page in pages] == [True, False]
    steps = re.findall(r'step">([+-]\d+\.00)<', "".join(pages))
    assert sorted(steps) == ["+7.00"] * 51 + ["-2.00"]
    assert re.findall(r'step">([^<]+)<', rita.get(f"{url}?counter=paid").text) == ["+3.00"]


def test_a_conflict_can_replace_the_ledgers_fact(site, spoiled):
    (deal, url), ann = spoiled.conflict, site.visitor("Ann Lee")
    page = ann.get(url)
    assert "+15.00" in page.text
    preview = ann.submit(page, action="accept")
    assert site.deployment.row(deal).accrued == 10
    ann.submit(preview)
    assert site.deployment.row(deal).accrued == 25


def test_an_unknown_status_has_a_case_that_keeps_its_time_when_it_is_mended(site, deal):
    [url] = site.filed(site.unknown(deal.paid(), "<Payed>", OccurredAt=MARCH))
    ann = site.visitor("Ann Lee")
    assert (
        "/cases/rules?field=ToStatus"
        in ann.get("/cases/group", params={"cause": "ToStatus.unknown=<Payed>"}).text
    )
    page = ann.get(url)
    assert "&lt;Payed&gt;" in page.text
    assert (
        "The ledger has the fact"
        in ann.submit(ann.submit(page, action="edit", ToStatus="Paid")).text
    )
    [fact] = site.database.facts(deal.accrual)
    assert (fact.kind, fact.occurred_at) == ("Paid", datetime.fromisoformat(MARCH))


def test_no_content_stops_the_pages_of_its_case(site, deal):
    values = [deal.value(**money("X")).replace(b'"X"', b"1e1000000"), b"\0\xff", b"[" * 100_000]
    values.append(deal.value(TenantId="X", DealCompletedAt="9999-12-31T23:59:59Z"))
    values.append(deal.paid().value(ToStatus="X").replace(b'"X"', rb'"\ud800"'))
    rita = site.visitor("Rita")
    origins = site.topics.send(*(Message(site.topics.created, each) for each in values))
    for url in "/cases", *site.filed(*origins):
        assert (rita.get(url).status_code, rita.get(f"{url}/next").is_server_error) == (200, False)
