"""`agent-performance init`."""

from contextlib import closing
from importlib.resources import files

import click

from dataflow.errors import Fatal
from dataflow.kafka.cluster import Cluster
from dataflow.settings import DatabaseSettings, KafkaSettings
from dataflow.store import ledger, schema
from dataflow.store.connection import session
from dataflow.worker.lease import Lease


@click.command()
@click.option("--print-sql", is_flag=True, help="Print the SQL for a new database; change nothing.")
@click.option("--print-grants", is_flag=True, help="Print the psql script of each role's grants.")
@click.option("--only", type=click.Choice(["database", "topics"]), help="Leave the other alone.")
def init(print_sql: bool, print_grants: bool, only: str | None) -> None:
    """Make the tables and our two topics.

    The worker does this by itself where it has the permissions. It is safe to repeat.

    \b
    Examples:
      agent-performance init
      agent-performance init --print-sql | psql -v ON_ERROR_STOP=1 "$OWNER_URL"
      agent-performance init --only topics
    """
    if print_sql:
        click.echo(schema.printable_sql())
    if print_grants:
        click.echo(files("dataflow.store").joinpath("grants.sql").read_text("utf-8"), nl=False)
    if print_sql or print_grants:
        return
    if only != "topics":
        _init_database(DatabaseSettings.load())
    if only != "database":
        settings = KafkaSettings.load()
        cluster = Cluster(settings)
        made = cluster.create_own_topics()
        for topic in (settings.dlq_topic, settings.corrected_topic):
            click.echo(f"Topic {topic} {'was made' if topic in made else 'is there'}.")
        for warning in cluster.mend_own_topics():
            click.echo(f"Warning: {warning}", err=True)


def _init_database(settings: DatabaseSettings) -> None:
    with session(settings) as connection, closing(Lease(settings, "init")) as lease:
        is_current = schema.is_current(connection)
        if (writer := lease.try_to_take() if is_current else lease.take_unless_in_use()) is None:
            schema.migrate(lease.session())
            ledger.build_indexes(lease.session())
        elif not schema.is_current(connection):
            raise Fatal(f"Stop the worker first: {writer} is writing.")
    click.echo("Schema rewards is up to date.")
