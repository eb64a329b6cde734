"""Programs from conda-forge, installed once into a cache folder, with no package manager.

scripts/bootstrap.py fetches Python itself through this module, so it must run on Python 3.8.
"""

from __future__ import annotations

import asyncio
import hashlib
import os
import re
import shutil
from pathlib import Path

import platformdirs
import rattler
from filelock import FileLock

from dataflow.errors import Fatal


def cache_folder() -> Path:
    """Where downloaded programs are kept. It is safe to delete when none of them is running."""
    if os.geteuid() == 0:
        # PostgreSQL drops to an unprivileged user, who can't enter /root. Unlike /tmp, only
        # root can have put anything here.
        return Path("/var/cache/agent-performance")
    return platformdirs.user_cache_path("agent-performance")


def install(*specs: str) -> Path:
    """Return a prefix that holds the packages, such as `postgresql=17`, under its `bin/`.

    The first call downloads them, and concurrent calls wait for it. Later calls need no network.
    """
    cache = cache_folder()
    prefix = cache / _prefix_name(specs)
    complete = prefix / ".complete"
    if complete.exists():
        return prefix

    # Root may have a strict umask, and another user has to run these files.
    umask = os.umask(0o022)
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "install.lock", mode=0o600):
            if not complete.exists():
                # A prefix can't be moved into place, since its path is written into its files.
                shutil.rmtree(prefix, ignore_errors=True)
                asyncio.run(_download(specs, prefix, cache))
                complete.touch()
    except Exception as error:  # Rattler's errors have no common base class.
        cause = " ".join(str(error).split())
        raise Fatal(
            f"Could not install {' '.join(specs)} from conda-forge into {cache}: {cause}"
        ) from error
    finally:
        os.umask(umask)
    return prefix


def _prefix_name(specs: tuple[str, ...]) -> str:
    package = re.split(r"[^\w-]", specs[0])[0]
    return f"{package}-{hashlib.sha256(repr(sorted(specs)).encode()).hexdigest()[:8]}"


async def _download(specs: tuple[str, ...], prefix: Path, cache: Path) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)
