"""`void` and `supersede`: on a ledger at rest, and under a running worker."""

from datetime import UTC, datetime
from types import SimpleNamespace
from uuid import uuid4

import pytest

from dataflow.admin.amend import amendments
from dataflow.admin.amend.amendments import Amendment, ReasonMapping
from dataflow.admin.amend.record import Author
from dataflow.errors import Fatal
from dataflow.settings import DatabaseSettings
from dataflow.store import runs
from dataflow.store.amendments import Selection
from dataflow.store.connection import session
from dataflow.store.ledger import conflicts_of
from tests.support.events import FEBRUARY, MARCH, created
from tests.support.reference import fold

NOON = "2026-04-01T12:00:00Z"
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


def connect(deployment):
    return session(DatabaseSettings(database_url=deployment.database.url))


@pytest.fixture(scope="module")
def deals(shared):
    """Each test has an agent of its own."""
    names = ["asked", "listed", "timed", "placed", "moved", "thrice", "upheld", "dormant"]
    names += ["resent", "endless", "mapped"]
    d = SimpleNamespace(**{name: created(100, agent=uuid4()) for name in names})
    topics = shared.deployment.topics
    d.first, d.last = created(1, agent=(agent := uuid4())), created(2, at=MARCH, agent=agent)
    d.middle = created(4, at=FEBRUARY, agent=agent)
    d.heir = d.moved.but(agent=uuid4())
    [d.origin] = topics.send(d.placed)
    topics.send(topics.message(d.timed, OccurredAt=NOON), d.timed.paid(), d.placed.paid())
    topics.send(d.asked, d.listed, d.listed.cancelled(30), d.moved, d.thrice, d.upheld, d.dormant)
    topics.send(d.first, d.middle, d.last, d.heir, d.upheld.but(amount=5), d.dormant.but(amount=5))
    topics.send(*(d.thrice.but(amount=amount) for amount in (2, 3, 3)))
    topics.send(d.endless, d.resent, topics.message(d.resent.but(amount=1), OccurredAt=NOON))
    topics.send(d.dormant.paid(), d.mapped, d.mapped.cancelled(reason="DealVoid"))
    topics.send(d.mapped.cancelled(7, "DEAL_VOID"), d.mapped.cancelled())
    shared.deployment.run()
    return d


def test_nothing_changes_without_a_reason_and_consent(shared, deals):
    void, before = ("void", "--accrual", deals.asked.accrual), shared.deployment.database.contents()

    assert "--reason" in shared(*void, "--yes", exits=2).stderr
    assert "accrued 100.00 -> 0.00" in shared(*void, "--dry-run", "--yes").stdout
    assert "accrued 100.00 -> 0.00" in shared(*void, "--reason", "x", typing="n\n", exits=1).stdout
    assert "--yes" in shared(*void, "--reason", "x", exits=1).stderr
    assert "Name the facts" in shared("void", "--reason", "x", "--yes", exits=1).stderr
    assert not shared.amend("void", "--accrual", uuid4())["applied"]
    assert shared.deployment.database.contents() == before

    shared(*void, "--reason", "a phantom", "--by", "olga", typing="y\n")

    assert shared.deployment.row(deals.asked).counters == (0, 0, 0, 0)
    found = shared.json("explain", deals.asked.agent)
    assert [fact["set_aside"] for fact in found["facts"]] == ["voided"]
    [record] = found["amendments"]
    assert (record["outcome"], record["made_by"], record["reason"]) == (
        "voided",
        "olga",
        "a phantom",
    )


def test_voiding_a_cancellation_gives_its_deal_back_and_can_be_undone(shared, deals, tmp_path):
    deal, ids = deals.listed, tmp_path / "ids.txt"
    ids.write_text(f"# from the ticket\n{deal.accrual}\n")

    shared.amend("void", "--file", ids, "--kind", "cancelled")
    assert shared.deployment.row(deal) == fold([deal])[deal.row]

    shared.amend("void", "--undo", "--file", ids)
    assert shared.deployment.row(deal) == fold([deal, deal.cancelled(30)])[deal.row]


