from tests.correction.samples import money, new_deal
from tests.support import reference


def test_payments_with_no_amount_are_mended_only_while_a_reviewer_has_approved_it(office, deal):
    def rule(*arguments, code=0):
        return office.command("cases", "rule", *arguments, code=code)

    office.launch_corrector(correction_model="off").wait_for_log("live")
    later = new_deal()
    office.record(deal, later)
    origin = office.spoil(deal.paid(), **money(None))
    assert "cases rule" in office.case(origin).doubts[0]
    assert not rule("--json")["rules"][0]["in_force"]

    rule("whole-payments", "--by", "finance", "--note", "We never pay in parts")
    [decision] = office.decisions(office.case(origin, "applied"))
    assert "whole-payments, approved by finance" in decision.evidence
    assert office.deployment.row(deal) == reference.fold([deal, deal.paid()])[deal.row]
    assert "in force already" in rule("whole-payments", code=1)

    # This case waits for its creation under the rule, and for a person once that is withdrawn.
    waiting = office.spoil(new_deal().paid(), **money(None))
    office.case(waiting, holds=lambda case: "creation" in case.doubts[0])
    [record] = rule("whole-payments", "--remove", "--by", "audit", "--json")["approvals"]
    assert (record["approved_by"], record["withdrawn_by"]) == ("finance", "audit")
    assert record["note"] == "We never pay in parts"
    office.case(waiting, holds=lambda case: "cases rule" in case.doubts[0])
    assert office.case(office.spoil(later.paid(), **money(None))).suggestions
    assert "isn't in force" in rule("whole-payments", "--remove", code=1)
    assert "We never pay in parts" in rule()
