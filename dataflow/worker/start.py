"""Starting a run. First start, restart and rebuild all take this one path."""

import sys
from functools import partial

from dataflow.errors import Unavailable
from dataflow.kafka.cluster import Cluster
from dataflow.settings import Settings
from dataflow.store import leases, ledger, positions, runs, schema
from dataflow.store.connection import Connection, translated
from dataflow.telemetry import logs, metrics, server, tracing
from dataflow.telemetry.logs import log
from dataflow.worker import standby, survey
from dataflow.worker.bytewax_compat import recovery
from dataflow.worker.bytewax_compat.failures import review
from dataflow.worker.bytewax_compat.forming import restart_if_a_peer_leaves
from dataflow.worker.bytewax_compat.options import command_line
from dataflow.worker.daily_sums import keep_daily_sums
from dataflow.worker.lease import Lease
from dataflow.worker.lifecycle import collect_garbage_rarely, guarded, lifecycle
from dataflow.worker.monitor import Monitor
from dataflow.worker.retry import Database, patiently
from dataflow.worker.run import Run, Start
from dataflow.worker.state import state
from dataflow.worker.watch import watch


@guarded
def start() -> Run:
    """Prepare this process. On process 0 that blocks until it is the one writer.

    It runs before Bytewax opens the recovery directory or lets any peer begin.
    """
    logs.configure()
    settings = Settings.load()
    logs.configure(settings.log_level)
    lifecycle.own_process(settings.stop_seconds)
    metrics.observe(state)
    server.serve(settings, state)
    tracing.configure()

    options = command_line()
    run = Run(settings, Cluster(settings), Database(settings), options)
    lifecycle.review = partial(review, run)
    if options.process:
        recovery.prepare_peer(options.recovery_directory)
    else:
        monitor = Monitor(run)
        patiently(partial(_become_the_writer, run, standby.new_lease(run)))
        monitor.start()
        lifecycle.spawn("daily-sums", partial(keep_daily_sums, run, monitor.lag))
    lifecycle.spawn("watch", partial(watch, run))
    if options.addresses:
        lifecycle.spawn("forming", partial(restart_if_a_peer_leaves, options.addresses))

    collect_garbage_rarely()
    # The writer's thread needs the interpreter often and briefly.
    sys.setswitchinterval(0.001)
    return run


def _become_the_writer(run: Run, lease: Lease) -> None:
    run.kafka.create_own_topics()
    run.kafka.inputs()
    run.kafka.check_permissions()
    directory = run.options.recovery_directory
    with translated():
        standby.wait_for(lease)
        connection = lease.session()
        schema.migrate(connection)
        schema.check_grants(connection)
        with connection.transaction():
            runs.lock_ledger(connection)
            if leases.read(connection).holder != lease.holder:
                raise Unavailable("postgres", "another worker has taken the lease")
            previous, shadow = runs.latest(connection), schema.is_shadow(connection)
            found = _survey(run, connection, shadow=shadow)
            may_resume = previous is not None and not previous.start_over
            has_state = recovery.keep(directory, wanted=may_resume)
            # A standby needs no state of its own: the pages ask PostgreSQL for what they lack.
            resumed = has_state or (may_resume and lease.saw_a_live_writer)
            opening = [partition.opening(replay=not resumed) for partition in found]
            positions.store(connection, opening)
            run.id = runs.begin(connection, lease.holder, rebuild=not resumed, shadow=shadow)
        ledger.defer_indexes(connection)
    # Only now: a crash before the positions were rewound must find no state again.
    if not has_state:
        recovery.create(directory)
    run.committed = {position.key: position for position in opening}
    run.start = Start(lease, previous, resumed)

    log.info("started", run=run.id, rebuild=not resumed)
    if shadow:
        log.warning(
            "shadow",
            message="The table holds counters that we didn't write, so this run only fills the "
            "ledger. Compare with `agent-performance verify`, then `agent-performance adopt`.",
        )


def _survey(run: Run, connection: Connection, *, shadow: bool) -> list[survey.Partition]:
    found = survey.survey(connection, run.kafka)
    if shadow:
        survey.accept_gaps(connection, found, "shadow")  # adoption reports them
    else:
        survey.refuse_gaps(found)
    return found
