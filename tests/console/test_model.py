"""The model's offers and suspect amounts, in the console."""

import re
from uuid import uuid4

from tests.correction.samples import new_deal


def test_one_decision_is_offered_as_a_rule_that_clears_the_rest(site):
    ann, events = site.visitor("Ann Lee"), [new_deal(7).paid() for _ in range(3)]
    first, *_ = site.filed(*(site.spoil(each, ToStatus=6) for each in events))
    ann.submit(ann.submit(ann.get(first), action="edit", ToStatus="Paid"))
    assert site.launch_corrector(stop_at_end="true").wait() == 0

    page = ann.get("/cases/model")
    assert "acts alone after 29 more right" in page.text
    [rule] = re.findall(r"learned-\w+", page.text)
    preview = ann.submit(page, action="approve", name=rule)
    assert "Nothing has changed yet" in preview.text
    assert "+14.00" in preview.text
    ann.submit(preview)
    site.deployment.wait_for_facts(*events)
    assert "in force, approved by Ann Lee" in ann.get("/cases/model").text
    assert "ToStatus.number=6: set to Paid" in ann.get("/cases/rules").text


def test_a_suspect_amount_says_why_and_is_voided_or_confirmed(site):
    ann, deal = site.visitor("Ann Lee"), new_deal()
    amounts = [*range(900, 1100), 100_000, 100_000]
    site.record(*(deal.but(accrual=uuid4(), amount=each) for each in amounts[:-2]))
    site.record(*(deal.but(accrual=uuid4(), amount=each) for each in amounts[-2:]))
    assert site.launch_corrector(stop_at_end="true").wait() == 0
    assert "about 100 times the usual since" in ann.get("/cases").text

    suspects = "SELECT case_id FROM rewards.agent_performance_suspects WHERE tenant_id = %s"
    wrong, right = (f"/cases/{e.case_id}" for e in site.database.query(suspects, deal.tenant))
    preview = ann.submit(ann.get(wrong), action="drop")
    assert "-100,000.00" in preview.text
    ann.submit(preview)
    page = ann.get(right)
    assert "Confirm the amount" in page.text
    ann.submit(page, action="accept")
    assert "What became of it" in ann.get(right).text
    assert site.deployment.row(deal).accrued == sum(amounts[:-1])
