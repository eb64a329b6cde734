"""A real worker, with the corrector, the commands on cases and a service beside it."""

import json
import sys
from contextlib import contextmanager

from dataflow.admin.amend.record import Author
from dataflow.correction.cases.service import CaseService
from dataflow.demo.ports import HOST, free_port
from dataflow.settings import Settings
from dataflow.store.connection import session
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
            self.deployment.environment(**own | {"supersede_seconds": 0} | settings),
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

    @contextmanager
    def service(self):
        environment = self.deployment.environment(currencies=CURRENCIES)
        own = {
            name.removeprefix("REWARDS_").lower(): value
            for name, value in environment.items()
            if name.startswith("REWARDS_")
        }
        settings = Settings.model_validate(own)
        with session(settings) as connection, CaseService(connection, settings) as service:
            yield service
