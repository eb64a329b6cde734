import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import httpx
import psutil
import psycopg
import pytest
from confluent_kafka import Producer

from dataflow.admin.backfill.message import DEFAULT_TOPICS
from tests.support.events import ABSENT, AGENT, created
from tests.support.waiting import PATIENCE_SECONDS, wait_for


class Demo:
    """The real command. All that it starts works in `scratch`, which is how we find it."""

    def __init__(self, folder, scratch):
        self.folder, self.scratch = folder, scratch
        self.process = None

    def start(self, events, *options, **environment):
        (self.folder / "events").write_bytes(b"\n".join(events))
        command = Path(sys.executable).with_name("agent-performance")
        with (self.folder / "output").open("wb") as output:
            self.process = subprocess.Popen(
                [command, "demo", "--events", "events", *options],
                cwd=self.folder,
                env={**os.environ, "TMPDIR": str(self.scratch), **environment},
                stdout=output,
                stderr=output,
            )

    def finish(self):
        code = self.process.wait(PATIENCE_SECONDS)
        wait_for(lambda: not self.running(), "the demo's processes to end")
        assert not list(self.scratch.iterdir())
        assert "Traceback" not in self.output
        return code

    @property
    def output(self):
        return re.sub(" +", " ", (self.folder / "output").read_text())

    @property
    def lines(self):
        return [line.strip() for line in self.output.splitlines()]

    def running(self):
        everything = psutil.process_iter(["cwd", "cmdline"])
        return [each for each in everything if str(self.scratch) in (each.info["cwd"] or "")]

    def worker(self):
        def find():
            return [each for each in self.running() if "bytewax.run" in each.info["cmdline"]]

        return wait_for(find, "the worker")[0]


@pytest.fixture
def demo(tmp_path):
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)  # Under root, PostgreSQL runs as another user.
        demo = Demo(tmp_path, Path(scratch).resolve())
        yield demo
        demo.process.terminate()
        demo.process.wait()


def test_every_event_is_accounted_for_and_the_users_settings_are_ignored(demo):
    exact, lost = created("1000.0000000000000000000001", "[/b]"), created(50, "[/b]")
    events = [
        exact.paid("0.10").value(),
        exact.value(),
        exact.value(),
        exact.but(amount=7).value(),
        lost.cancelled().value(),
        lost.value(),
        lost.status("OnHold").value(),
        b"",
        b'{"AccrualId": ',
        created().value(TenantId=ABSENT),
        created().value(TenantId=ABSENT),
    ]
    with socket.create_server(("127.0.0.1", 0)) as production:
        port = str(production.getsockname()[1])
        demo.start(
            events,
            REWARDS_KAFKA_BROKERS=f"127.0.0.1:{port}",
            REWARDS_DATABASE_URL=f"postgresql://127.0.0.1:{port}/production",
            REWARDS_CREATED_TOPIC="elsewhere",
            rewards_currencies="USD",
            BYTEWAX_PROCESS_ID="1",
            PGPORT=port,
            PGSSLMODE="require",
            PGOPTIONS="-c default_transaction_read_only=on",
        )
        assert demo.finish() == 0, demo.output
        production.setblocking(False)
        with pytest.raises(BlockingIOError):
            production.accept()

    assert {
        f"{AGENT} 1 1 1,000.0000000000000000000001 0.10 [/B]",
        "What became of 10 events",
        "4 new facts recorded; rows in the table: 1",
        "1 duplicates skipped",
        "1 conflicts skipped, and stored for a person",
        "1 unknown statuses kept until someone maps them: OnHold",
        "3 invalid sent to the DLQ",
        "2 TenantId.missing 10, 11",
        "1 Message.not-json 9",
    } <= set(demo.lines), demo.output


def test_more_than_the_embedded_kafka_keeps_loses_no_event_and_no_dead_letter(demo):
    deal, padding = created(100), "x" * 100_000
    events = [deal.value(Padding=padding), deal.value(Padding=padding, TenantId=ABSENT)] * 60
    demo.start([created(1).value(), *events])
    assert demo.finish() == 0, demo.output
    assert {
        f"{AGENT} 2 0 101.00 0.00 RUB",
        "59 duplicates skipped",
        "60 TenantId.missing 3, 5, 7, ...",
    } <= set(demo.lines), demo.output


def test_an_event_too_large_for_kafka_is_refused_by_its_line(demo):
    demo.start([created().value(), created().value(Padding="x" * 2**20)])
    assert demo.finish() == 1
    assert "The event on line 2 takes" in demo.output


def test_keep_serves_the_printed_settings_until_ctrl_c(demo):
    demo.start([created(100).value()], "--keep")
    wait_for(lambda: "Ctrl-C" in demo.output or demo.process.poll() is not None, "the settings")
    settings = dict(re.findall(r"^export (\w+)=(.*)$", demo.output, re.MULTILINE))

    with closing(Producer({"bootstrap.servers": settings["REWARDS_KAFKA_BROKERS"]})) as producer:
        producer.produce(DEFAULT_TOPICS.created_topic, created(23).value())
        producer.flush()
    with psycopg.connect(settings["REWARDS_DATABASE_URL"], autocommit=True) as connection:
        query = "select commission_accrued_total from rewards.agent_performance"
        wait_for(lambda: connection.execute(query).fetchall() == [(123,)], "the new event")
    url, token = re.search(r"^Console: (\S+)\nToken: (\S+)$", demo.output, re.MULTILINE).groups()
    bearer = {"Authorization": f"Bearer {token}"}
    agent = httpx.get(f"{url}/api/agents/{AGENT}", headers=bearer, trust_env=False, timeout=60)
    assert agent.json()["lifetime"][0]["deals_won_count"] == 2

    demo.process.send_signal(signal.SIGINT)
    assert demo.finish() == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_mid_run_leaves_nothing_behind(demo, number):
    demo.start([created().value()])
    demo.worker().suspend()
    demo.process.send_signal(number)
    assert demo.finish() == 128 + number


def test_a_worker_that_dies_fails_the_demo_and_leaves_nothing_behind(demo):
    demo.start([created().value()])
    demo.worker().kill()
    assert demo.finish() == 1
    assert "The worker stopped" in demo.output
