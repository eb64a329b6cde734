"""What every command does alike. Results go to stdout; progress and questions to stderr."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from decimal import Decimal
from getpass import getuser
from typing import Any

import click

from dataflow.admin.reports.display import figure, to_json
from dataflow.errors import Fatal

Decorator = Callable[[Any], Any]

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
yes_option = click.option("--yes", is_flag=True, help="Don't ask.")


def options(*decorators: Decorator) -> Decorator:
    """Several options as one decorator, in the order of the help."""

    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def login() -> str:
    try:
        return getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return f"uid {os.getuid()}"


def print_json(value: object) -> None:
    click.echo(to_json(value, indent=2))


def cell(value: object) -> str:
    """A value for people. Amounts aren't rounded, and no text can steer the terminal."""
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case int() | Decimal():
            return figure(value)
        case datetime():
            return f"{value.astimezone(UTC):%Y-%m-%d %H:%M:%S}Z"
    text = str(value)
    return text if text.isprintable() else repr(text)[1:-1]


def print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Numbers go to the right. A table with no rows prints nothing, nor does an empty column.

    Not rich's table, which breaks ids in two and takes a second for a thousand lines.
    """
    columns = []
    for header, values in zip(headers, zip(*rows, strict=True), strict=False):
        texts = [cell(value) for value in values]
        if any(texts):
            width = max(len(header), *map(len, texts))
            numeric = any(type(value) in (int, Decimal) for value in values)
            pad = str.rjust if numeric else str.ljust
            columns.append([pad(text, width) for text in (header, *texts)])
    if columns:
        head, *lines = ("  ".join(line).rstrip() for line in zip(*columns, strict=True))
        top = click.style(cell(title), bold=True), click.style(head, underline=True)
        click.echo("\n".join((*top, *lines, "")))


@contextmanager
def progress(description: str) -> Iterator[Callable[[int, int | None], None]]:
    """A bar, on a terminal only. Call what it yields with (done, total), total None if unknown."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    # Lines printed meanwhile go above the bar, unless they are bound for a file.
    console = Console(stderr=True, soft_wrap=True)
    with Progress(console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bars:
        bar = bars.add_task(description, total=None)
        yield lambda done, total: bars.update(bar, completed=done, total=total)


def confirm(question: str, *, yes: bool) -> None:
    """Returns only with consent."""
    try:
        if yes or click.confirm(question, err=True):
            return
    except click.Abort:
        click.echo(err=True)
    raise Fatal("Not confirmed, so nothing was changed. In a script, pass --yes.")
