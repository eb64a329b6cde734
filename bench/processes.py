"""Running a contestant's processes, and what they and the servers use."""

import re
import resource
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import psutil

from bench.check import Failed
from dataflow.demo.child import Child, bare_environment

ROOT = Path(__file__).parents[1]

_high_water_mark = re.compile(r"VmHWM:\s*(\d+) kB")


class Command(NamedTuple):
    arguments: Sequence[str | Path]
    settings: Mapping[str, str]
    wrapper: Sequence[str] = ()


class Processes:
    """They start together, log to `folder`, and are gone when the block ends."""

    def __init__(self, commands: Sequence[Command], folder: Path) -> None:
        inherited = {k: v for k, v in bare_environment().items() if k[:4].upper() != "QUIX"}
        self._wrapped = any(command.wrapper for command in commands)
        self._peaks: dict[int, int] = {}
        self._children = []
        for number, command in enumerate(commands):
            log = folder / f"process-{number}.log"
            log.write_bytes(b"")
            arguments = [*command.wrapper, *command.arguments]
            environment = {**inherited, **command.settings}
            self._children.append(Child(arguments, log, cwd=ROOT, env=environment))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._signal(signal.SIGKILL)
        for child in self._children:
            child.end()

    @property
    def peak_megabytes(self) -> float:
        """The sum of each one's peak resident memory."""
        for child in self._children:
            if child.poll() is None:
                self._look_at(child)
        return sum(self._peaks.values()) * 1024 / 1e6

    def cpu_seconds(self) -> float:
        return sum(tree_cpu_seconds(child.pid) for child in self._children)

    def logged(self, pattern: bytes) -> bool:
        return all(re.search(pattern, child.log.read_bytes()) for child in self._children)

    def finish(self, seconds: float) -> None:
        self.wait_until(self._ended, seconds, "end")

    def stop(self) -> None:
        self._signal(signal.SIGTERM)
        self.finish(120)

    def wait_until(self, condition: Callable[[], bool], seconds: float, what: str) -> None:
        deadline = time.monotonic() + seconds
        while True:
            ended = self._ended()
            for child in self._children:
                self._look_at(child)
            if condition():
                return
            if ended or time.monotonic() > deadline:
                raise _failure(self._children[0], f"didn't {what}")
            time.sleep(0.02)

    def _ended(self) -> bool:
        ended = all(child.poll() is not None for child in self._children)
        for child in self._children:
            # A profiler's exit code says little about the program under it.
            if child.poll() and not self._wrapped:
                raise _failure(child, f"exited with {child.poll()}")
        return ended

    def _look_at(self, child: Child) -> None:
        with suppress(OSError):
            if found := _high_water_mark.search(Path(f"/proc/{child.pid}/status").read_text()):
                self._peaks[child.pid] = max(self._peaks.get(child.pid, 0), int(found[1]))

    def _signal(self, number: signal.Signals) -> None:
        """To the program under a wrapper, which then gets to write what it has found."""
        for child in self._children:
            if child.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    process = psutil.Process(child.pid)
                    for each in (self._wrapped and process.children()) or [process]:
                        each.send_signal(number)


def run_to_end(commands: Sequence[Command], folder: Path, seconds: float) -> dict[str, float]:
    """Returns how long they took, and their memory."""
    began = time.monotonic()
    with Processes(commands, folder) as processes:
        processes.finish(seconds)
    return {"seconds": time.monotonic() - began, "peak_mb": processes.peak_megabytes}


def _failure(child: Child, what: str) -> Failed:
    tail = child.log.read_text(errors="replace").splitlines()[-12:]
    return Failed("\n".join([f"{what}. {child.log} ends:", *(line[:300] for line in tail)]))


def tree_cpu_seconds(pid: int) -> float:
    """Of a process and all its descendants, living or not."""
    root, total = psutil.Process(pid), 0.0
    for process in [*root.children(recursive=True), root]:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def ended_cpu_seconds() -> float:
    """Of all our children that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
