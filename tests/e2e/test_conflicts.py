"""A duplicate that disagrees with the counted fact is kept for a person, and never wins."""

from uuid import uuid4

from tests.support.events import MARCH
from tests.support.reference import fold


def test_each_kind_of_disagreement_is_skipped_counted_logged_and_stored(live, deal):
    cancellation = deal.cancelled()
    live.record(deal, cancellation)
    before = live.database.image()
    rivals = [
        deal.but(agent=uuid4()),
        deal.but(tenant=uuid4()),
        deal.but(currency="USD"),
        deal.but(amount=101),
        deal.but(completed_at=MARCH),
        cancellation.but(reason="Manual"),
    ]

    with live.worker.counting("rewards_perf_conflicts_total", by=len(rivals)):
        origins = live.feed(*rivals)

    assert live.database.image() == before
    stored = {str(conflict.message_id) for conflict in live.database.conflicts(deal.accrual)}
    logged = {line["MessageId"] for line in live.worker.logged("conflict", AccrualId=deal.accrual)}
    assert stored == logged == {str(rival.message_id) for rival in rivals}
    assert not {letter.origin for letter in live.topics.dead_letters()} & set(origins)


def test_same_fact_written_another_way_is_no_conflict(live, deal):
    live.record(deal)

    live.feed(
        deal.but(amount="100.00"),
        deal.but(currency="rub"),
        deal.but(completed_at="2026-01-15T09:00:00.1234567Z"),
        live.topics.message(deal, AgentUserId=f"{{{str(deal.agent).upper()}}}"),
    )

    assert len(live.worker.logged("skipped-duplicate", AccrualId=deal.accrual)) == 4
    assert live.database.conflicts(deal.accrual) == []


def test_winner_survives_restart_and_a_rebuild_that_reads_the_loser_first(deployment, deal):
    topics, database = deployment.topics, deployment.database
    # Enough before the winner that a replay meets the loser, first in its partition, sooner.
    topics.send(*[topics.message(deal.but(accrual=uuid4(), agent=deal.tenant), partition=3)] * 3000)
    topics.send(topics.message(deal, partition=3))
    deployment.run()
    before = database.image()

    topics.send(topics.message(deal.but(amount=999), partition=0))
    deployment.run()
    assert database.image() == before

    deployment.wipe()
    deployment.run()
    assert database.image() == before
    assert deployment.row(deal) == fold([deal])[deal.row]
    assert [fact.amount for fact in database.facts(deal.accrual)] == [100]
    assert [conflict.amount for conflict in database.conflicts(deal.accrual)] == [999]
