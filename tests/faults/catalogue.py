"""Faults that can strike any running site, in any order. The tests and the soak share them.

Each makes sure that its fault has really been felt, removes the cause, and does no more for the
workers than a supervisor would. Waiting for them to recover is the caller's part.
"""

import shutil
import signal
from contextlib import ExitStack, contextmanager
from random import Random

from confluent_kafka.admin import NewPartitions

from tests.faults import operations
from tests.faults.proxy import Trap
from tests.faults.reader import Reader
from tests.faults.site import probe
from tests.support.events import created
from tests.support.pgbouncer import PgBouncer
from tests.support.waiting import PATIENCE_SECONDS, wait_for

FAULTS = {}  # each fault, and how often the soak picks it

# Processes, and workers in each.
_NEXT_SHAPE = {(1, 1): (3, 1), (3, 1): (2, 1), (2, 1): (1, 2), (1, 2): (1, 1)}

# A statement that marks each kind of transaction.
NEW_FACTS = b"COPY rewards.agent_performance_facts"
NEW_RUN = b"INSERT INTO rewards.agent_performance_runs"
MENDING = b"DELETE FROM rewards.agent_performance_totals"


def fault(weight):
    def register(function):
        FAULTS[function] = weight
        return function

    return register


def await_trap(site, statement, *, commits, then=lambda: None):
    trap = site.proxy.trap = Trap(statement, commits)
    then()
    site.wait_for(lambda: trap.sprung, f"a commit after {statement}")


def kill_lead_at(site, statement, *, commits, then=lambda: None):
    await_trap(site, statement, commits=commits, then=then)
    site.lead.kill()
    site.proxy.cut_silenced()
    site.relaunch()


@contextmanager
def logging(site, event, **fields):
    """Gives a function that waits until some process has logged one more such event."""

    def count():
        return sum(len(process.logged(event, **fields)) for process in site.processes)

    before = count()
    yield lambda: site.wait_for(lambda: count() > before, f"the log event {event} {fields}")


def _outage(site, dependency, cause):
    with logging(site, "unavailable", dependency=dependency) as noticed, cause:
        noticed()


@contextmanager
def _new_run(site):
    before = site.run().id
    yield
    site.wait_for(lambda: (run := site.run()).id != before and run.live_at, "a new run to be live")


@fault(4)
def kill_one_process(site):
    with _new_run(site):
        site.random.choice(site.processes).kill()
        site.relaunch()


@fault(3)
def kill_mid_transaction(site):
    kill_lead_at(site, NEW_FACTS, commits=False)


@fault(3)
def kill_between_commit_and_snapshot(site):
    kill_lead_at(site, NEW_FACTS, commits=True)


@fault(2)
def kill_mid_rebuild(site):
    site.kill()
    site.deployment.wipe()
    moment = site.random.choice([NEW_RUN, MENDING])
    kill_lead_at(site, moment, commits=site.random.random() < 0.5, then=site.relaunch)


@fault(2)
def sigterm(site):
    site.stop()
    site.relaunch()


@fault(1)
def sigterm_while_postgres_is_down(site):
    with logging(site, "unavailable", dependency="postgres") as noticed, site.proxy.down():
        noticed()
        for process in site.processes:
            process.signal(signal.SIGTERM)
        for process in site.processes:
            process.wait()
    site.relaunch()


@fault(4)
def rescale(site):
    site.stop()
    site.launch(*_NEXT_SHAPE[len(site.processes), site.workers])


@fault(2)
def freeze_one_process(site):
    with operations.frozen(site.random.choice(site.processes)):
        thaw_at = len(site.traffic.events) + 30
        wait_for(lambda: len(site.traffic.events) > thaw_at, "a backlog")


@fault(3)
def postgres_restarts(site):
    _outage(site, "postgres", operations.down(site.postgres, cleanly=site.random.random() < 0.5))


@fault(2)
def postgres_hangs(site):
    _outage(site, "postgres", site.proxy.hanging())


