"""The shell function of docs/deploy.md, with a kubectl that only tells what it was asked."""

import os
import pty
import re
import subprocess
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs/deploy.md").read_text()


def test_the_wrapper_asks_for_a_terminal_only_when_its_output_goes_to_one():
    [wrapper] = re.findall(r"^agent-performance\(\) \{.*?^\}", PAGE, re.DOTALL | re.MULTILINE)
    script = f'kubectl() {{ echo "$@" >&2; }}\n{wrapper}\nagent-performance verify --json'
    ours, terminal = pty.openpty()

    def options(stdout):
        shell = ["bash", "-c", script]
        asked = subprocess.run(shell, stdin=terminal, stdout=stdout, stderr=subprocess.PIPE)
        return asked.stderr.decode().partition(" deployment/")[0]

    assert (options(terminal), options(subprocess.PIPE)) == ("exec -it", "exec -i")
    os.close(ours)
    os.close(terminal)
