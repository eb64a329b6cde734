"""A real worker, with the corrector, the commands on cases and a service beside it."""

import json
import os
import sys
from contextlib import contextmanager
from unittest.mock import patch

from click.testing import CliRunner

from dataflow.admin.amend.record import Author
from dataflow.cli.main import main
from dataflow.correction.cases.service import CaseService
from dataflow.demo.ports import HOST, free_port
from dataflow.settings import Settings
from dataflow.store.connection import session
from dataflow.telemetry import logs
from tests.support.worker import Worker

ALICE = Author("alice", None)
CURRENCIES = "RUB,USD"


class Office:
    def __init__(self, deployment):
        self.deployment = deployment
        self.database, self.topics = deployment.database, deployment.topics
        self.worker = deployment.start(currencies=CURRENCIES)
        self.corrector = None

    def launch_corrector(self, **settings):
        own = {"metrics_address": f"{HOST}:{free_port()}", "currencies": CURRENCIES}
        workers = self.deployment.workers
        self.corrector = Worker(
            [sys.executable, "-m", "bytewax.run", "dataflow.correction.flow"],
            self.deployment.environment(**own | settings),
            self.deployment.directory / f"corrector-{len(workers)}.log",
        )
        workers.insert(0, self.corrector)
        return self.corrector

    def record(self, *events):
        self.deployment.record(*events)

    def spoil(self, event, **fields):
        """Sends the event with those fields changed, and returns its origin."""
        return self.topics.send(self.topics.message(event, **fields))[0]

    def dead_letter(self, event, **fields):
        """As `spoil`, but waits until the DLQ has it."""
        origin = self.spoil(event, **fields)
        self.worker.wait_for_log("dead-lettered", **origin._asdict())
        return origin

    def unknown(self, event, status, **fields):
        """Sends the event with an unknown status, and waits until it is kept."""
        origin = self.spoil(event, ToStatus=status, **fields)
        kept = """SELECT count(*) FROM rewards.agent_performance_unknown_statuses
                  WHERE kafka_partition = %s AND kafka_offset = %s"""
        self.worker.wait_for(lambda: self.database.value(kept, *origin[1:]), "the unknown status")
        return origin

    def conflict(self, event):
        """Sends an event that contradicts the ledger, and waits until it is kept."""
        [origin] = self.topics.send(event)
        self.worker.wait_for(
            lambda: (
                origin.offset in [c.kafka_offset for c in self.database.conflicts(event.accrual)]
            ),
            "the conflict",
        )
        return origin

    def rebuild(self):
        self.worker.stop()
        self.deployment.wipe()
        self.worker = self.deployment.start(currencies=CURRENCIES)

    def causes(self, command):
        return {e["cause"]: e["cases"] for e in self.command_here(command, "list", "--json")}

    def stored(self):
        """All that a command could change. The worker's own tables move by themselves."""
        tables = "", "_facts", "_cases", "_decisions", "_mappings", "_dlq_positions", "_amendments"
        everything = "SELECT t::text FROM rewards.agent_performance{} t ORDER BY 1"
        rows = [self.database.query(everything.format(table)) for table in tables]
        return rows, self.topics.ends(self.topics.corrected)

    def find(self, origin):
        found = self.database.query(
            "SELECT * FROM rewards.agent_performance_cases WHERE origin = %s::jsonb",
            json.dumps(origin._asdict()),
        )
        assert len(found) <= 1
        return found[0] if found else None

    def case(self, origin, state="open", holds=None):
        """Its case, once that is in the state; an open one, once the corrector has tried it."""

        def is_there():
            case = self.find(origin)
            tried = case and (case.state != "open" or case.doubts or case.symptoms)
            return tried and case.state == state and (not holds or holds(case)) and case

        return self.corrector.wait_for(is_there, f"the case of {origin} to be {state}")

    def decisions(self, case):
        return self.database.query(
            "SELECT * FROM rewards.agent_performance_decisions WHERE case_id = %s ORDER BY id",
            case.id,
        )

    def command(self, *arguments, code=0, **settings):
        settings = {"currencies": CURRENCIES} | settings
        result = self.deployment.command(*map(str, arguments), **settings)
        assert result.returncode == code, result.stdout + result.stderr
        assert "Traceback" not in result.stderr
        return json.loads(result.stdout) if "--json" in arguments else result.stdout + result.stderr

    def command_here(self, *arguments, code=0):
        """As `command`, in this process."""
        environment = self.deployment.environment(currencies=CURRENCIES)
        with patch.dict(os.environ, environment, clear=True), patch.object(logs, "configure"):
            result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.output

    @contextmanager
    def service(self, **settings):
        environment = self.deployment.environment(currencies=CURRENCIES, **settings)
        own = {
            name.removeprefix("REWARDS_").lower(): value
            for name, value in environment.items()
            if name.startswith("REWARDS_")
        }
        settings = Settings.model_validate(own)
        with session(settings) as connection, CaseService(connection, settings) as service:
            yield service
