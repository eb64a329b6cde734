"""`agent-performance dlq`."""

import re
from datetime import UTC, datetime, timedelta

import click

from dataflow.cli.cases import cases
from dataflow.cli.conventions import confirm, json_option, print_json, print_table, yes_option
from dataflow.correction.cases import trimming
from dataflow.correction.intake.dlq import Dlq
from dataflow.settings import Settings
from dataflow.store.connection import session
from dataflow.telemetry import logs

_FILTER = {name: {"dead_letters": True} for name in cases.commands}
_UNITS = {"d": "days", "h": "hours"}


@click.group(commands=dict(cases.commands), context_settings={"default_map": _FILTER})
def dlq() -> None:
    """See, replay, mend and delete dead letters.

    All but `trim` are the commands of `cases`, with --dead-letters. None needs the corrector.

    \b
    Examples:
      agent-performance dlq list
      agent-performance dlq show 17
      agent-performance dlq replay --all --dry-run
    """


def _age(text: str) -> timedelta:
    if not (parts := re.fullmatch(r"([0-9]{1,5})([dh])", text)):
        raise ValueError("give days or hours, such as 90d or 12h.")
    return timedelta(**{_UNITS[parts[2]]: int(parts[1])})


@dlq.command()
@click.option("--older-than", required=True, type=_age, metavar="AGE", help="Such as 90d or 12h.")
@click.option("--dry-run", is_flag=True, help="Only show what would be deleted.")
@yes_option
@json_option
def trim(older_than: timedelta, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Delete old dead letters whose cases are settled.

    The cases stay, but the raw messages are gone for good. Kafka deletes only from the start of a
    partition, so a letter whose case is unsettled also keeps those after it.

    \b
    Examples:
      agent-performance dlq trim --older-than 90d --dry-run
      agent-performance dlq trim --older-than 90d --yes
    """
    settings, before = Settings.load(), datetime.now(UTC) - older_than
    logs.configure("warning")
    topic, trims = Dlq(settings), None
    with session(settings) as connection:
        if dry_run or not yes:
            trims = trimming.preview(connection, topic, before)
        if trims is None or (not dry_run and _agree(trims, as_json)):
            trims = trimming.apply(connection, topic, before, trims)
    letters = sum(each.letters for each in trims)
    if as_json:
        print_json({"applied": bool(letters) and not dry_run, "partitions": trims})
        return
    if dry_run or yes:
        _show(trims, "To delete" if dry_run else "Deleted")
    click.echo(f"Dead letters {'that would be ' * dry_run}deleted: {letters:,}.")


def _agree(trims: list[trimming.Trim], as_json: bool) -> bool:
    """Whether there is anything to delete. Raises Fatal without consent."""
    if not as_json:
        _show(trims, "To delete")
    if letters := sum(each.letters for each in trims):
        confirm(f"Delete {letters:,} of the dead letters for good?", yes=False)
    return bool(letters)


def _show(trims: list[trimming.Trim], heading: str) -> None:
    rows = [(each.partition, each.letters, each.held_back, _obstacle(each)) for each in trims]
    print_table("Old dead letters", ["Partition", heading, "Held back", "Held back by"], rows)


def _obstacle(trim: trimming.Trim) -> str | None:
    if not trim.held_back:
        return None
    case = trim.waits_for_case
    return f"case {case}, which is unsettled" if case else "a letter with no case: run `dlq list`"
