"""Create an empty .venv on CPython 3.12, with uv in .tools to fill it.

Runs on any Python from 3.8 with only the standard library, as root or not.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = ROOT / ".tools"
UV = TOOLS / "bin" / "uv"
CONDA_PYTHON = """
import sys
from dataflow.errors import Fatal
from dataflow.demo.conda import install
try:
    print(install("python=3.12") / "bin" / "python")
except Fatal as error:
    sys.exit(str(error))
"""
# Its own bytecode is stale once unpacked. Where Python may write none, that slows every start.
COMPILE_STANDARD_LIBRARY = """
import compileall, re, sysconfig
unused = re.compile("site-packages|idlelib|lib2to3|/tests?/")
compileall.compile_dir(sysconfig.get_path("stdlib"), quiet=2, rx=unused, workers=0)
"""


def run(*command: str | Path, cwd: Path = ROOT, imports: list[Path] | None = None) -> str:
    """Return what the command prints. `imports` is the whole of its PYTHONPATH."""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, imports or []))}
    return subprocess.check_output(command, cwd=cwd, env=environment, text=True).strip()


def pip_wheels(scratch: Path) -> list[Path]:
    """The wheels to run pip from: none if this Python has pip already."""
    if find_spec("pip"):
        return []
    ensurepip = find_spec("ensurepip")
    if ensurepip and ensurepip.origin:
        bundled = list(Path(ensurepip.origin).parent.glob("_bundled/pip-*.whl"))
        if bundled:
            return bundled
    if not shutil.which("apt-get"):
        sys.exit(f"{sys.executable} has neither pip nor ensurepip. Install pip and try again.")

    # Debian and Ubuntu package pip apart. With lists of our own, fetching it needs no root.
    (scratch / "partial").mkdir()
    apt = ["apt-get", "-qq", "-o", f"Dir::State::Lists={scratch}", "-o", f"Dir::Cache={scratch}"]
    scratch.chmod(0o755)
    run(*apt, "update")
    run(*apt, "download", "^python3?-pip-whl$", cwd=scratch)
    for package in scratch.glob("*.deb"):
        run("dpkg-deb", "--extract", package, scratch / "unpacked")
    return list(scratch.glob("unpacked/usr/share/python-wheels/*.whl"))


def install_uv() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        options = ["--quiet", "--upgrade", "--disable-pip-version-check", "--only-binary=:all:"]
        pip = [sys.executable, "-m", "pip", "install", *options]
        run(*pip, "--target", TOOLS, "uv", imports=pip_wheels(Path(scratch)))


def python_for_the_project() -> str:
    """Conda-forge's build is optimised, so it is preferred even to a 3.12 on the machine."""
    libraries = TOOLS / "conda"
    try:
        options = ["--quiet", "--only-binary=:all:", "--python", sys.executable]
        needs = ["py-rattler", "filelock", "platformdirs"]
        run(UV, "pip", "install", "--no-config", *options, "--target", libraries, *needs)
        python = run(sys.executable, "-c", CONDA_PYTHON, imports=[libraries, ROOT])
        run(python, "-c", COMPILE_STANDARD_LIBRARY)
        return python
    except subprocess.CalledProcessError:
        print("No Python from conda-forge. Looking for another 3.11 or 3.12.", file=sys.stderr)
        return ">=3.11,<3.13"


def main() -> None:
    os.environ["PIP_ROOT_USER_ACTION"] = "ignore"
    try:
        print("Fetching uv and CPython 3.12", file=sys.stderr)
        install_uv()
        run(UV, "venv", "--quiet", "--clear", "--python", python_for_the_project(), ".venv")
    except subprocess.CalledProcessError as error:
        sys.exit(f"{Path(error.cmd[0]).name} failed, for the reason above. It is safe to retry.")


if __name__ == "__main__":
    main()
