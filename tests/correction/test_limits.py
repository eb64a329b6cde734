"""Events that are out of range. The corrector isn't told of the worker's limit on amounts."""

from tests.correction.samples import new_deal
from tests.support import reference
from tests.support.events import ABSENT

LIMIT = {"max_amount": "rub=50000000, USD=500000"}


def test_only_a_person_lets_an_event_through_that_is_out_of_range(office, tmp_path):
    deployment = office.deployment
    huge, old, refused = (new_deal(150 * 10**9) for _ in range(3))
    late = new_deal().but(completed_at="2099-01-01T00:00:00Z")
    early = new_deal().but(completed_at="1999-01-01T00:00:00Z")
    office.record(old)  # before there was a limit
    office.worker.kill()
    office.worker = deployment.start(**LIMIT)
    office.launch_corrector()

    # Each waits, also where the rules could mend another fault of it.
    waiting = [
        (office.spoil(huge, CorrelationId="c-1"), "over REWARDS_MAX_AMOUNT"),
        (office.spoil(late), "more than a year after"),
        (office.spoil(old.paid(), TenantId=ABSENT), "over REWARDS_MAX_AMOUNT"),
    ]
    unmendable = office.spoil(early, TenantId=ABSENT)
    office.case(office.spoil(old, CorrelationId="c-2"), "redundant")
    cases = [office.case(origin, holds=lambda c: c.suggestions) for origin, _ in waiting]
    office.worker.wait_for_log("dead-lettered", CorrelationId="c-1")
    assert len(office.database.facts()) == 1
    assert [office.decisions(case) for case in cases[:2]] == [[], []]
    assert cases[0].suggestions[0]["evidence"].startswith("as it is")

    for case, (origin, why) in zip(cases, waiting, strict=True):
        assert why in case.suggestions[0]["evidence"]
        office.command_here("cases", "accept", case.id, "--yes")
        office.case(origin, "applied")
    fix = "cases", "fix", office.case(unmendable).id, "--set", f"TenantId={early.tenant}", "--yes"
    assert "DealCompletedAt.too-early" in office.command_here(*fix, code=1)
    office.command_here(*fix, "--set", "LimitsWaived=true")
    office.case(unmendable, "applied")

    office.worker.stop()
    deployment.wipe()
    office.worker = deployment.start(**LIMIT)
    assert office.database.rows() == reference.fold([huge, late, early, old, old.paid()])
    assert office.causes("cases") == {}

    # A file can't waive the limits, and what the ledger has is no bad line.
    file = tmp_path / "events.jsonl"
    file.write_bytes(huge.value() + b"\n" + refused.value(LimitsWaived=True))
    plan = office.command("import", file, "--dry-run", "--skip-bad", "--json", **LIMIT)
    assert (plan["known"], plan["new"], [bad["line"] for bad in plan["bad_lines"]]) == (1, 0, [2])

    office.spoil(new_deal(), CorrelationId="c-3")
    office.worker.wait_for_log("consumed", CorrelationId="c-3")
