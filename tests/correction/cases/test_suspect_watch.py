"""Suspect amounts, with the real worker and corrector."""

from uuid import uuid4

from tests.correction.samples import new_deal
from tests.support import reference

OPEN = """SELECT * FROM rewards.agent_performance_cases
          WHERE reason = 'Suspect' AND state = 'open' ORDER BY id"""


def test_amounts_times_100_count_and_become_one_group_to_void_or_confirm(office):
    deal, counted = new_deal(), []

    def send(*amounts):
        events = [deal.but(accrual=uuid4(), amount=amount) for amount in amounts]
        office.record(*events)
        counted.extend(events)
        return events

    def waiting(number):
        found = lambda: len(cases := office.database.query(OPEN)) == number and [cases]  # noqa: E731
        return office.corrector.wait_for(found, f"{number} suspects")[0]

    def is_fold_without(*cases):
        gone = {str(case.accrual_id) for case in cases}
        rest = [each for each in counted if str(each.accrual) not in gone]
        return office.deployment.row(deal) == reference.fold(rest)[deal.row]

    send(*range(700, 1300, 12))
    office.launch_corrector().wait_for_log("too-little-history", currency="RUB")
    assert "it has 50" in office.command_here("cases", "model")
    send(*range(700, 1300, 6))
    send(91_237, 98_237, 104_237, 111_237, 101_237)
    first, second, *others = waiting(5)
    assert {case.cause for case in (second, *others)} == {first.cause}
    assert "about 100 times the usual" in first.doubts[0]
    assert is_fold_without()
    assert "about 100 times the usual since" in " ".join(
        office.command_here("cases", "list").split()
    )
    gauge = "rewards_correction_suspect_cases"
    office.corrector.wait_for(lambda: office.corrector.metric(gauge) == 5, "the metric")
    assert "101237" not in office.corrector.get("/metrics")[1] + office.corrector.output()

    assert len(office.command_here("cases", "drop", first.id, "--dry-run", "--json")["rows"]) == 1
    office.command_here("cases", "drop", first.id, "--yes")
    assert is_fold_without(first)
    office.command_here("cases", "undo", first.id, "--yes")
    assert is_fold_without()
    office.command_here("void", "--accrual", second.accrual_id, "--reason", "wrong", "--yes")
    waiting(4)

    office.command_here("cases", "accept", "--group", first.cause, "--yes")
    office.corrector.kill()
    [_, far] = send(120_000, 10**9)
    assert office.launch_corrector(stop_at_end="true").wait() == 0
    assert [str(case.accrual_id) for case in office.database.query(OPEN)] == [str(far.accrual)]
    assert is_fold_without(second)
