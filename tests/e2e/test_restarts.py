"""Stopping and starting, with and without recovery state, and the group's offsets."""

from uuid import uuid4

from tests.support.events import created
from tests.support.reference import fold


def history(deals=60):
    """Accruals of several agents, and what then happened to them."""
    agents = [uuid4() for _ in range(7)]
    creations = [created(number + 1, agent=agents[number % 7]) for number in range(deals)]
    changes = [each.paid() for each in creations[::2]]
    changes += [each.cancelled() for each in creations[1::4]]
    return creations, changes


def test_restart_after_sigterm_resumes_with_its_state_and_reads_nothing_twice(deployment):
    creations, changes = history()
    worker = deployment.start()
    deployment.record(*creations)
    worker.stop()
    assert deployment.database.positions() == deployment.topics.ends()

    deployment.topics.send(*changes, creations[0])
    worker = deployment.run()

    assert deployment.database.rows() == fold(creations + changes)
    duplicates = worker.logged("skipped-duplicate")
    assert [line["AccrualId"] for line in duplicates] == [str(creations[0].accrual)]


def test_restart_after_kill_loses_nothing_and_counts_nothing_twice(deployment):
    creations, changes = history()
    worker = deployment.start()
    deployment.feed(*creations[:30])
    deployment.record(*changes)
    worker.kill()

    deployment.topics.send(*creations[30:])
    deployment.run()

    assert deployment.database.rows() == fold(creations + changes)


def test_runs_with_no_recovery_directory_and_again(deployment):
    creations, changes = history()
    deployment.topics.send(*changes)
    deployment.run(recovery=False)
    assert deployment.database.rows() == fold(changes)

    deployment.start(recovery=False)
    deployment.record(*creations)

    assert deployment.database.rows() == fold(creations + changes)


def test_state_carries_over_from_one_process_to_two(deployment):
    creations, changes = history()
    deployment.recovery_directory().mkdir()  # An empty volume, where other tests have none.
    deployment.topics.send(*creations)
    deployment.run()

    deployment.topics.send(*changes, *creations)
    cluster = deployment.launch_cluster(2, stop_at_end="true")

    assert [worker.wait() for worker in cluster] == [0, 0]
    assert deployment.database.rows() == fold(creations + changes)


def test_positions_are_mirrored_to_the_group_even_when_no_row_changed(live, deal):
    live.record(deal)

    live.topics.send(deal, deal.status("Disputed"), deal.but(amount=-1))

    ends = live.topics.ends()
    live.worker.wait_for(lambda: live.topics.group_offsets() == ends, "the group's offsets")
    assert live.database.positions() == ends


def test_offsets_wait_for_the_database_commit_that_covers_them(deployment, deal):
    topics, database = deployment.topics, deployment.database
    worker = deployment.start(database_timeout_seconds=1)

    with database.connect() as blocker, blocker.transaction():
        blocker.execute("LOCK rewards.agent_performance")
        topics.send(deal)
        worker.wait_for_log("unavailable", times=2)  # By then an epoch is overdue.
        assert topics.group_offsets() == {}

    worker.wait_for(lambda: topics.group_offsets() == topics.ends(), "the group's offsets")
    assert database.rows() == fold([deal])
    assert topics.dead_letters() == []


def test_resetting_the_groups_offsets_does_nothing(deployment):
    topics = deployment.topics
    creations, changes = history()
    topics.send(*creations)
    deployment.run()
    assert topics.group_offsets() == topics.ends()
    topics.send(*changes)

    ends = topics.ends()
    # Back to the start on one topic, and past what is unread on the other.
    topics.set_group_offsets(dict.fromkeys(ends, 0) | topics.ends(topics.status))
    worker = deployment.run()

    assert deployment.database.rows() == fold(creations + changes)
    assert worker.logged("skipped-duplicate") == []
    assert topics.group_offsets() == ends


def test_backlog_that_is_cut_off_on_its_way_into_the_ledger_counts_once(deployment):
    database = deployment.database
    creations, changes = history(5_000)
    deployment.topics.send(creations[0])  # or the next start would wait to drop the indexes
    deployment.run()
    deployment.topics.send(*creations, *changes)
    cut_off = """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                 WHERE datname = current_database() AND query LIKE '%COPY %'
                   AND wait_event_type = 'Lock'"""

    with database.connect() as other, other.transaction():
        other.execute("LOCK rewards.agent_performance_facts IN SHARE MODE")
        worker = deployment.launch(stop_at_end="true")
        worker.wait_for(lambda: database.query(cut_off), "the first facts")

    assert worker.wait() == 0
    assert worker.logged("recovered", dependency="postgres")
    assert database.rows() == fold(creations + changes)
    assert len(database.facts()) == len(creations + changes)
