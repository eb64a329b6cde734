"""Each process's eye on its run's row in PostgreSQL, which is how a cluster agrees on anything."""

from functools import partial
from time import sleep

from dataflow.errors import Stale
from dataflow.store import runs
from dataflow.store.connection import Connection, snapshot
from dataflow.telemetry.logs import log
from dataflow.worker.lifecycle import lifecycle
from dataflow.worker.retry import Database
from dataflow.worker.run import Generation, Run
from dataflow.worker.state import Phase, state

# These queries take a millisecond, so a hang shows here long before the writer's patience ends.
_PATIENCE = 5
_HELD_UP_SECONDS = 3


def watch(run: Run) -> None:
    """Never returns. It only reads, unless this process is syncing, held up or ending."""
    database = Database(run.settings, patience=_PATIENCE, holds_up_flow=False)
    if run.start is None:
        state.flowing.wait()  # only then is the latest run sure to be ours
    while True:
        database.ask(partial(_follow, run))
        database.ask(partial(_tell, run))
        if run.start and state.phase is Phase.LIVE:
            state.ending.wait(1)
        else:
            sleep(0.1)  # the other processes' readers wait to hear of a new generation


def _follow(run: Run, connection: Connection) -> None:
    row = runs.latest(connection)
    if row is None or row.id != (run.id or row.id):
        raise Stale("the database has gone back in time, or another deployment has taken over")
    run.id = row.id
    state.peer_waits_for = row.waiting_for if run.options.addresses else None
    if row.ending == "stop":
        lifecycle.stop("another process of the cluster is stopping")
    elif row.ending == "restart":
        lifecycle.restart("asked to start over" if row.start_over else "the run is restarting")
    elif row.live and run.start is None:
        if run.generation is None or run.generation.number != row.generation:
            _join_generation(run, connection)
        run.caught_up = row.caught_up


def _join_generation(run: Run, connection: Connection) -> None:
    with snapshot(connection):
        row = runs.latest(connection)
        if row and row.id == run.id:
            run.generation = Generation.read(connection, run.settings, row)
    if run.generation and state.enter(Phase.LIVE):
        log.info("live", run=run.id)


def _tell(run: Run, connection: Connection) -> None:
    assert run.id is not None
    if run.options.addresses and state.ending.is_set():
        runs.ask_to_end(connection, "stop" if state.phase is Phase.STOPPING else "restart", run.id)
    if run.synced and state.phase is Phase.SYNCING:
        runs.note_sync(connection, run.id, *run.synced)
    elif held_up_by := state.waits_for(_HELD_UP_SECONDS):
        runs.note_waiting(connection, run.id, ", ".join(held_up_by))
