"""A broker comes back with an older disk, and its logs grow past our positions again."""

import shutil
from contextlib import contextmanager, nullcontext

import pytest

from dataflow.correction.intake.dlq import Dlq
from dataflow.demo.apache_kafka import ApacheKafka
from dataflow.settings import DatabaseSettings, KafkaSettings
from dataflow.store.connection import session
from tests.faults import operations
from tests.support.events import created
from tests.support.reference import fold
from tests.support.topics import Message
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with ApacheKafka(tmp_path_factory.mktemp("kafka")) as server:
        yield server


def send(topics, *events):
    topics.reconnect()
    topics.send(*(topics.message(event, partition=0) for event in events))


def back_up(topics, topic):
    """Partition 0 of one topic, so that the rest of the broker stays as it is."""
    log, copy = topics.kafka.log.parent / "data" / f"{topic}-0", topics.kafka.log.parent / topic
    shutil.copytree(log, copy, ignore=shutil.ignore_patterns("*index"))

    @contextmanager
    def restoring():
        with operations.down(topics.kafka, cleanly=True):
            operations.replace_directory(log, copy)
        yield

    return restoring


def identities(deployment):
    dlq = Dlq(KafkaSettings(**settings_of(deployment.topics)))
    dlq.survey()
    places = [(p, offset) for p, held in dlq.offsets.items() for offset in held]
    return [letter.identity for letter in dlq.fetch(places)]


def settings_of(topics):
    return {name.removeprefix("REWARDS_").lower(): v for name, v in topics.settings.items()}


@pytest.mark.parametrize("running", [False, True], ids=["stopped", "running"])
def test_log_that_grew_back_past_us_is_read_again_and_nothing_is_recorded_twice(
    deployment, running
):
    topics, kept, lost = deployment.topics, created(1), created(20)
    new = [created(300), created(4000), created(50000)]
    worker = deployment.start()
    send(topics, kept, created(-1), created(2, accrual=kept.accrual))
    deployment.settle()
    restoring = back_up(topics, topics.created)
    send(topics, created(-2), created(3, accrual=kept.accrual), lost)
    deployment.settle()
    if not running:
        worker.stop()

    with operations.frozen(worker) if running else nullcontext(), restoring():
        send(topics, created(-3), created(4, accrual=kept.accrual), *new)
    if not running:
        assert "Unread after" in deployment.command("wait", "--timeout", "3").stderr
        worker = deployment.launch()

    deployment.wait_for_facts(*new)
    deployment.settle()
    assert deployment.database.rows() == fold([kept, lost, *new])
    assert worker.logged("log-diverged", topic=topics.created, partitions=[0])
    for _ in ("as it stands", "after a rebuild"):
        assert sorted(letter.origin.offset for letter in topics.dead_letters()) == [1, 3, 3]
        assert len(set(identities(deployment))) == 3
        assert deployment.database.query(
            "SELECT amount, kafka_offset FROM rewards.agent_performance_conflicts ORDER BY 1"
        ) == [(2, 2), (3, 4), (4, 4)]
        deployment.worker.kill()
        deployment.wipe()
        deployment.run()


def test_whole_disk_restored_under_a_running_worker_is_noticed_in_the_same_leader_epoch(deployment):
    topics, kafka = deployment.topics, deployment.topics.kafka
    kept, lost, new = created(1), created(20), [created(300), created(4000)]
    data, copy = kafka.log.parent / "data", kafka.log.parent / "older"
    furthest = """SELECT last_read FROM rewards.agent_performance_positions
                  WHERE position > 0 ORDER BY topic_number"""
    assert deployment.command("init").returncode == 0
    send(topics, kept)
    with operations.down(kafka, cleanly=True):
        shutil.copytree(data, copy, ignore=shutil.ignore_patterns("*index"))
    send(topics, created(-1), lost)
    worker = deployment.start()
    deployment.settle()
    [before] = identities(deployment)

    with operations.frozen(worker):
        with operations.down(kafka, cleanly=True):
            operations.replace_directory(data, copy)
        send(topics, created(-2), *new)

    deployment.wait_for_facts(*new)
    deployment.settle()
    assert deployment.database.rows() == fold([kept, lost, *new])
    [after] = identities(deployment)
    assert after != before
    [(_, old_epoch, _), (_, new_epoch, _)] = [
        last for (last,) in deployment.database.query(furthest)
    ]
    assert old_epoch == new_epoch


def test_broker_that_only_restarts_has_nothing_read_twice(deployment):
    topics, worker, events = deployment.topics, deployment.start(), [created(1), created(20)]
    send(topics, events[0])
    deployment.settle()

    with operations.down(topics.kafka, cleanly=True):
        pass
    send(topics, events[1])

    deployment.wait_for_facts(*events)
    assert worker.metric("rewards_perf_consumed_total") == 2
    assert not worker.logged("restarting")


@pytest.mark.parametrize("running", [False, True], ids=["stopped", "running"])
def test_dlq_that_grew_back_past_its_reader_is_read_again(deployment, running):
    topics, settings = deployment.topics, KafkaSettings(**settings_of(deployment.topics))
    assert deployment.command("init").returncode == 0
    dlq, read = Dlq(settings), set()

    def write(*values):
        topics.reconnect()
        topics.send(*(Message(topics.dlq, value, partition=0) for value in values))

    def has_read(*values):
        with session(DatabaseSettings(database_url=deployment.database.url)) as connection:
            dlq.take(connection, lambda letters: read.update(each.value for each in letters))
        return read == set(values)

    write(b"kept")
    restoring = back_up(topics, topics.dlq)
    write(b"lost")
    wait_for(lambda: has_read(b"kept", b"lost"), "the first letters")
    with restoring():
        write(b"new", b"newer")
    dlq = dlq if running else Dlq(settings)

    wait_for(lambda: has_read(b"kept", b"lost", b"new", b"newer"), "the letters at reused offsets")