@fault(3)
def commit_reply_is_lost(site):
    await_trap(site, NEW_FACTS, commits=True)


@fault(2)
def commit_never_arrives(site):
    await_trap(site, NEW_FACTS, commits=False)


@fault(1)
def kafka_restarts(site):
    _outage(site, "kafka", operations.down(site.kafka, cleanly=site.random.random() < 0.5))


@fault(1)
def kafka_hangs(site):
    _outage(site, "kafka", operations.frozen(site.kafka))


@fault(2)
def dlq_refuses_writes(site):
    _outage(site, "dlq", operations.refusing_dlq(site.topics))


@fault(3)
def wipe_one_process(site):
    with _new_run(site):
        number = site.random.randrange(len(site.processes))
        site.processes[number].kill()
        site.deployment.wipe(number)
        site.relaunch()


@fault(2)
def wipe_all_after_retention(site):
    read = site.await_snapshot()
    site.kill()
    operations.expire(site.kafka, read)
    for number in range(len(site.processes)):
        site.deployment.wipe(number)
    site.relaunch()


@fault(2)
def corrupt_recovery_volume(site):
    site.kill()
    noise = Random(site.random.random())  # The files' sizes must not steer the later faults.
    for file in sorted(site.deployment.recovery_directory().glob("part-*")):
        content = file.read_bytes()
        start = noise.randrange(len(content) // 2 + 1)
        file.write_bytes(content[:start] + noise.randbytes(len(content) - start))
    site.relaunch()


@fault(2)
def old_recovery_volume(site):
    directory, copy = site.deployment.recovery_directory(), site.deployment.directory / "old"
    with operations.frozen(site.lead):
        shutil.copytree(directory, copy)
    site.await_flow()
    site.await_snapshot()
    site.kill()
    operations.replace_directory(directory, copy)
    site.relaunch()


@fault(2)
def rebuild_command(site):
    result = site.deployment.command("rebuild")
    assert (result.returncode, result.stdout) == (0, "Rebuilt. Rows changed: 0.\n"), result


@fault(5)
def recent_accruals_are_voided_and_restored(site):
    """More of their events are still to come, or are in flight."""
    accruals = {event.accrual for event in site.traffic.events[-15:]}
    named = [word for accrual in accruals for word in ("--accrual", str(accrual))]
    with site.reader.amending():
        for undo in [], ["--undo"]:
            result = site.deployment.command("void", *undo, *named, "--reason", "chaos", "--yes")
            assert result.returncode == 0, result
            site.await_flow()


@fault(3)
def database_goes_back_in_time(site):
    backup = operations.back_up(site.database)
    site.await_flow()
    with _new_run(site):
        operations.restore(site, backup)


@fault(2)
def table_is_tampered_with(site):
    edit = "UPDATE rewards.agent_performance SET commission_paid_total = commission_paid_total + 1"
    statement = site.random.choice([edit, "TRUNCATE rewards.agent_performance"])
    with site.reader.looking_away(), logging(site, "drift") as mended:
        with site.database.connect() as connection, connection.transaction():
            connection.execute("LOCK rewards.agent_performance")  # Or we might lose a deadlock.
            connection.execute(statement)
        mended()
        site.wait_for(lambda: Reader(site.database).finds_it_right(), "every row to be mended")


@fault(1)
def second_deployment(site):
    run, rival = site.run().id, site.deployment.launch(process="rival", **site.settings)
    rival.wait_for(lambda: probe(rival, "/readyz") == (503, "standby"), "it to stand by")
    site.await_flow()
    rival.stop()
    assert site.run().id == run


@contextmanager
def _standby(site, **settings):
    """Gives a function that waits for it to take over. At the end it hands back."""
    rival = site.deployment.launch(process="rival", **site.settings | settings)
    rival.wait_for_log("standby")

    def takes_over():
        sent = site.traffic.events[-1]
        rival.wait_for_log("caught-up")
        rival.wait_for(lambda: site.database.facts(sent.accrual), "the standby to write")

    try:
        yield takes_over
        site.wait_for(lambda: probe(site.lead, "/readyz") == (503, "standby"), "it to stand by")
        rival.stop()
    finally:
        rival.kill()


@fault(1)
def frozen_writer_is_replaced(site):
    """In the middle of a COPY, which no timeout of the server's can end."""

    def copies(waiting_for):
        return site.database.value(
            """SELECT count(*) FROM pg_stat_activity
               WHERE datname = current_database() AND state = 'active' AND wait_event = %s
                 AND strpos(query, %s) > 0""",
            waiting_for,
            NEW_FACTS.decode(),
        )

    with _standby(site) as takes_over, ExitStack() as until_the_end:
        with site.database.connect() as other, other.transaction():
            other.execute("LOCK rewards.agent_performance_facts IN SHARE MODE")
            site.wait_for(lambda: copies("relation"), "a COPY to wait for us")
            until_the_end.enter_context(operations.frozen(site.lead))
        site.wait_for(lambda: copies("ClientRead"), "the COPY to wait for the worker")
        takes_over()


@fault(1)
def writer_is_cut_off_behind_pgbouncer(site):
    """The pooler keeps its session alive, with a transaction that only lacks its COMMIT."""
    usual_port = site.proxy.server_port
    with PgBouncer(site.postgres) as pooler:
        try:
            site.proxy.server_port = pooler.port
            site.proxy.cut()
            site.await_flow()
            with _standby(site, database_url=pooler.url(site.database.url)) as takes_over:
                await_trap(site, NEW_FACTS, commits=False)
                with site.proxy.hanging():
                    takes_over()
        finally:
            site.proxy.server_port = usual_port


@fault(1)
def standby_takes_over_from_a_killed_writer(site):
    with _standby(site) as takes_over:
        site.kill()
        takes_over()
        site.relaunch()


@fault(2)
def deadlock_with_another_service(site):
    bump = "UPDATE rewards.agent_performance SET version = version + 1"
    with site.database.connect() as other, other.transaction():
        # The worker writes the ledger, then waits for the rows. We take them the other way round.
        other.execute("SET LOCAL deadlock_timeout = '1h'")
        other.execute("LOCK rewards.agent_performance IN SHARE ROW EXCLUSIVE MODE")
        other.execute(bump)
        with logging(site, "unavailable", dependency="postgres") as noticed:
            site.wait_for(lambda: worker_waits_for_a_lock(site), "the worker to wait for us")
            other.execute("LOCK rewards.agent_performance_facts")
            noticed()


def worker_waits_for_a_lock(site):
    return site.database.value(
        """SELECT count(*) FROM pg_stat_activity
           WHERE datname = current_database() AND wait_event_type = 'Lock'
             AND starts_with(application_name, 'agent-performance')"""
    )


@fault(1)
def partition_is_added(site):
    topic, admin = site.topics.created, site.kafka.admin()
    count = len(admin.list_topics(topic, timeout=PATIENCE_SECONDS).topics[topic].partitions)
    with _new_run(site):
        admin.create_partitions([NewPartitions(topic, count + 1)])[topic].result()
        event, producer = created(), site.topics.producer()
        wait_for(lambda: count in producer.list_topics(topic).topics[topic].partitions, "it")
        producer.produce(**site.topics.message(event, partition=count)._asdict())
        assert producer.flush(PATIENCE_SECONDS) == 0
        site.traffic.events.append(event)


@fault(1)
def transaction_is_aborted(site):
    producer = site.topics.producer({"transactional.id": site.topics.group})
    producer.init_transactions(PATIENCE_SECONDS)
    producer.begin_transaction()
    for deal in created(), created().paid():
        producer.produce(**site.topics.message(deal)._asdict())
    producer.flush()
    producer.abort_transaction(PATIENCE_SECONDS)
