"""A child process that never outlives its owner."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from dataflow.errors import Fatal

# `read` fails when the pipe closes, which the system does however the owner ends, kill -9 too.
_WATCH = 'read -r _ || { kill -s "$1" "$2"; kill -s CONT "$2"; }'

_SETTINGS = ("REWARDS_", "BYTEWAX_", "PG", "OTEL_")


def bare_environment() -> dict[str, str]:
    """Ours, without the user's own settings, which might reach a real deployment."""
    return {k: v for k, v in os.environ.items() if not k.upper().startswith(_SETTINGS)}


class Child:
    """Starts `command` with its output appended to `log`. `options` go to `subprocess.Popen`.

    It has a session of its own, so Ctrl-C reaches only the owner, which then stops things in
    order. If the owner dies first, the child is sent `last_signal`.
    """

    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        last_signal: signal.Signals = signal.SIGKILL,
        **options: Any,
    ) -> None:
        self.log = log
        self._last_signal = last_signal
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **options,
            )
        self._watcher = subprocess.Popen(
            ["/bin/sh", "-c", _WATCH, "sh", last_signal.name.removeprefix("SIG"), str(self.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    @property
    def pid(self) -> int:
        return self.process.pid

    def poll(self) -> int | None:
        """The exit code, or None while it runs."""
        code = self.process.poll()
        if code is not None and self._watcher.returncode is None:
            self._watcher.communicate(b"\n")  # The pid may now be given to a stranger.
        return code

    def wait_until_ready(self, name: str, answers: Callable[[], bool], seconds: float = 90) -> None:
        """Blocks until `answers()`. Ends the child and raises `Fatal` if that never comes."""
        deadline = time.monotonic() + seconds
        try:
            while not answers():
                if self.poll() is not None or time.monotonic() > deadline:
                    tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-20:])
                    raise Fatal(f"{name} did not start. Its log ends:\n{tail}")
                time.sleep(0.05)
        except BaseException:
            self.end()
            raise

    def end(self, first_signal: signal.Signals | None = None, seconds: float = 30) -> None:
        """Sends the signal and blocks until the child is gone, killing it after `seconds`."""
        self.process.send_signal(first_signal or self._last_signal)
        self.process.send_signal(signal.SIGCONT)  # It may be frozen.
        try:
            self.process.wait(seconds)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self.poll()
