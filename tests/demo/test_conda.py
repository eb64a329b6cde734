import os
import stat
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from dataflow.demo import conda
from dataflow.errors import Fatal

PACKAGE, ITS_FILE = "ca-certificates", "ssl/cacert.pem"


def install_into(cache, spec=PACKAGE):
    os.umask(0o077)
    conda.cache_folder = lambda: cache
    return conda.install(spec)


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        yield pool


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("conda") / "cache"


def test_concurrent_installs_share_one_prefix_that_another_user_can_read(processes, cache):
    (prefix,) = set(processes.map(install_into, [cache, cache]))
    for path in (cache, prefix, (prefix / ITS_FILE).parent, prefix / ITS_FILE):
        assert path.stat().st_mode & (stat.S_IROTH | stat.S_IWOTH) == stat.S_IROTH


def test_an_interrupted_install_is_done_again(processes, cache):
    prefix = processes.submit(install_into, cache).result()
    (prefix / ".complete").unlink()
    (prefix / ITS_FILE).unlink()
    assert (processes.submit(install_into, cache).result() / ITS_FILE).exists()


def test_a_failed_install_names_the_package(processes, cache):
    with pytest.raises(Fatal, match=f"Could not install {PACKAGE}<0 from conda-forge"):
        processes.submit(install_into, cache, f"{PACKAGE}<0").result()
