"""One process of the real command, seen from outside: its log, metrics, signals and exit code."""

import json
import signal
import urllib.error
import urllib.request
from contextlib import contextmanager

import pytest
from prometheus_client.parser import text_string_to_metric_families

from dataflow.demo.child import Child
from tests.support.waiting import PATIENCE_SECONDS, wait_for

# Loopback is never behind the machine's proxy.
_http = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Worker:
    def __init__(self, command, environment, log):
        self.name = log.stem
        self.address = environment.get("REWARDS_METRICS_ADDRESS")
        self._child = Child(command, log, env=environment, cwd=log.parent)
        self.pid = self._child.pid

    @property
    def exit_code(self):
        """None while it runs."""
        return self._child.poll()

    def output(self):
        """All that it has written so far, to stdout and stderr."""
        return self._child.log.read_text(errors="replace")

    def tail(self, lines=40):
        return "\n".join(line[:600] for line in self.output().splitlines()[-lines:])

    def lines(self):
        """Its complete lines: the last may still be being written."""
        return self.output().split("\n")[:-1]

    def logged(self, event, **fields):
        """Its log records of that event, whose fields have those values as text."""
        wanted = {"event": event, **fields}
        records = [json.loads(line) for line in self.lines() if line.startswith("{")]
        return [
            record
            for record in records
            if all(str(record.get(name)) == str(value) for name, value in wanted.items())
        ]

    def get(self, path):
        """The status and text of one of its pages."""
        try:
            with _http.open(f"http://{self.address}{path}", timeout=PATIENCE_SECONDS) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as response:
            with response:
                return response.code, response.read().decode()

    def samples(self):
        status, text = self.get("/metrics")
        assert status == 200
        return [each for family in text_string_to_metric_families(text) for each in family.samples]

    def metric(self, name, **labels):
        """The sum of the series with those labels. A metric with no series is a failure."""
        series = [sample for sample in self.samples() if sample.name == name]
        assert series, f"/metrics has no {name}"
        return sum(each.value for each in series if labels.items() <= each.labels.items())

    @contextmanager
    def counting(self, name, by=1, **labels):
        """Checks that the block raises a metric by exactly that much."""
        expected = self.metric(name, **labels) + by
        yield
        self.wait_for(lambda: self.metric(name, **labels) >= expected, f"{name} to be {expected}")
        assert self.metric(name, **labels) == expected

    def wait_for(self, condition, what, seconds=PATIENCE_SECONDS):
        """As `waiting.wait_for`, but fails at once if the worker exits first."""
        __tracebackhide__ = True

        def holds():
            __tracebackhide__ = True
            code = self.exit_code
            value = condition()
            if not value and code is not None:
                pytest.fail(f"{self.name} exited with {code} before {what}:\n{self.tail()}")
            return value

        return wait_for(holds, what, seconds)

    def wait_for_log(self, event, times=1, **fields):
        """The record of the `times`th such event."""
        __tracebackhide__ = True
        what = f"the log event {event} {fields or ''}"
        return self.wait_for(lambda: self.logged(event, **fields)[times - 1 :], what)[0]

    def wait(self):
        """Its exit code, once it has one."""
        wait_for(lambda: self.exit_code is not None, f"{self.name} to exit")
        return self.exit_code

    def refusal(self):
        """Waits for it to stop with exit 1, one `fatal` line and no traceback: that line's text."""
        assert self.wait() == 1, self.tail()
        assert "Traceback" not in self.output()
        [record] = self.logged("fatal")
        return record["message"]

    def signal(self, number):
        self._child.process.send_signal(number)

    def stop(self):
        """SIGTERM, which must end in exit 0."""
        self.signal(signal.SIGTERM)
        assert self.wait() == 0, self.tail()

    def kill(self):
        self._child.end(signal.SIGKILL)
