"""Each process's eye on its run's row in PostgreSQL, which is how a cluster agrees on anything."""

import os
from contextlib import suppress
from time import sleep

from dataflow.errors import BadState, Fatal, Stale, Unavailable
from dataflow.store import mappings, positions, runs, shared_table
from dataflow.store.connection import Connection, connect, session, translated
from dataflow.store.sql import queries
from dataflow.telemetry.health import health
from dataflow.worker.lifecycle import lifecycle
from dataflow.worker.retry import patiently
from dataflow.worker.state import Run

# These queries take a millisecond, so a hang shows here long before the writer's patience ends.
_PATIENCE = 5
_HELD_UP_SECONDS = 3
# A variable, because the environment outlasts a restart in place.
_FAILED_AT = "AGENT_PERFORMANCE_FAILED_AT"


def watch(run: Run) -> None:
    """Never returns. It only reads, unless this process is ending or held up."""
    connection: Connection | None = None

    def look() -> None:
        nonlocal connection
        with translated():
            if connection is None or connection.closed:
                connection = connect(run.settings, patience=_PATIENCE)
            _follow(run, connection)
            _tell(run, connection)

    if run.lead is None:
        run.flowing.wait()  # only then is the latest run sure to be ours
    while True:
        patiently(look, holds_up_flow=False)
        if run.live and not lifecycle.ending.is_set():
            lifecycle.ending.wait(1)
        else:
            sleep(0.1)


def _follow(run: Run, connection: Connection) -> None:
    committed = run.lead.commit_number if run.lead else 0  # before the query, or they would race
    row = runs.latest(connection)
    if row is None or row.id != (run.id or row.id) or row.commit_number < committed:
        raise Stale("the database has gone back in time, or another deployment has taken over")
    run.id = row.id
    health.peer_waits_for = row.waiting_for if run.clustered else None

    if row.ending == "stop":
        lifecycle.stop("another process of the cluster is stopping")
    elif row.ending == "restart":
        asked = row.start_over or row.amended
        lifecycle.restart("asked to start over" if asked else "process 0 is restarting")
    elif row.live and not run.live and run.lead is None:
        run.positions = positions.current(connection, run.settings.inputs)
        run.guid_currencies = shared_table.needs_guid_currencies(connection)
        run.meanings = mappings.meanings(connection)
        run.shadow = row.shadow
        run.go_live()


def _tell(run: Run, connection: Connection) -> None:
    if run.clustered and lifecycle.ending.is_set():
        ending = "stop" if lifecycle.stopping else "restart"
        queries.ask_to_end(connection, run_id=run.id, ending=ending)
    if held_up_by := health.waits_for(_HELD_UP_SECONDS):
        queries.note_waiting(connection, run_id=run.id, dependency=", ".join(held_up_by))


def review(run: Run, error: BaseException) -> BaseException:
    """Decide what an error that is ending this process means for the next run."""
    if isinstance(error, Stale) and run.lead is None and not run.flowing.is_set():
        # Nothing is in memory yet, so a restart would only meet the same again.
        return Fatal(
            "A table of schema rewards has been dropped. Restore the schema from a backup."
        )
    if not isinstance(error, Fatal | Stale):
        if "communication pipeline" in str(error):
            return Fatal("-a: can't listen on this process's address, or a peer isn't one of ours")
        loading = run.lead is not None and run.lead.resumed and not run.live
        may_be_a_peer = run.clustered and _is_from_bytewax(error)
        if loading and (not may_be_a_peer or _fails_again(run)):
            error = BadState(f"the recovery state couldn't be loaded ({type(error).__name__})")
        elif may_be_a_peer:
            error = Stale("a process of the cluster has gone")
    if isinstance(error, BadState) or (isinstance(error, Stale) and run.lead):
        # If this fails, the next run meets the same state and asks again.
        with suppress(Unavailable, Fatal, Stale), session(run.settings) as connection:
            if isinstance(error, BadState):
                queries.ask_to_start_over(connection)
            if run.lead:  # so that the next run doesn't send this epoch's dead letters again
                positions.store_dead_lettered(connection, list(run.lead.read.values()))
    return error


def _fails_again(run: Run) -> bool:
    """A peer that goes ends a start just as bad state does, but hardly twice with no commit."""
    assert run.lead is not None
    earlier, os.environ[_FAILED_AT] = os.environ.get(_FAILED_AT), str(run.lead.commit_number)
    return earlier == os.environ[_FAILED_AT]


def _is_from_bytewax(error: BaseException) -> bool:
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    return trace is not None and trace.tb_frame.f_globals["__package__"] == "bytewax"
