"""Shadow, `adopt` and `adopt --undo`, beside the old consumer."""

from unittest.mock import patch
from uuid import UUID, uuid4

import pytest

from dataflow.admin.amend.record import Author
from dataflow.admin.takeover import adoption
from dataflow.errors import Fatal, Unavailable
from dataflow.kafka.cluster import Cluster
from dataflow.kafka.group import Group
from dataflow.settings import Settings
from dataflow.store.connection import session
from tests.admin.old_consumer import RUB, OldConsumer
from tests.support.events import JANUARY, MARCH, created
from tests.support.reference import fold


def deal(amount=100, at=JANUARY, agent=None):
    return created(amount, RUB, at, agent=agent or uuid4())


def make_the_table_fit(operator):
    """With the SQL that `adopt` prints."""
    refusal = operator("adopt", "--yes", exits=1).stderr
    operator.deployment.database.execute(refusal.partition("Run: ")[2])


def test_making_the_table_fit_keeps_the_summary_open_to_its_readers(operator):
    database = operator.deployment.database
    OldConsumer(database, operator.deployment.topics).apply(deal().value())
    operator.deployment.start()
    reader, _ = database.new_role()
    summary = "rewards.agent_performance_summary"
    database.execute(f"GRANT SELECT ON {summary} TO {reader}")
    before = database.value("SELECT %s::regclass::oid", summary)

    make_the_table_fit(operator)

    assert database.value("SELECT %s::regclass::oid", summary) != before
    assert database.value("SELECT has_table_privilege(%s, %s, 'SELECT')", reader, summary)


def test_take_over_and_hand_back(operator):
    deployment = operator.deployment
    database, topics = deployment.database, deployment.topics
    old = OldConsumer(database, topics)
    same, raced, naive, fine, late, over = (
        deal(),
        deal(),
        deal(),
        deal("0.125"),
        deal(at=MARCH),
        deal(),
    )
    expired = deal(at="2025-01-01T00:00:00Z")
    old.apply(expired.value())
    events = [same, same.paid(), raced.cancelled(), raced, fine, late, deal(agent=late.agent)]
    events += [over, deal(agent=over.agent), over.cancelled(150)]

    with old:
        old.feed(*events[:2])
        worker = deployment.start()
        old.feed(*events[2:], topics.message(naive, DealCompletedAt="2026-01-15T12:00:00"))
    their_table, their_rows, their_offsets = (
        database.image(),
        database.rows(),
        topics.group_offsets(),
    )
    events.append(unread := deal())
    topics.send(unread)
    assert "shadow" in operator("wait").stdout

    # In shadow we only fill the ledger.
    status = operator.json("status")
    assert (status["shadow"], status["withheld_dead_letters"]) == (True, 1)
    assert worker.logged("shadow")
    differences = operator.json("verify", exits=1)["differences"]
    assert {UUID(row["agent_user_id"]): row["causes"] for row in differences} == {
        expired.agent: ["history-missing"],
        raced.agent: ["lost-cancellation"],
        naive.agent: ["dead-letter"],
        fine.agent: ["rounding"],
        late.agent: ["activity-order"],
        over.agent: ["excess-cancellation"],
        unread.agent: ["old-consumer-behind"],
    }
    assert "DealCompletedAt.no-offset" in operator("explain", naive.agent).stdout
    del events[1]  # the payment
    operator.amend("void", "--accrual", same.accrual, "--kind", "Paid")
    assert (database.image(), topics.group_offsets()) == (their_table, their_offsets)
    assert topics.dead_letters() == []

    make_the_table_fit(operator)
    assert "--lose-history" in operator("adopt", "--dry-run").stdout
    assert "--lose-history" in operator("adopt", "--yes", exits=1).stderr
    assert "[history-missing]" in operator("adopt", typing="y\n", exits=1).stdout
    assert database.rows() == their_rows
    operator("adopt", "--lose-history", typing="y\n")

    ours = fold(events)
    assert {key: row for key, row in database.rows().items() if any(row.counters)} == {
        key: row for key, row in ours.items() if any(row.counters)
    }
    operator("verify")
    assert "ours already" in operator("adopt", "--yes", exits=1).stderr
    deployment.feed(afterwards := deal(at=MARCH, agent=same.agent), newcomer := deal())
    worker.wait_for(lambda: topics.group_offsets() == topics.ends(), "the mirrored offsets")
    assert [letter.note("reason") for letter in topics.dead_letters()] == [
        "DealCompletedAt.no-offset"
    ]
    assert deployment.row(same) == fold([same, afterwards])[same.row]

    with patch.object(Group, "set_offsets", side_effect=Unavailable("kafka", "down")):
        assert "Don't start the old" in operator("adopt", "--undo", "--yes", exits=1).stderr
    operator("adopt", "--undo", "--yes")

    untouched = (0, 0, 0, 0, RUB, None, None)
    assert database.rows() == their_rows | {unread.row: untouched, newcomer.row: untouched}
    deployment.feed(last := deal())
    assert operator.json("status")["shadow"]
    assert topics.group_offsets() == their_offsets
    with old:
        old.catch_up()
    assert deployment.row(same).counters == (2, 0, 200, 100)
    assert [deployment.row(each).won for each in (unread, newcomer, last)] == [1, 1, 1]
    assert "no adoption" in operator("adopt", "--undo", "--yes", exits=1).stderr


