"""Java and Maven, the machine's or else conda-forge's, and the jars that a pom names."""

import hashlib
import os
import re
import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

from dataflow.demo import conda
from dataflow.errors import Fatal

_OLDEST_VERSION = 17


def runtime() -> Path:
    """The `java` program."""
    found = shutil.which("java")
    if found:
        # macOS has a `java` that only offers to install one, and so prints no version.
        banner = subprocess.run([found, "-version"], capture_output=True, text=True).stderr
        major = re.search(r'version "(\d+)', banner)
        if major and int(major[1]) >= _OLDEST_VERSION:
            return Path(found)
    return _from_conda() / "bin" / "java"


def jars(pom: Path) -> Path:
    """A folder of the pom's dependencies. The first call downloads them, and others wait for it."""
    cache = conda.cache_folder()
    folder = cache / f"jars-{hashlib.sha256(pom.read_bytes()).hexdigest()[:8]}"
    if not folder.exists():
        maven, java = shutil.which("mvn") or _from_conda() / "bin" / "mvn", runtime()
        with FileLock(cache / "jars.lock", mode=0o600):
            if not folder.exists():
                _download(maven, java, pom, folder)
    return folder


def _from_conda() -> Path:
    return conda.install("openjdk=21", "maven=3")


def _download(maven: str | Path, java: Path, pom: Path, folder: Path) -> None:
    unfinished = folder.with_suffix(".unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir()
    shutil.copy(pom, unfinished / "pom.xml")  # Maven writes beside it.
    # Maven must run on the Java that we checked, whichever JAVA_HOME names.
    environment = {name: value for name, value in os.environ.items() if name != "JAVA_HOME"}
    environment["PATH"] = os.pathsep.join([str(java.parent), *os.get_exec_path()])
    result = subprocess.run(
        [maven, "--batch-mode", "--quiet", "dependency:copy-dependencies", "-DoutputDirectory=."],
        cwd=unfinished,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if result.returncode:
        raise Fatal(f"Maven could not fetch what {pom.name} names:\n{result.stdout.strip()}")
    unfinished.rename(folder)
