"""The demo, from start to end."""

import shlex
import signal
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from rich.console import Console

from dataflow import console as web
from dataflow.admin.backfill.event_files import read_events
from dataflow.admin.backfill.message import Message
from dataflow.demo import mending, report
from dataflow.demo.sandbox import Sandbox
from dataflow.demo.summary import process
from dataflow.demo.traffic import Traffic
from dataflow.errors import Fatal

SAMPLE = Traffic(19_999, rows=500, invalid=0.005, conflicts=0.0005, unknown_statuses=0.0005)

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class _Interrupted(SystemExit):
    pass


def run(events: Path | None, *, keep: bool) -> None:
    for number in _STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Honour nohup.
            signal.signal(number, _interrupt)

    messages: Iterable[Message] = read_events(events) if events else mending.with_typo(SAMPLE)
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = 200  # So that an id or an amount stays on one line, for grep.

    progress = Console(stderr=True).status("Starting PostgreSQL and Kafka")
    with progress, Sandbox() as sandbox:
        summary = process(
            sandbox, messages, lambda sent: progress.update(f"Running the flow: {sent:,} events")
        )
        progress.update("Running the corrector")
        mended = mending.mend(sandbox) if summary.dead_letters else None
        progress.stop()
        for table in report.tables(summary):
            console.print(table, "")
        if mended:
            for part in report.corrections(mended, summary.dead_letters.total()):
                console.print(part, "")
        if keep:
            _keep(sandbox, console)


def _keep(sandbox: Sandbox, console: Console) -> None:
    worker, metrics_url = sandbox.go_live()
    sandbox.start_corrector(stop_at_end=False)
    lines = [
        "Kafka, PostgreSQL, the worker and the corrector are running. From another shell:",
        "",
        *(f"export {name}={shlex.quote(value)}" for name, value in sandbox.settings.items()),
        "agent-performance cases list",
        "",
        *(sandbox.start_console() if web.is_installed() else [web.INSTALL]),
        f"Metrics: {metrics_url}",
        f"Log: {sandbox.log}",
        "This Kafka keeps only 5 MB of each partition, so send larger loads in parts.",
        "Press Ctrl-C to stop everything and delete the data.",
    ]
    with suppress(_Interrupted):
        console.print("\n".join(lines), soft_wrap=True)
        sandbox.wait_for(worker)
        raise Fatal("The worker was stopped, so the demo has ended too.")


def _interrupt(number: int, _: object) -> None:
    for each in _STOP_SIGNALS:
        signal.signal(each, signal.SIG_IGN)  # A second Ctrl-C must not cut the clean-up short.
    raise _Interrupted(128 + number)
