"""docs/first-hour.md, followed as it is written."""

import os
import re
import signal
import subprocess
import sysconfig
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from dataflow.demo.child import Child, bare_environment
from tests.support.waiting import wait_for

PAGE = Path(__file__).parents[2] / "docs/first-hour.md"


def steps():
    """Each block of commands, with the output that is shown right after it, if any."""
    return re.findall(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", PAGE.read_text(), re.DOTALL)


def shows(shown, output):
    """Whether it is that output, apart from spacing and rules. `…` stands for any text."""
    shown, output = (" ".join(text.replace("─", "").split()) for text in (shown, output))
    pattern = ".*".join(re.escape(part.strip()) for part in shown.split("…"))
    return re.fullmatch(pattern, output)


class Reader:
    """Somebody at a shell, which keeps its variables and functions from one block to the next."""

    def __init__(self, folder, scratch, cleanup):
        self._folder, self._cleanup = folder, cleanup
        path = f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"
        self._environment = bare_environment() | {"PATH": path, "TMPDIR": scratch}

    def run(self, commands):
        result = subprocess.run(
            ["bash", "-aec", f"{commands}\nenv -0 > environment"],
            cwd=self._folder,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert result.returncode == 0, commands + result.stdout
        variables = (self._folder / "environment").read_text().split("\0")[:-1]
        self._environment = dict(variable.split("=", 1) for variable in variables)
        return result.stdout

    def leave_running(self, commands):
        """Starts the demo in another shell, and pastes its `export` lines into this one."""
        *first, last = commands.splitlines()
        self.run("\n".join(first))
        log = self._folder / "demo.log"
        demo = Child(["bash", "-c", f"exec {last}"], log, cwd=self._folder, env=self._environment)
        self._cleanup.callback(demo.end, signal.SIGINT)
        demo.wait_until_ready("The demo", lambda: "Ctrl-C" in log.read_text(), seconds=180)
        self.run("\n".join(re.findall("^export .*", log.read_text(), re.MULTILINE)))
        return log.read_text()


@pytest.fixture
def reader(tmp_path):
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as cleanup:
        Path(scratch).chmod(0o755)  # Under root, PostgreSQL runs as another user.
        yield Reader(tmp_path, scratch, cleanup)


@pytest.mark.timeout(600)
def test_every_command_of_the_first_hour_prints_what_the_page_shows(reader):
    assert sum(bool(shown) for _, shown in steps()) == PAGE.read_text().count("```text") > 0
    for commands, shown in steps():
        if "cases list" in commands:
            wait_for(lambda c=commands: "open" in reader.run(c), "the corrector to open the case")
        output = reader.leave_running(commands) if "--keep" in commands else reader.run(commands)
        assert not shown or shows(shown, output), f"{commands}printed:\n{output}"
