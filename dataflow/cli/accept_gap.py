"""`agent-performance accept-gap`."""

from contextlib import closing

import click

from dataflow.cli.conventions import login, yes_option
from dataflow.errors import Fatal
from dataflow.kafka.cluster import Cluster
from dataflow.settings import Settings
from dataflow.store import positions, schema
from dataflow.store.connection import translated
from dataflow.worker.lease import Lease
from dataflow.worker.survey import accept_gaps, survey, with_compaction


@click.command("accept-gap")
@yes_option
def accept_gap(yes: bool) -> None:
    """Go on without events that Kafka removed before they were read.

    The counters will lack those events. The offsets, and who accepted their loss, are recorded
    in rewards.agent_performance_gaps.

    \b
    Example:
      agent-performance accept-gap --yes
    """
    settings = Settings.load()
    with translated(), closing(Lease(settings, "accept-gap")) as lease:
        if writer := lease.take_unless_in_use():
            raise Fatal(f"A worker is running: {writer}. A gap would stop it.")
        connection = lease.session()
        schema.migrate(connection)
        with connection.transaction():
            cluster = Cluster(settings)
            found = [with_compaction(cluster, each) for each in survey(connection, cluster)]
            gaps = [partition for partition in found if partition.gap]
            for partition in gaps:
                how = "Compacted" if partition.compacted_to else "Expired"
                click.echo(f"{how} unread: {partition.describe_gap()}")
            if gaps and not yes:
                click.confirm("Do without these events for good?", abort=True)
            accept_gaps(connection, gaps, login())
            positions.store(connection, [partition.opening(replay=False) for partition in found])
    click.echo("Accepted. The worker can start." if gaps else "There is no gap.")