def test_missing_history_is_named_even_where_another_cause_applies(operator):
    deployment = operator.deployment
    topics, old = deployment.topics, OldConsumer(deployment.database, deployment.topics)
    agents = {}
    for expired in (False, True):
        voided, clashing, invalid, wrong, undone = deals = [deal() for _ in range(5)]
        dollars = deal(7, agent=clashing.agent).but(currency=str(uuid4()))
        naive = {"DealCompletedAt": "2026-02-15T12:00:00"}
        letter = deal(agent=invalid.agent)
        for event in (*deals, dollars, undone.cancelled()):
            old.apply(event.value())
            topics.send(event)
        old.apply(letter.value(**naive))
        topics.send(topics.message(letter, **naive), wrong.but(amount=1))
        for each in deals * expired:  # later than the rest, so the row's age doesn't give it away
            old.apply(deal(30, MARCH, each.agent).value())
        agents[expired] = deals
    deployment.run()
    for voided, _, _, wrong, _ in agents.values():
        operator.amend("void", "--accrual", voided.accrual)
        operator.amend("supersede", "--accrual", wrong.accrual)

    found = operator.json("verify", exits=1)["differences"]

    causes = {UUID(row["agent_user_id"]): row["causes"] for row in found}
    others = [["amended"], ["currency-clash"], ["dead-letter"], ["amended"], []]
    assert [causes.get(each.agent, []) for each in agents[False]] == others
    assert [causes[each.agent] for each in agents[True]] == [
        [*named, "history-missing"] for named in others
    ]


def test_adoption_waits_for_the_shadow_and_for_the_old_consumer_to_stop(operator):
    deployment = operator.deployment
    database, topics = deployment.database, deployment.topics
    old, first = OldConsumer(database, topics), deal()
    with old:
        old.feed(first)
    deployment.run()
    make_the_table_fit(operator)
    settings = Settings(
        database_url=database.url,
        **{name.removeprefix("REWARDS_").lower(): v for name, v in topics.settings.items()},
    )

    with session(settings) as connection:
        where = connection, Cluster(settings), settings
        previewed = adoption.preview(*where, lambda *_: None)
        old.apply(first.paid().value())
        with pytest.raises(Fatal, match="may still be running"):
            adoption.adopt(*where, Author("olga", None), previewed, lambda *_: None)

    with old:
        old.feed(deal())
    assert "hasn't read as far" in operator("adopt", "--yes", exits=1).stderr
    assert operator.json("status")["shadow"]
