"""Undoing an adoption: the old counters come back, and then the group's offsets."""

from time import monotonic, sleep

import msgspec
from msgspec import Struct, structs

from dataflow.admin.amend import effects
from dataflow.admin.amend.effects import RowChange
from dataflow.admin.amend.record import Author, record
from dataflow.admin.progress import Advance
from dataflow.admin.reports import folding
from dataflow.admin.reports.table import Counters
from dataflow.admin.reports.verification import side_by_side
from dataflow.admin.takeover.adoption import GroupOffset, refuse_members
from dataflow.errors import Fatal, Unavailable
from dataflow.kafka.cluster import Cluster
from dataflow.kafka.group import Group
from dataflow.settings import KafkaSettings
from dataflow.store import runs
from dataflow.store.amendments import Offsets
from dataflow.store.connection import Connection, snapshot
from dataflow.store.sql import queries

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
    adoption, *_, undone_by, _ = queries.last_adoption(connection) or (None,) * 5
    if undone_by is not None:
        plan = preview(connection, cluster, settings, advance)
    else:
        with connection.unhurried(), runs.amending(connection):
            queries.lock_rows(connection, agents=None)
            plan = _plan(connection, cluster, settings, advance)
            plan.number = record(connection, "undo-adopt", f"amendment {adoption}", author)
            effects.write(connection, plan.rows)
            queries.set_shadow(connection, shadow=True)
            queries.mark_undone(connection, amendment=plan.adoption, undone_by=plan.number)
    try:
        _await_end_of_mirroring(connection)
        Group(settings).set_offsets({each.key: each.offset for each in plan.offsets})
    except (Unavailable, Fatal) as error:
        raise Fatal(
            f"The old counters are back, but the group's offsets aren't ({error}). "
            "Don't start the old consumer yet: run `agent-performance adopt --undo` again."
        ) from None
    queries.mark_offsets_restored(connection, amendment=plan.adoption)
    return plan


def _plan(
    connection: Connection, cluster: Cluster, settings: KafkaSettings, advance: Advance
) -> UndoneAdoption:
    last = queries.last_adoption(connection)
    if last is None or last[-1]:
        raise Fatal("There is no adoption to undo.")
    adoption, group, saved, undone_by, _ = last
    if group != settings.consumer_group:
        raise Fatal(f"The adoption saved group {group}. Set REWARDS_CONSUMER_GROUP to that.")
    refuse_members(cluster, settings)

    offsets = msgspec.convert(saved, list[GroupOffset])
    starts = cluster.starts(each.key for each in offsets)
    expired = [
        Offsets(*each.key, each.offset, starts[each.key] - 1)
        for each in offsets
        if each.offset < starts[each.key]
    ]
    rows = [] if undone_by else _row_changes(connection, adoption, advance)
    return UndoneAdoption(adoption, rows, offsets, expired, undone_by)


def _row_changes(connection: Connection, adoption: int, advance: Advance) -> list[RowChange]:
    """Rows that are new since then go to zero. A time that another service has set stays."""
    changes = []
    for facts, stored in side_by_side(connection, advance):
        folded = folding.fold(facts)
        agents = list({agent for agent, _ in stored})
        found = queries.adopted_rows(connection, amendment=adoption, agents=agents)
        saved = {(agent, tenant): Counters(*counters) for agent, tenant, *counters in found}
        for key, held in stored.items():
            old = saved.get(key, Counters(held.currency_id))
            times = effects.forgetting(Counters.of(folded.get(key)), held, instead=old)
            after = structs.replace(
                old,
                first_activity_at=times.first_activity_at,
                last_activity_at=times.last_activity_at,
            )
            if after != held:
                changes.append(RowChange(*key, held, after))
    return changes


def _await_end_of_mirroring(connection: Connection) -> None:
    """The run that we have ended mirrors its positions to the group until its last moment."""
    deadline = monotonic() + _ENDING_SECONDS
    while (run := runs.latest(connection)) and run.amended and runs.writer(connection):
        if monotonic() > deadline:
            raise Unavailable("the worker", "it hasn't restarted; stop it")
        sleep(0.1)
