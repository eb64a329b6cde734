"""Deciding and undoing in the console: only what was seen, once, and on any replica."""

import re
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

from dataflow.correction.intake.drafts import AMOUNT, CURRENCY
from tests.console.site import Visitor, launch
from tests.correction.samples import money
from tests.support.events import ABSENT, created


def group_of(site, currency, events):
    site.filed(*site.topics.send(*(each.but(currency=currency) for each in events)))
    return f"/cases/group?cause={CURRENCY}.not-allowed={currency}"


def suggested(site, *origins):
    pages = site.filed(*origins)
    assert site.launch_corrector(stop_at_end="true", correction_model="off").wait() == 0
    return pages


def test_group_decision_leaves_out_later_cases_sums_all_its_own_and_is_undone_whole(site):
    ann, agent, other = site.visitor("Ann Lee"), uuid4(), created(45_000, agent=uuid4())
    listed = [*(created(100, agent=agent) for _ in range(29)), other]
    page = ann.get(url := group_of(site, "AAA", listed))
    assert "45,000.00" in page.text
    group_of(site, "AAA", [created(7, agent=agent)])

    preview = ann.submit(page, action="edit", **{CURRENCY: "RUB"})
    for text in "Confirm for 30 cases", "+2,900.00", "+45,000.00", "+47,900.00":
        assert text in preview.text
    result = ann.submit(preview)
    assert site.deployment.row(listed[0]).accrued == 2_900
    assert "1 open case" in ann.get(url).text

    undoing = ann.post(f"{result.url}/undo", data=ann.form(result))
    assert "-47,900.00" in undoing.text
    ann.submit(undoing)
    assert [site.deployment.row(each).accrued for each in (listed[0], other)] == [0, 0]
    assert "31 open cases" in ann.get(url).text


def test_all_of_a_long_group_are_those_that_were_open_when_it_was_seen(site):
    ann = site.visitor("Ann Lee")
    page = ann.get(url := group_of(site, "BBB", [created(1) for _ in range(52)]))
    group_of(site, "BBB", [created(1)])
    assert "Confirm for 50 cases" in ann.submit(page, action="drop").text
    ann.submit(ann.submit(page, action="drop", scope="all"))
    assert "1 open case" in ann.get(url).text

    dropped = ann.get("/cases/search", params={"q": "=bbb", "state": "dropped"})
    case = ann.get(re.findall(r'"(/cases/\d+)"', dropped.text)[0])
    ann.submit(ann.submit(case, action="undo-all"))
    assert "53 open cases" in ann.get(url).text


def test_wrong_edit_keeps_the_form_and_a_contradiction_is_pointed_out(site, deal):
    site.record(deal)
    [url], ann = site.filed(site.spoil(deal.paid(), **money("much"))), site.visitor("Ann Lee")
    wrong = ann.submit(ann.get(url), action="edit", note="by phone", **{AMOUNT: "7,000"})
    assert wrong.url.path == url
    for text in 'value="7,000"', 'value="by phone"', "Write an amount":
        assert text in wrong.text

    preview = ann.submit(wrong, action="edit", **{AMOUNT: "50,000.00"})
    assert "Created fact has another amount" in preview.text
    ann.submit(preview)
    assert site.deployment.row(deal).paid == 50_000


def test_tie_has_no_favourite_and_a_double_click_accepts_once_with_its_note(site, deal):
    [url], ann = suggested(site, site.spoil(deal, **money("7,000"))), site.visitor("Ann Lee")
    page = ann.get(url)
    assert page.text.count('value="accept"') == 2
    assert not re.search(r'card best|data-key="[a12]"', page.text)
    assert "equally likely" in site.command_here("cases", "accept", url.split("/")[-1], code=1)

    form = ann.form(page) | {"action": "accept", "note": "asked the agency"}
    with ThreadPoolExecutor(2) as clicks:
        first, second = clicks.map(lambda _: ann.post(f"{url}?suggestion=2", data=form), "12")
    assert first.url.path.startswith("/reviews/"), re.findall('role="alert">(.*)', first.text)
    assert first.url == second.url
    assert "wasn't taken" not in ann.until(second.url, "The ledger has the fact").text
    history = ann.get("/history", params={"q": "asked the AGENCY", "stage": "person"}).text
    assert history.count("<td>Ann Lee") == 1
    assert str(deal.agent) in history
    assert str(deal.accrual) in history


def test_cancellation_that_is_cut_short_before_its_status_can_be_given_a_reason(site, deal):
    site.record(deal)
    message = site.topics.message(deal.cancelled())
    cut = message._replace(value=message.value[: message.value.index(b'"ToStatus"') + 5])
    [url], ann = site.filed(*site.topics.send(cut)), site.visitor("Ann Lee")
    page = ann.get(url)
    assert 'name="CancelReason"' in page.text
    assert '<option value="Cancelled">' in page.text
    ann.submit(ann.submit(page, action="edit", ToStatus="Cancelled", CancelReason="DealCancelled"))
    assert site.deployment.row(deal).lost == 1


def test_review_is_confirmed_on_another_replica_and_its_result_follows_the_repair(site, deal):
    [url], ann = site.filed(site.spoil(deal, TenantId=ABSENT)), site.visitor("Ann Lee")
    preview = ann.submit(ann.get(url), action="edit", TenantId=str(deal.tenant))
    site.worker.kill()
    replica, address = launch(site.deployment, console_tokens=site.deployment.directory / "tokens")
    with Visitor(address, cookies=ann.cookies) as there:
        there.post(preview.url.path, data=there.form(preview))
    replica.kill()
    ann.until(preview.url, "the ledger has yet to show it")
    site.worker = site.deployment.start(currencies="RUB,USD")
    ann.until(preview.url, "The ledger has the fact")


def test_mapping_and_standing_rule_are_made_and_withdrawn(site, deal):
    site.record(deal)
    site.filed(site.unknown(deal.paid(5), "Settled"))
    ann, rita = site.visitor("Ann Lee"), site.visitor("Rita")
    token = ann.form(ann.get("/cases/rules"))
    mapping = token | {"field": "ToStatus", "old": "Settled", "new": "Paid"}
    assert rita.post("/cases/rules/mappings", data=mapping).status_code == 403
    assert 'value="Settled"' in ann.post("/cases/rules/mappings", data=mapping | {"new": "x"}).text
    preview = ann.post("/cases/rules/mappings", data=mapping)
    assert ("+5.00" in preview.text, site.deployment.row(deal).paid) == (True, 0)
    ann.submit(preview)
    assert site.deployment.row(deal).paid == 5
    ann.submit(ann.post("/cases/rules/mappings?remove=true", data=mapping))
    assert "Nothing is mapped" in rita.get("/cases/rules").text

    for action, in_force in ("approve", True), ("withdraw", False):
        ann.post("/cases/rules/standing", data=token | {"name": "whole-payments", "action": action})
        assert site.command_here("cases", "rule", "--json")["rules"][0]["in_force"] is in_force