def test_range_of_event_time_includes_its_start_and_not_its_end(shared, deals):
    assert shared.amend("void", "--since", "2026-04-01T00:00Z", "--until", NOON)["facts"] == 0
    assert shared.amend("void", "--since", NOON, "--until", "2026-04-02T00:00Z")["facts"] == 1
    assert shared.deployment.row(deals.timed).counters == (0, 0, 0, 100)
    assert "offset" in shared("void", "--since", "2026-04-01", "--until", NOON, exits=2).stderr


def test_range_of_offsets_takes_only_its_own_topic_and_partition(shared, deals):
    _, partition, offset = deals.origin

    assert shared.amend("void", "--offsets", f"created:{partition}:{offset}-{offset}")["facts"] == 1
    assert shared.deployment.row(deals.placed).counters == (0, 0, 0, 100)


def test_preview_counts_the_named_accruals_that_nothing_matches(shared, deals):
    said = shared("void", "--accrual", deals.upheld.accrual, "--accrual", uuid4(), "--dry-run")
    assert "that stay as they are: 1." in said.stdout


def test_range_of_offsets_reaches_back_past_a_divergence_but_not_into_the_lost_part(operator):
    deployment, database = operator.deployment, operator.deployment.database
    before, lost, after = created(1), created(20), created(300)
    deployment.topics.send(before, lost, after)
    deployment.run()
    [old] = {fact.topic_number for fact in database.facts()}
    new = database.value(
        """INSERT INTO rewards.agent_performance_topics (name, kafka_id)
           SELECT name, kafka_id FROM rewards.agent_performance_topics WHERE number = %s
           RETURNING number""",
        old,
    )
    for deal, topic, offset in ((before, old, 0), (lost, old, 1), (after, new, 1)):
        database.execute(
            """UPDATE rewards.agent_performance_facts
               SET (topic_number, kafka_partition, kafka_offset) = (%s, 0, %s)
               WHERE accrual_id = %s""",
            *(topic, offset, deal.accrual),
        )

    operator.amend("void", "--offsets", "created:0:0-1")

    assert deployment.row(lost).accrued == 20


def test_activity_narrows_only_where_an_amended_fact_had_set_it(shared, deals):
    database, key = shared.deployment.database, deals.first.row
    database.execute(
        "UPDATE rewards.agent_performance SET first_activity_at = %s WHERE agent_user_id = %s",
        LONG_AGO,
        deals.first.agent,
    )
    version = database.columns(key).version

    shared.amend("void", "--accrual", deals.first.accrual, "--accrual", deals.last.accrual)

    assert database.rows()[key] == fold([deals.middle])[key]._replace(first_activity=LONG_AGO)
    assert database.columns(key).version == version + 1


def test_supersede_moves_a_deal_to_the_agent_whom_the_later_event_names(shared, deals):
    shared.amend("supersede", "--accrual", deals.moved.accrual)

    assert shared.deployment.row(deals.heir) == fold([deals.heir])[deals.heir.row]
    assert shared.deployment.row(deals.moved) == (0, 0, 0, 0, "RUB", None, None)
    [record] = shared.json("explain", deals.moved.agent)["amendments"]
    assert record["outcome"] == "superseded"


def test_latest_of_several_conflicts_wins_once_and_for_all(shared, deals):
    assert shared.amend("supersede", "--accrual", deals.thrice.accrual)["applied"]
    assert not shared.amend("supersede", "--accrual", deals.thrice.accrual)["applied"]
    assert shared.deployment.row(deals.thrice).accrued == 3


def test_voided_fact_counts_once_it_is_superseded_and_the_preview_says_so(shared, deals):
    accrual = ("--accrual", deals.dormant.accrual)
    shared.amend("void", *accrual)

    preview = shared("supersede", *accrual, "--dry-run").stdout
    shared.amend("supersede", *accrual)

    assert "accrued 0.00 -> 5.00" in preview
    assert "count again, in their new terms: 1." in preview
    assert "which stay voided: 1." in preview
    assert shared.deployment.row(deals.dormant).counters == (1, 0, 5, 0)


