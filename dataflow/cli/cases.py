"""`agent-performance cases`."""

import click

from dataflow.cli import case_decisions, case_listings
from dataflow.cli.case_mappings import map_values
from dataflow.cli.standing_rules import standing_rule


@click.group(
    commands=[*case_listings.COMMANDS, *case_decisions.COMMANDS, map_values, standing_rule]
)
def cases() -> None:
    """See and decide dead letters and conflicts.

    Each has a case. The corrector decides what it can, and the rest wait here. None of these
    commands needs it to be running. `dlq` is the same, without the conflicts.

    \b
    Examples:
      agent-performance cases list
      agent-performance cases show 17
      agent-performance cases fix --group ToStatus.number=3 --set ToStatus=Paid --dry-run
    """
