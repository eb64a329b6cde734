"""Waiting for the lease, and knowing when there is no need to."""

import fcntl
import os
import re
from pathlib import Path
from time import sleep

from dataflow.telemetry.logs import log
from dataflow.worker.bytewax_compat import recovery
from dataflow.worker.lease import LOOK_SECONDS, Lease
from dataflow.worker.lifecycle import lifecycle
from dataflow.worker.run import Run
from dataflow.worker.state import Phase, state

# A variable, because the environment outlasts a restart in place.
_HOLDERS = "AGENT_PERFORMANCE_HOLDERS"
_REMEMBERED = 8  # a process may end before it has taken the lease from the one before


def new_lease(run: Run) -> Lease:
    """One that needn't wait for an earlier life of this worker, and that a stalled flow loses."""
    lease = Lease(run.settings, is_working=lambda: not state.stalled(run.settings.stall_seconds))
    earlier = os.environ.get(_HOLDERS, "").split()
    os.environ[_HOLDERS] = _with(lease.holder, earlier)
    if directory := run.options.recovery_directory:
        earlier += _sign(directory, lease.holder)
    lease.earlier = earlier
    lifecycle.before_exit = lease.close
    return lease


def wait_for(lease: Lease) -> None:
    """Blocks, on standby, for as long as another deployment has it."""
    while writer := lease.try_to_take():
        if state.enter(Phase.STANDBY):
            log.warning(
                "standby", message=f"Not writing: {writer} holds the lease. Will take over."
            )
        sleep(LOOK_SECONDS)
    state.enter(Phase.STARTING)


def _sign(directory: Path, holder: str) -> list[str]:
    """Returns the directory's earlier holders. The file's lock shows that they have ended."""
    with recovery.usable(directory):
        file = os.open(directory / "lease", os.O_RDWR | os.O_CREAT, 0o666)  # open until we end
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return []
        earlier = re.findall(r"[0-9a-f-]{36}", os.read(file, 1024).decode(errors="replace"))
        os.ftruncate(file, os.pwrite(file, _with(holder, earlier).encode(), 0))
    return earlier


def _with(holder: str, earlier: list[str]) -> str:
    return " ".join([holder, *earlier][:_REMEMBERED])