def test_mapped_reason_changes_past_facts_and_conflicts_and_can_be_taken_back(shared, deals):
    database, author, deal = shared.deployment.database, Author("a test", None), deals.mapped

    def reasons():
        ledger = [each.cancel_reason for each in database.facts(deal.accrual)]
        return ledger, [each.cancel_reason for each in database.conflicts(deal.accrual)]

    with connect(shared.deployment) as connection:
        [change] = amendments.preview(connection, ReasonMapping("deal-void", "DealCancelled")).rows
        assert (change.after.deals_lost_count, shared.deployment.row(deal).lost) == (1, 0)

        with runs.amending(connection):
            amendments.map_reason(connection, "deal-void", "deal_canceled", author)
        assert shared.deployment.row(deal).counters == (0, 1, 0, 0)
        assert reasons() == (["DealCancelled", None], ["DealCancelled"])
        assert amendments.map_reason(connection, "DealVoid", "DealCancelled", author).number is None

        amendments.map_reason(connection, "DealVoid", "Other", author)
        assert reasons() == (["Other", None], ["Other"])

        amendments.map_reason(connection, "DealVoid", None, author)
        assert shared.deployment.row(deal).counters == (1, 0, 0, 0)
        assert reasons() == (["DealVoid", None], ["DEAL_VOID"])


def test_upholding_a_fact_closes_its_conflicts_and_changes_no_row(shared, deals):
    database, before = shared.deployment.database, shared.deployment.database.image()
    with connect(shared.deployment) as connection:
        losers = conflicts_of(connection, [str(deals.upheld.accrual)])
        amendments.uphold(connection, losers, Author("olga", "checked"))

    assert (database.conflicts(deals.upheld.accrual), database.image()) == ([], before)


def test_amendments_reach_a_running_worker_and_survive_a_rebuild(operator):
    deployment, database = operator.deployment, operator.deployment.database
    kept, phantom, wrong, later = created(1), created(20), created(30_000), created(4_000)
    right = wrong.but(amount=300)
    deployment.topics.send(kept, phantom, wrong, wrong.but(), right, right.but())
    worker = deployment.start()

    operator.amend("supersede", "--accrual", wrong.accrual)
    operator.amend("void", "--accrual", phantom.accrual)
    assert database.rows() == fold([kept, right])
    deployment.feed(later, right.cancelled(300), phantom.but())

    expected = fold([kept, right, later, right.cancelled(300)])
    assert database.rows() == expected
    operator("rebuild")
    deployment.settle()
    assert (database.rows(), database.conflicts(wrong.accrual)) == (expected, [])
    assert len(worker.logged("conflict")) == 2  # `right` and its copy, before the amendment
    operator("verify")

    [again] = deployment.feed(wrong.but())  # news, and not a replay
    assert [each.kafka_offset for each in database.conflicts(wrong.accrual)] == [again.offset]


def test_what_is_applied_is_what_was_previewed_while_the_worker_goes_on(operator):
    deployment, author = operator.deployment, Author("olga", "a phantom")
    phantom, unrelated = created(100), created(7)
    deployment.topics.send(phantom)
    deployment.start()
    void = Amendment("void", Selection(accruals=[str(phantom.accrual)], kinds=["Created"]))

    with connect(deployment) as connection:
        previewed = amendments.preview(connection, void)
        deployment.record(phantom.cancelled(40, reason=None))
        with pytest.raises(Fatal, match="changed since the preview"):
            amendments.apply(connection, void, author, previewed)
        assert deployment.row(phantom).accrued == 60

        previewed = amendments.preview(connection, void)
        deployment.record(unrelated)
        amendments.apply(connection, void, author, previewed)

    assert deployment.row(phantom).counters == (1, 0, 7, 0)


def test_supersede_leaves_a_fact_that_is_later_than_its_conflict(shared, deals):
    said = shared("supersede", "--accrual", deals.resent.accrual, "--reason", "x", "--yes").stdout
    assert "later than their conflicts, and stay: 1." in said
    assert said.endswith("Nothing was changed.\n")
    assert shared.deployment.row(deals.resent).accrued == 100


def test_row_with_an_infinite_time_from_another_service_can_be_amended(shared, deals):
    database, agent = shared.deployment.database, deals.endless.agent
    table = "rewards.agent_performance"
    database.execute(
        f"UPDATE {table} SET first_activity_at = '-infinity' WHERE agent_user_id = %s", agent
    )

    shared.amend("void", "--accrual", deals.endless.accrual)

    kept = f"SELECT first_activity_at < '1000-01-01' FROM {table} WHERE agent_user_id = %s"
    assert database.value(f"{kept} AND deals_won_count = 0", agent)
