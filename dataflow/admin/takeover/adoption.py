"""Taking the table over from the old consumer."""

from msgspec import Struct

from dataflow.admin.amend.record import Author, record
from dataflow.admin.progress import Advance
from dataflow.admin.reports import worker_status
from dataflow.admin.reports.causes import HISTORY_MISSING
from dataflow.admin.reports.verification import Difference, Tally, differences
from dataflow.errors import Fatal
from dataflow.kafka.cluster import Cluster
from dataflow.kafka.group import Group
from dataflow.settings import KafkaSettings
from dataflow.store import adoptions, amendments, positions, runs, schema, shared_table
from dataflow.store.adoptions import GroupOffset
from dataflow.store.amendments import Offsets
from dataflow.store.connection import Connection, snapshot


class Adoption(Struct):
    rows: list[Difference]
    expired: list[Offsets]  # history that was gone before the shadow run could read it
    withheld_dead_letters: int
    offsets: list[GroupOffset]  # where the old consumer would go on
    old_counters_digest: int
    number: int | None = None  # once it has been made

    @property
    def losing_history(self) -> int:
        return sum(HISTORY_MISSING in row.causes for row in self.rows)

    def refuse_to_lose_history(self) -> None:
        if rows := self.losing_history:
            raise Fatal(
                f"Rows that hold history which the ledger lacks: {rows:,}. Adoption would take it "
                "from their agents, so nothing was changed. `agent-performance verify` lists them "
                "as history-missing. Import the history, or pass --lose-history."
            )


def preview(
    connection: Connection, cluster: Cluster, settings: KafkaSettings, advance: Advance
) -> Adoption:
    """Raises Fatal if the table can't be adopted now. It takes no lock."""
    with snapshot(connection):
        return _plan(connection, cluster, settings, advance)


def adopt(
    connection: Connection,
    cluster: Cluster,
    settings: KafkaSettings,
    author: Author,
    previewed: Adoption | None,
    advance: Advance,
    *,
    lose_history: bool = False,
) -> Adoption:
    """Save the old counters and offsets, write our rows and leave shadow, in one transaction.

    Events that the shadow run has read since `previewed` count too, as they would a moment later.
    """
    with connection.unhurried(), runs.amending(connection):
        amendments.lock_rows(connection)
        plan = _plan(connection, cluster, settings, advance)
        if previewed and _old_side(plan) != _old_side(previewed):
            raise Fatal(
                "The old counters or offsets have changed since the preview, so the old consumer "
                "may still be running. Nothing was changed."
            )
        if not lose_history:
            plan.refuse_to_lose_history()
        group = settings.consumer_group
        plan.number = record(connection, "adopt", f"group {group}", author)
        adoptions.begin(connection, plan.number, group, plan.offsets)
        schema.table(connection).mend(connection)
    return plan


def refuse_members(cluster: Cluster, settings: KafkaSettings) -> None:
    if members := cluster.group_members():
        raise Fatal(
            f"Group {settings.consumer_group} has live members ({', '.join(members)}). "
            "Stop the old consumer first. Nothing was changed."
        )


def _plan(
    connection: Connection, cluster: Cluster, settings: KafkaSettings, advance: Advance
) -> Adoption:
    run = runs.latest(connection)
    if run is None:
        raise Fatal("No worker has run on this database. Start one: it goes into shadow by itself.")
    if not run.shadow:
        raise Fatal("The table is ours already, so there is nothing to adopt.")
    refuse_members(cluster, settings)
    shared_table.check(connection)

    theirs = (settings.created_topic, settings.status_topic)
    reached = {each.key: each.position for each in positions.current(connection, theirs)}
    keys = [(name, n) for name, t in cluster.inputs().items() for n in range(t.partitions)]
    keys = [key for key in keys if key[0] in theirs]
    # Where it has committed nothing it has read nothing, and Kafka can't take a commit back.
    offsets = cluster.starts(keys) | Group(settings).offsets(keys)
    if any(reached.get(key, 0) < offset for key, offset in offsets.items()):
        raise Fatal(
            "The shadow run hasn't read as far as the old consumer, so the numbers would go back. "
            "With a worker running, use `agent-performance wait`, then try again."
        )
    return Adoption(
        list(differences(connection, Tally(), advance)),
        adoptions.expired_in_shadow(connection),
        worker_status.worker(connection).withheld_dead_letters,
        [GroupOffset(*key, offset) for key, offset in sorted(offsets.items())],
        adoptions.counters_digest(connection),
    )


def _old_side(plan: Adoption) -> object:
    return plan.old_counters_digest, plan.offsets
