"""A log that can't be written, and a recovery disk with no room."""

import fcntl
import os
import subprocess
import sys

import pytest

from tests.support.events import created
from tests.support.reference import fold
from tests.support.waiting import PATIENCE_SECONDS, wait_for
from tests.support.worker import Worker

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and tmpfs")

WORKER = [sys.executable, "-m", "bytewax.run", "dataflow.flow"]


@pytest.mark.parametrize("trouble", ["full disk", "closed pipe", "unread pipe"])
def test_worker_that_cannot_log_goes_on_and_stops_cleanly(deployment, trouble):
    database, deals = deployment.database, [created() for _ in range(50)]
    deployment.topics.send(*deals)
    reading, writing = os.pipe()
    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096)
    with open(reading) as reader, open(writing, "w") as pipe, open("/dev/full", "w") as full:  # noqa: PTH123
        if trouble == "closed pipe":
            reader.close()
        environment = deployment.environment(metrics_address="off")
        worker = subprocess.Popen(
            WORKER, env=environment, stderr=full if trouble == "full disk" else pipe
        )
        try:
            wait_for(
                lambda: database.has("agent_performance") and database.rows() == fold(deals), "rows"
            )
            worker.terminate()
            assert worker.wait(PATIENCE_SECONDS) == 0
        finally:
            worker.kill()


@pytest.mark.parametrize("when", ["at the start", "later"])
def test_full_recovery_disk_is_named_with_no_panic(deployment, when):
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode:
        pytest.skip("this machine allows no private mounts")
    (disk := deployment.directory / "disk").mkdir()
    fill = f"cat /dev/zero > {disk}/other 2>/dev/null"
    script = f'mount -t tmpfs -o size=80m x {disk}; {":" if when == "later" else fill}; exec "$@"'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", *WORKER]
    worker = Worker(
        [*command, "-r", disk, "-s", "1", "-b", "0"],
        deployment.environment(metrics_address="off"),
        deployment.directory / "worker.log",
    )
    deployment.workers.append(worker)
    if when == "later":
        worker.wait_for_log("caught-up")
        subprocess.run(fill.replace(str(disk), f"/proc/{worker.pid}/root{disk}"), shell=True)
        deployment.topics.send(created())

    assert f"-r {disk}: the disk is full" in worker.refusal()
    assert [line for line in worker.lines() if not line.startswith("{")] == []
