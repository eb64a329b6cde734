"""An installation as its operator sees it: the one Secret, the runbooks, and the rows."""

import os
import re
import sysconfig
import textwrap
from uuid import uuid4

from tests.deploy.control_plane import ROOT, program
from tests.deploy.privileges import KAFKA_USERS, grant_roles
from tests.support.events import created
from tests.support.reference import fold
from tests.support.worker import Worker

WORKER = "agent-performance-worker"


def blocks(heading, language="sh"):
    """The code blocks of a section of the runbook."""
    page = (ROOT / "docs/runbooks/operations.md").read_text()
    section = page.split(f"\n## {heading}\n")[1].partition("\n## ")[0]
    found = re.findall(rf"```{language}\n(.*?) *```", section, re.DOTALL)
    return [textwrap.dedent(block) for block in found]


class Install:
    def __init__(self, namespace, node, deployment, secret=None):
        """`secret` has keys of the Secret that aren't to be the usual ones."""
        self.namespace, self.node, self._deployment = namespace, node, deployment
        self.database, self.topics, self.events = deployment.database, deployment.topics, []
        self._urls = grant_roles(deployment)
        namespace.settings = self.topics.settings
        keys = {f"{part}-database-url": url for part, url in self._urls.items()}
        keys |= {f"{part}-kafka.properties": "" for part in KAFKA_USERS}
        keys["kafka-brokers"] = namespace.settings.pop("REWARDS_KAFKA_BROKERS")
        keys["console-tokens"] = f"reader alice {uuid4().hex}\n"
        keys |= secret or {}
        literals = [f"--from-literal={key}={value}" for key, value in keys.items()]
        namespace.kubectl("create", "secret", "generic", "agent-performance", *literals)
        (deployment.directory / "docs").symlink_to(ROOT / "docs")

    def follow(self, *blocks):
        """Runs a runbook's commands as they are written. Each must succeed."""
        directory, namespace = self._deployment.directory, self.namespace
        folders = [
            sysconfig.get_path("scripts"),
            self.database.postgres.programs,
            program("kubectl").parent,
            os.defpath,
        ]
        environment = self.topics.settings | {
            "PATH": ":".join(map(str, folders)),
            "HOME": str(directory),
            "KUBECONFIG": str(namespace.control_plane.kubeconfig(namespace.name)),
            "OWNER_URL": self.database.url,
            "REWARDS_DATABASE_URL": self._urls["reader"],
        }
        shell = Worker(["sh", "-exc", "".join(blocks)], environment, directory / "runbook.log")
        self._deployment.workers.append(shell)
        self.node.wait_for(lambda: shell.exit_code is not None, "the runbook's commands")
        assert shell.exit_code == 0

    def run_job(self, cron_job, name):
        """The process of a job that is made from the CronJob now."""
        self.namespace.kubectl(
            "create", "job", name, f"--from=cronjob/agent-performance-{cron_job}"
        )
        [pod] = self.node.wait_for(
            lambda: [pod for pod in self.node.pods.values() if pod.name.startswith(name)], "its pod"
        )
        return pod.process

    def runs(self):
        return self.database.query("SELECT * FROM rewards.agent_performance_runs ORDER BY number")

    def images(self):
        return {pod.container["image"] for pod in self.node.pods.values()}

    def assert_exact(self):
        """Once the rollout is over, new events reach the rows."""
        self.node.wait_for(self._is_rolled_out, "the rollout")
        deals = [created(number + 1, agent=uuid4()) for number in range(20)]
        events = deals + [deal.paid() for deal in deals]
        self.topics.send(*events)
        self.events += events
        self.node.wait_for(lambda: self.database.rows() == fold(self.events), "exact rows")

    def _is_rolled_out(self):
        workers = self.namespace.request(f"statefulsets/{WORKER}")
        status = workers["status"]
        counts = {status.get(name) for name in ("replicas", "updatedReplicas", "readyReplicas")}
        is_seen = status.get("observedGeneration") == workers["metadata"]["generation"]
        return is_seen and counts == {workers["spec"]["replicas"]}
