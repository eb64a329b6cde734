"""Installing and compiling the peers that need it, once for each version of their sources."""

import hashlib
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from dataflow.demo import java
from dataflow.errors import Fatal

PEERS = Path(__file__).parent / "peers"

_JVM_OPTIONS = [
    "-XX:+UseParallelGC",  # throughput, not pauses
    "-XX:+ExitOnOutOfMemoryError",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
    "--add-opens=java.base/java.util=ALL-UNNAMED",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
]


@cache
def python_peer(module: str, work: Path) -> list[str | Path]:
    """The command that runs it, in an environment of its own if it lists requirements."""
    python, requirements = sys.executable, PEERS / f"{module}.requirements.txt"
    if requirements.exists():
        folder = _folder(work, module, [requirements])
        python, uv = folder / "bin" / "python", [sys.executable, "-m", "uv"]
        _build(
            folder,
            [*uv, "venv", "--clear", "--python", sys.executable, folder],
            [*uv, "pip", "install", "--compile-bytecode", "--python", python, "-r", requirements],
        )
    return [python, "-m", f"bench.peers.{module}"]


@cache
def java_peer(name: str, work: Path) -> list[str | Path]:
    """The command that runs it, which doesn't yet set its heap."""
    own, runtime = PEERS / "java" / name, java.runtime().resolve()
    sources = sorted([*own.glob("*.java"), *PEERS.glob("java/common/*.java")])
    jars, folder = java.jars(own / "pom.xml") / "*", _folder(work, name, sources)
    _build(folder, [runtime.with_name("javac"), "-proc:none", "-cp", jars, "-d", folder, *sources])
    return [runtime, *_JVM_OPTIONS, "-cp", f"{folder}:{jars}", "bench.Main"]


def _folder(work: Path, name: str, sources: list[Path]) -> Path:
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources))
    return work / "builds" / f"{name}-{digest.hexdigest()[:8]}"


def _build(folder: Path, *commands: Sequence[str | Path]) -> None:
    complete = folder / ".complete"
    if complete.exists():
        return
    print(f"Building {folder.name}", flush=True)
    for command in commands:
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            raise Fatal(f"Could not build {folder.name}:\n{result.stderr.strip()}")
    complete.touch()
