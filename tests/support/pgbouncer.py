"""A real PgBouncer in transaction mode, in front of a test's server."""

import os
import shutil
import socket
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from dataflow.demo.child import Child
from dataflow.demo.ports import HOST, free_port

_CONFIG = """
[databases]
* = host={host} port={server_port}
[pgbouncer]
listen_addr = {host}
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = {folder}/users
pool_mode = transaction
default_pool_size = {size}
server_round_robin = 1
server_login_retry = 1
"""


class PgBouncer:
    """It hands out its sessions in turn, so whatever a client leaves in one soon shows."""

    def __init__(self, postgres, size=8):
        self.postgres, self.size, self.port = postgres, size, free_port()

    def url(self, direct):
        return direct.replace(f":{self.postgres.port}/", f":{self.port}/")

    def __enter__(self):
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        if program is None:
            pytest.fail("These tests need PgBouncer: apt-get install pgbouncer")
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pgbouncer-")))
            (folder / "users").write_text(f'"postgres" "{self.postgres.password}"\n')
            ports = {"host": HOST, "port": self.port, "server_port": self.postgres.port}
            (folder / "ini").write_text(_CONFIG.format(folder=folder, size=self.size, **ports))
            owner = []
            if os.geteuid() == 0:  # It refuses to run as root.
                shutil.chown(folder, "nobody")
                owner = ["--user=nobody"]
            child = Child([program, *owner, folder / "ini"], folder / "log")
            stack.callback(child.end, 9)
            child.wait_until_ready("PgBouncer", self._listens)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def _listens(self):
        with suppress(OSError), socket.create_connection((HOST, self.port)):
            return True
        return False
