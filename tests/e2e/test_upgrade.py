"""What the first release stored opens whole. The test installs that release and runs it."""

import json
import subprocess
import sys
from decimal import Decimal
from pathlib import Path
from uuid import uuid4

import pytest
from uv import find_uv_bin

from tests.support.events import ABSENT, MARCH, created
from tests.support.reference import fold

RELEASE = "4b89d07"
ROOT = Path(__file__).parents[2]
FACTS = """SELECT accrual_id, kind, agent_user_id, tenant_id, currency_id, amount, completed_at,
                  voided, message_id, occurred_at, topic_number, kafka_partition, kafka_offset
           FROM rewards.agent_performance_facts ORDER BY 1, 2"""
CASES = "SELECT id, identity, cause, state FROM rewards.agent_performance_cases ORDER BY id"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """The folder of its commands."""
    source, uv = tmp_path_factory.mktemp("release"), find_uv_bin()
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    subprocess.run(["tar", "x"], input=archive, cwd=source, check=True)
    install = ["pip", "install", "--python", "venv", "--constraint", "requirements.lock", "."]
    for arguments in ["venv", "--python", sys.executable, "venv"], install:
        subprocess.run([uv, "--quiet", *arguments], cwd=source, check=True)
    return source / "venv" / "bin"


def test_tables_recovery_state_and_topics_of_the_first_release_open_whole(release, deployment):
    topics, database, recovery = deployment.topics, deployment.database, "recovery-0"

    def run(folder, command, *arguments):
        environment = deployment.environment(stop_at_end="true", metrics_address="off")
        done = subprocess.run(
            [folder / command, *arguments],
            env=environment,
            cwd=deployment.directory,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr

    def old_worker():
        run(
            release,
            "python",
            "-m",
            "bytewax.run",
            "dataflow.flow",
            "-r",
            recovery,
            "-s",
            "1",
            "-b",
            "0",
        )

    def corrector(folder):
        run(folder, "python", "-m", "bytewax.run", "dataflow.correction.flow")

    deal, phantom, lost = created("1500.50"), created(9), created(70, at=MARCH, agent=uuid4())
    dollars, waiting, late = created(7, "USD"), created(3), created("0." + "1" * 28)
    topics.send(deal, phantom, lost, dollars, late, late.but(amount=1), late.status("Payed"))
    topics.send(
        lost.cancelled(reason="DealCanceled"),
        topics.message(deal.paid(), TenantId=ABSENT),
        topics.message(waiting, AgentUserId=ABSENT),
    )
    old_worker()
    corrector(release)
    run(
        release,
        "agent-performance",
        "void",
        "--accrual",
        str(phantom.accrual),
        "--reason",
        "x",
        "--yes",
    )
    old_worker()
    corrector(release)
    facts, cases, letters = database.query(FACTS), database.query(CASES), topics.dead_letters()
    assert sorted(case.state for case in cases) == ["applied", "open", "open"]
    assert deployment.row(lost).counters == (1, 0, 0, 0)

    assert deployment.command("init").returncode == 0
    counted = [deal, deal.paid(), lost, lost.cancelled(), dollars, late]
    assert database.rows() == fold(counted)

    topics.send(partly := deal.cancelled(Decimal("0.5"), reason=None))
    deployment.run()
    corrector(Path(sys.executable).parent)
    assert database.rows() == fold([*counted, partly])
    assert [fact for fact in database.query(FACTS) if fact.amount != partly.amount] == facts
    assert len(topics.dead_letters()) == len(letters)
    *kept, new = database.query(CASES)
    assert (kept, new.cause) == (cases, "ToStatus.unknown=Payed")
    for command in [["verify"], ["status"], *(["cases", "show", str(case.id)] for case in cases)]:
        result = deployment.command(*command, "--json")
        assert result.returncode == 0, result.stderr
        assert json.loads(result.stdout)
