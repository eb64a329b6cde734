"""`agent-performance demo`."""

from pathlib import Path

import click

from dataflow.cli.parameters import FILE


@click.command()
@click.option(
    "--events",
    type=FILE,
    help="Your own events instead of the sample: JSON Lines, a JSON array or a Kafka tool's dump.",
)
@click.option("--keep", is_flag=True, help="Keep everything running until Ctrl-C.")
def demo(events: Path | None, keep: bool) -> None:
    """Run events through the flow, on a private Kafka and PostgreSQL.

    It needs no setup, and ignores your REWARDS_*, BYTEWAX_*, PG* and OTEL_* variables.
    """
    # Imported here so that the other commands don't wait for it.
    from dataflow.demo.demo import run

    run(events, keep=keep)
