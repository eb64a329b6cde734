"""A real Prometheus on loopback, with the project's rules."""

import json
import shutil
import subprocess
import urllib.parse
import urllib.request
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import yaml
from filelock import FileLock

from dataflow.demo.child import Child
from dataflow.demo.conda import cache_folder
from dataflow.demo.ports import HOST, free_port
from tests.support.waiting import PATIENCE_SECONDS

ROOT = Path(__file__).parents[2]
MONITORING = ROOT / "k8s/monitoring"
_GROUPS = yaml.safe_load((MONITORING / "rules.yaml").read_text())["spec"]["groups"]
ALERTS = {rule["alert"]: rule for group in _GROUPS for rule in group["rules"]}
WORKER_ALERTS = {rule["alert"]: rule for rule in _GROUPS[0]["rules"]}

_http = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def write_plain_rules(directory):
    """The rules file that the Prometheus Operator would make of the PrometheusRule."""
    path = directory / "rules.yaml"
    path.write_text(yaml.safe_dump({"groups": _GROUPS}))
    return path


def programs():
    """`prometheus` and `promtool`: the machine's, or else Debian's. conda-forge has no promtool."""
    found = {name: shutil.which(name) for name in ("prometheus", "promtool")}
    if all(found.values()):
        return found
    if not shutil.which("apt-get"):
        pytest.fail("Install Prometheus, so that `prometheus` and `promtool` are on the PATH.")
    folder = cache_folder() / "prometheus-deb"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            _unpack(folder)
    return {name: folder / name for name in found}


def _unpack(folder):
    """Unpacked, not installed: that needs no root, and starts no service."""
    with TemporaryDirectory(dir=folder.parent) as scratch:

        def run(*command):
            done = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            return done.stdout

        Path(scratch, "partial").mkdir()
        private = ["-o", f"Dir::State::Lists={scratch}", "-o", f"Dir::Cache={scratch}"]
        run("apt-get", *private, "update")
        # From Debian 13 on, promtool is a package of its own.
        listed = run("apt-cache", *private, "search", "--names-only", "^(prometheus|promtool)$")
        run("apt-get", *private, "download", *(line.split()[0] for line in listed.splitlines()))
        for package in Path(scratch).glob("*.deb"):
            run("dpkg-deb", "--extract", package, "files")
        Path(scratch, "files/usr/bin").rename(folder)


class Prometheus:
    """Scrapes the workers at `addresses` every second, and evaluates the rules more often still."""

    def __init__(self, program, directory, addresses):
        self._address = f"{HOST}:{free_port()}"
        targets = {"targets": addresses, "labels": {"namespace": "rewards"}}
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "200ms"},
            "rule_files": [str(write_plain_rules(directory))],
            "scrape_configs": [{"job_name": "worker", "static_configs": [targets]}],
        }
        (directory / "prometheus.yaml").write_text(yaml.safe_dump(config))
        command = [program, "--config.file=prometheus.yaml", "--storage.tsdb.path=tsdb"]
        command += [f"--web.listen-address={self._address}"]
        self._child = Child(command, directory / "prometheus.log", cwd=directory)

    def __enter__(self):
        self._child.wait_until_ready("Prometheus", self._answers)
        return self

    def __exit__(self, *_):
        self._child.end()

    def query(self, expression):
        """The value of each series now."""
        return [float(each["value"][1]) for each in self._ask("query", query=expression)["result"]]

    def alerts(self):
        """`{name: state}` of those that are pending or firing."""
        return {
            each["labels"]["alertname"]: each["state"] for each in self._ask("alerts")["alerts"]
        }

    def _ask(self, path, **parameters):
        url = f"http://{self._address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        with _http.open(url, timeout=PATIENCE_SECONDS) as response:
            return json.load(response)["data"]

    def _answers(self):
        with suppress(OSError):
            return self.query("vector(1)") == [1]
        return False
