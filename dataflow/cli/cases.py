"""`agent-performance cases`."""

import click

from dataflow.cli import case_decisions, case_listings
from dataflow.cli.model import model
from dataflow.cli.standing_rules import standing_rule


@click.group(commands=[*case_listings.COMMANDS, *case_decisions.COMMANDS, standing_rule, model])
def cases() -> None:
    """See and decide dead letters, conflicts and unknown statuses.

    Each has a case. The corrector decides what it can, and the rest wait here. None of these
    commands needs it to be running. `dlq` is `cases` with --dead-letters.

    \b
    Examples:
      agent-performance cases list
      agent-performance cases show 17
      agent-performance cases fix --group ToStatus.number=3 --set ToStatus=Paid --dry-run
    """
