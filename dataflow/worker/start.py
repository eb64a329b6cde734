"""Starting a run. First start, restart and rebuild all take this one path."""

import gc
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from time import sleep
from uuid import uuid4

from bytewax.run import _parse_args

from dataflow.kafka.cluster import Cluster
from dataflow.settings import Settings
from dataflow.store import ledger, mappings, positions, runs, schema, shared_table
from dataflow.store.connection import Connection, connect, translated
from dataflow.store.sql import queries
from dataflow.telemetry import logs, server, tracing
from dataflow.telemetry.health import health
from dataflow.telemetry.logs import log
from dataflow.worker import survey
from dataflow.worker.bytewax_compat import handover, recovery
from dataflow.worker.bytewax_compat.forming import restart_if_a_peer_leaves
from dataflow.worker.lifecycle import guarded, lifecycle
from dataflow.worker.monitor import Monitor
from dataflow.worker.retry import patiently
from dataflow.worker.state import Lead, Run
from dataflow.worker.watch import review, watch

_DEFAULT_EPOCH_SECONDS = 10  # Bytewax's, without -s


@guarded
def start() -> Run:
    """Prepare this process. On process 0 that blocks until it is the one writer.

    It runs before Bytewax opens the recovery directory or lets any peer begin.
    """
    logs.configure()
    settings = Settings.load()
    logs.configure(settings.log_level)
    lifecycle.own_process(settings.stop_seconds)
    server.serve(settings)
    tracing.configure()

    options = _parse_args()
    processes = len(options.addresses.split(";")) if options.addresses else 1
    epoch = options.snapshot_interval
    run = Run(
        settings,
        Cluster(settings),
        clustered=options.addresses is not None,
        workers=processes * (options.workers_per_process or 1),
        epoch_seconds=_DEFAULT_EPOCH_SECONDS if epoch is None else epoch.total_seconds(),
    )
    lifecycle.review = partial(review, run)
    if options.process_id:
        recovery.prepare_peer(options.recovery_directory)
    else:
        monitor = Monitor(run)
        patiently(partial(_lead, run, options.recovery_directory))
        monitor.start()
    lifecycle.spawn("watch", partial(watch, run))
    if run.clustered:
        lifecycle.spawn(
            "forming", partial(restart_if_a_peer_leaves, options.addresses, run.flowing)
        )

    if not tracing.tracer:  # a traced fact is marked by its class, which only pickle keeps
        handover.use_msgpack()
    # The flow makes millions of short-lived objects and no cycles.
    gc.freeze()
    gc.set_threshold(200_000)
    # The writer's thread needs the interpreter often and briefly.
    sys.setswitchinterval(0.001)
    return run


def _lead(run: Run, directory: Path | None) -> None:
    run.kafka.create_own_topics()
    run.kafka.inputs()
    run.kafka.check_permissions()

    name = f"agent-performance writer {uuid4().hex[:12]}"
    with translated(), ExitStack() as on_failure:
        connection = connect(run.settings, name)
        on_failure.callback(connection.close)
        _await_lock(connection)
        schema.migrate(connection)
        schema.check_grants(connection)
        with connection.transaction():
            queries.lock_ledger(connection)
            resumed = _begin(run, connection, directory)
            begun = runs.latest(connection)
        assert begun is not None
        ledger.defer_indexes(connection)
        # Only now: a crash before the positions were rewound must find no state again.
        if not resumed:
            recovery.create(directory)

        reached = {position.key: position.position for position in run.positions}
        run.id = begun.id
        run.lead = Lead(
            connection, name, begun.commit_number, resumed, stored=reached, visible=reached.copy()
        )
        on_failure.pop_all()
    log.info("started", run=run.id, rebuild=begun.rebuild)
    if run.shadow:
        log.warning(
            "shadow",
            message="The table holds counters that we didn't write, so this run only fills the "
            "ledger. Compare with `agent-performance verify`, then `agent-performance adopt`.",
        )


def _begin(run: Run, connection: Connection, directory: Path | None) -> bool:
    """Settle where Kafka opens, and record the run. Returns whether there is state to resume."""
    run.guid_currencies = shared_table.needs_guid_currencies(connection)
    run.meanings = mappings.meanings(connection)
    run.shadow = schema.is_shadow(connection)
    found = survey.survey(connection, run.kafka)
    if run.shadow:
        survey.accept_gaps(connection, found, "shadow")  # adoption reports them
    else:
        survey.refuse_gaps(found)

    previous = runs.latest(connection)
    start_over = previous is None or previous.start_over
    amended = previous is not None and previous.amended
    resumed = recovery.keep(directory, wanted=not start_over and not amended)
    # An amendment outdates the state, but nothing in Kafka needs to be read again for it.
    rebuild = start_over or directory is None or not (resumed or amended)

    run.positions = [partition.opening(replay=rebuild) for partition in found]
    positions.store(connection, run.positions)
    queries.begin_run(connection, rebuild=rebuild, shadow=run.shadow)
    return resumed


def _await_lock(connection: Connection) -> None:
    while not queries.try_writer_lock(connection):
        if health.mode != "standby" and (writer := runs.writer(connection)):
            health.mode = "standby"
            log.warning(
                "standby",
                message=f"Not writing: {writer} holds the writer's lock. Will take over from it.",
            )
        sleep(0.5)
    health.mode = "starting"
