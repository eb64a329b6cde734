"""`agent-performance dlq`."""

import click

from dataflow.cli.cases import cases

_FILTER = {name: {"dead_letters": True} for name in cases.commands}


@click.group(commands=cases.commands, context_settings={"default_map": _FILTER})
def dlq() -> None:
    """See, replay and mend dead letters.

    These are the commands of `cases`, with --dead-letters. None needs the corrector.

    \b
    Examples:
      agent-performance dlq list
      agent-performance dlq show 17
      agent-performance dlq replay --all --dry-run
    """
