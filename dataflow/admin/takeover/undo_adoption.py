"""Undoing an adoption: the old counters come back, and then the group's offsets."""

from time import monotonic, sleep

from msgspec import Struct, structs

from dataflow.admin.amend.record import Author, record
from dataflow.admin.progress import Advance
from dataflow.admin.takeover.adoption import refuse_members
from dataflow.domain.columns import batches
from dataflow.domain.totals import Counters
from dataflow.errors import Fatal, Unavailable
from dataflow.kafka.cluster import Cluster
from dataflow.kafka.group import Group
from dataflow.settings import KafkaSettings
from dataflow.store import adoptions, amendments, rows, runs, table
from dataflow.store.adoptions import GroupOffset
from dataflow.store.amendments import Offsets
from dataflow.store.connection import Connection, snapshot
from dataflow.store.rows import RowChange

# Longer than a worker may take to end, with the default REWARDS_STOP_SECONDS.
_ENDING_SECONDS = 60


class UndoneAdoption(Struct):
    adoption: int
    rows: list[RowChange]
    offsets: list[GroupOffset]
    expired: list[Offsets]  # since the adoption, so the old consumer will never read them
    number: int | None  # once the counters are back


def preview(
    connection: Connection, cluster: Cluster, settings: KafkaSettings, advance: Advance
) -> UndoneAdoption:
    with snapshot(connection):
        return _plan(connection, cluster, settings, advance)


def undo(
    connection: Connection,
    cluster: Cluster,
    settings: KafkaSettings,
    author: Author,
    advance: Advance,
) -> UndoneAdoption:
    """If it fails between the counters and the offsets, calling it again finishes the job."""
    if (last := adoptions.latest(connection)) and last.undone_by:
        plan = preview(connection, cluster, settings, advance)
    else:
        with connection.unhurried(), runs.amending(connection):
            amendments.lock_rows(connection)
            plan = _plan(connection, cluster, settings, advance)
            plan.number = record(connection, "undo-adopt", f"amendment {plan.adoption}", author)
            table.set_rows(connection, {(c.agent_user_id, c.tenant_id): c.after for c in plan.rows})
            adoptions.mark_undone(connection, plan.adoption, plan.number)
    try:
        _await_end_of_mirroring(connection)
        Group(settings).set_offsets({each.key: each.offset for each in plan.offsets})
    except (Unavailable, Fatal) as error:
        raise Fatal(
            f"The old counters are back, but the group's offsets aren't ({error}). "
            "Don't start the old consumer yet: run `agent-performance adopt --undo` again."
        ) from None
    adoptions.mark_offsets_restored(connection, plan.adoption)
    return plan


def _plan(
    connection: Connection, cluster: Cluster, settings: KafkaSettings, advance: Advance
) -> UndoneAdoption:
    last = adoptions.latest(connection)
    if last is None or last.offsets_restored:
        raise Fatal("There is no adoption to undo.")
    if (group := last.consumer_group) != settings.consumer_group:
        raise Fatal(f"The adoption saved group {group}. Set REWARDS_CONSUMER_GROUP to that.")
    refuse_members(cluster, settings)

    offsets = last.offsets
    starts = cluster.starts(each.key for each in offsets)
    expired = [
        Offsets(*each.key, each.offset, starts[each.key] - 1)
        for each in offsets
        if each.offset < starts[each.key]
    ]
    changes = [] if last.undone_by else _row_changes(connection, last.amendment, advance)
    return UndoneAdoption(last.amendment, changes, offsets, expired, last.undone_by)


def _row_changes(connection: Connection, adoption: int, advance: Advance) -> list[RowChange]:
    """Rows that are new since then go to zero. A time that another service has set stays."""
    changes = []
    for part in batches(table.all_stored(connection), 10_000):
        stored = dict(part)
        ours = {line.key: line for line in rows.totals_of(connection, stored) if line.shown}
        saved = adoptions.saved_rows(connection, adoption, {agent for agent, _ in stored})
        for key, held in stored.items():
            others = {
                name: time
                for name in ("first_activity_at", "last_activity_at")
                if (time := getattr(held, name)) != getattr(ours.get(key), name, None)
            }
            if (
                after := structs.replace(saved.get(key, Counters(held.currency_id)), **others)
            ) != held:
                changes.append(RowChange(*key, held, after))
        advance(int(part[-1][0][0][:4], 16), 0xFFFF)  # ids come in order, and most are random
    return changes


def _await_end_of_mirroring(connection: Connection) -> None:
    """The run that we have ended mirrors its positions to the group until its last moment."""
    deadline = monotonic() + _ENDING_SECONDS
    while (run := runs.latest(connection)) and run.amended and runs.writer(connection):
        if monotonic() > deadline:
            raise Unavailable("the worker", "it hasn't restarted; stop it")
        sleep(0.1)
