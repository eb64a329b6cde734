"""A real, private PostgreSQL on loopback."""

import os
import pwd
import re
import secrets
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import psycopg

from dataflow.demo import conda
from dataflow.demo.child import Child
from dataflow.demo.ports import HOST, free_port
from dataflow.errors import Fatal

_OLDEST_VERSION = 14


class Postgres:
    """`with Postgres(directory) as pg:` gives a running server at `pg.url`, as its superuser.

    The data is scratch: it lasts through `stop`, `crash` and `start`, and goes with the block.
    `settings` are server parameters; `fsync=False` trades safety from power loss for speed.
    """

    def __init__(
        self, directory: Path, *, fsync: bool = True, settings: Mapping[str, str] | None = None
    ) -> None:
        self.port = free_port()
        self.password = secrets.token_hex(16)
        self.log = directory.absolute() / "postgres.log"
        self._settings = {
            "listen_addresses": HOST,
            "port": str(self.port),
            "unix_socket_directories": "",
            "fsync": "on" if fsync else "off",
            **(settings or {}),
        }
        self._server: Child | None = None

    @property
    def url(self) -> str:
        return self.url_of("postgres")

    def url_of(self, database: str) -> str:
        return f"postgresql://postgres:{self.password}@{HOST}:{self.port}/{database}"

    @property
    def pid(self) -> int:
        assert self._server, "PostgreSQL is not running"
        return self._server.pid

    def __enter__(self) -> Self:
        self.programs = _programs()
        with ExitStack() as stack:
            self._home = _new_home(self.log.parent)
            stack.callback(shutil.rmtree, self._home)
            self._create()
            self.start()
            stack.callback(self.crash)  # Nothing is kept, so nothing is worth a checkpoint.
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def start(self) -> None:
        """Blocks until it accepts connections, on the same port as before. Harmless if running."""
        if self._server:
            return
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        command = [str(self.programs / "postgres"), "-D", "data", *settings]
        server = Child(command, self.log, signal.SIGQUIT, cwd=self._home, **_as_owner())
        server.wait_until_ready("PostgreSQL", self._answers)
        self._server = server

    def stop(self) -> None:
        """A clean shutdown that drops its clients."""
        self._end(signal.SIGINT)

    def crash(self) -> None:
        """Every server process dies at once, and the next start recovers from the log."""
        self._end(signal.SIGQUIT)

    def _end(self, how: signal.Signals) -> None:
        if self._server:
            self._server.end(how)
            self._server = None

    def _create(self) -> None:
        password = self._home / "password"
        password.write_text(self.password)
        password.chmod(0o644)  # Its folder is private.
        options = "-D data -U postgres -A scram-sha-256 -E UTF8 --locale=C --pwfile=password -N"
        result = subprocess.run(
            [self.programs / "initdb", *options.split()],
            cwd=self._home,
            capture_output=True,
            text=True,
            **_as_owner(),
        )
        password.unlink()
        if result.returncode:
            raise Fatal(f"PostgreSQL's initdb failed: {result.stderr.strip()}")

    def _answers(self) -> bool:
        try:
            psycopg.connect(self.url, connect_timeout=5).close()
        except psycopg.OperationalError:
            return False
        return True


def _as_owner() -> dict[str, Any]:
    """`Popen` options for the server's programs, which refuse to run as root."""
    # Without a valid locale in its environment the server won't start on macOS.
    options: dict[str, Any] = {"env": {"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC"}}
    if os.geteuid() == 0:
        nobody = pwd.getpwnam("nobody")
        options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    return options


def _owner_reaches(path: Path) -> bool:
    return subprocess.run(["test", "-x", path], **_as_owner()).returncode == 0


def _new_home(directory: Path) -> Path:
    """A private folder for the server: in `directory`, unless that is closed to its user."""
    directory.mkdir(parents=True, exist_ok=True)
    parent = next(
        path for path in (directory, tempfile.gettempdir(), "/tmp") if _owner_reaches(Path(path))
    )
    home = Path(tempfile.mkdtemp(prefix="postgres-", dir=parent))
    owner = _as_owner()
    os.chown(home, owner.get("user", -1), owner.get("group", -1))
    return home


def _programs() -> Path:
    """The folder of the machine's server programs, else of conda-forge's."""
    on_path = shutil.which("initdb")
    candidates = [Path(on_path).resolve().parent] if on_path else []
    # Debian and Red Hat keep them off the PATH.
    for pattern in ("lib/postgresql/*/bin", "pgsql-*/bin"):
        candidates += sorted(Path("/usr").glob(pattern), reverse=True)
    return next(filter(_is_usable, candidates), None) or conda.install("postgresql=17") / "bin"


def _is_usable(programs: Path) -> bool:
    if not all(_owner_reaches(programs / name) for name in ("initdb", "postgres")):
        return False
    banner = subprocess.check_output([programs / "postgres", "--version"], text=True)
    major = re.search(r"\d+", banner)
    return major is not None and int(major[0]) >= _OLDEST_VERSION
