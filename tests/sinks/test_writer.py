"""The commit protocol, a turn at a time."""

from uuid import uuid4

import pytest

from dataflow.admin.amend import amendments
from dataflow.admin.amend.record import Author
from dataflow.errors import Stale, Unavailable
from dataflow.store import runs
from dataflow.store.amendments import Selection
from dataflow.store.connection import session
from tests.support.events import created
from tests.support.reference import fold
from tests.support.steps import Steps

DEAL = created(100)


def started(database, *log, **options):
    steps = Steps(database, list(log), **options)
    steps.drain()
    return steps


def position(database):
    return sum(database.positions().values())


def void(steps, event):
    amendment = amendments.Amendment("void", Selection(accruals=[str(event.accrual)]))
    with session(steps.run.settings) as connection:
        amendments.apply(connection, amendment, Author("a test", "a test"))


def test_facts_rows_and_position_commit_together(database):
    steps = started(database, DEAL, DEAL.status("Confirmed"), DEAL.paid())

    steps.commit(steps.read(3))

    assert (len(database.facts()), position(database)) == (3, 3)
    assert database.rows() == fold(steps.log)


def test_position_waits_for_facts_that_it_has_overtaken_and_for_earlier_batches(database):
    steps = started(database, DEAL, created(agent=uuid4()))
    (facts, progress), second = steps.read(1), steps.read(1)

    steps.commit([progress, *second])
    assert (len(database.facts()), position(database)) == (1, 0)

    steps.commit([facts])
    assert (len(database.facts()), position(database)) == (2, 2)


def test_position_waits_for_the_progress_that_follows_its_dead_letters(database):
    steps = started(database, DEAL)
    facts, _ = steps.read(1)

    steps.commit([facts])

    assert (len(database.facts()), position(database)) == (1, 0)


def test_idle_writer_leaves_no_trace(database):
    steps = started(database, DEAL)
    steps.commit(steps.read(1))
    before = database.contents()

    steps.commit()

    assert database.contents() == before


def test_work_from_before_an_amendment_is_dropped_and_done_again(database):
    kept = created(7)
    steps = started(database, DEAL, kept, DEAL.cancelled(40, reason=None))
    steps.commit(steps.read(2))
    in_flight = steps.read(1)  # it would take 40 back from the accrual that is about to go

    void(steps, DEAL)
    steps.drain(in_flight)
    assert (len(database.facts()), position(database)) == (2, 2)

    steps.drain(steps.read(1))
    assert (len(database.facts()), position(database)) == (3, 3)
    assert database.rows() == fold([kept])


def test_failed_commit_leaves_nothing_behind_and_is_done_again(database):
    steps = started(database, DEAL, DEAL.paid())
    steps.commit(steps.read(1))
    database.execute("SELECT pg_terminate_backend(%s, 5000)", steps.session.info.backend_pid)

    with pytest.raises(Unavailable):
        steps.commit(steps.read(1))
    steps.drain()
    assert (len(database.facts()), position(database)) == (1, 1)

    steps.drain(steps.read(1))
    assert database.rows() == fold(steps.log)


def test_run_that_has_been_overtaken_commits_nothing(database):
    steps = started(database, DEAL)
    with session(steps.run.settings) as connection:
        runs.begin(connection, steps.lease.holder, rebuild=False, shadow=False)

    with pytest.raises(Stale):
        steps.commit(steps.read(1))

    assert database.facts() == []


def test_database_that_has_gone_back_in_time_stops_the_run(database):
    steps = started(database, DEAL)
    database.execute("UPDATE rewards.agent_performance_runs SET commit_number = commit_number - 1")

    with pytest.raises(Stale):
        steps.commit(steps.read(1))

    assert database.facts() == []


def test_rebuild_takes_nothing_from_the_totals_that_it_finds(database):
    first = started(database, DEAL, DEAL.paid(), DEAL.cancelled(40), created().paid())
    first.drain(first.read(4))
    first.lease.close()
    totals = "SELECT * FROM rewards.agent_performance_totals"
    right = database.query(totals)
    database.execute("UPDATE rewards.agent_performance_totals SET anomalies = 9, facts = 9")
    database.execute("UPDATE rewards.agent_performance SET commission_paid_total = 1")

    started(database, *first.log)

    assert (database.query(totals), database.rows()) == (right, fold(first.log))
