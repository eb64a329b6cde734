"""The product, run from the pods that Kubernetes' own controllers make of the manifests."""

import json
from uuid import uuid4

import psutil
import pytest
import yaml

from tests.deploy.install import WORKER, blocks
from tests.support.events import ABSENT, created

pytestmark = pytest.mark.timeout(600)


@pytest.mark.parametrize("base", [".", "cluster"])
def test_rows_stay_exact_through_a_restart_an_update_and_a_lost_volume(install, base):
    namespace = install.namespace
    namespace.apply(base)
    install.assert_exact()

    stopped = [pod.process for pod in install.node.pods.values()]
    install.follow(f"kubectl delete pod {WORKER}-0")
    install.assert_exact()
    assert all(process.exit_code == 0 and process.logged("stopped") for process in stopped)

    namespace.write_overlay(base, release="2")
    install.follow(blocks("Upgrade")[0])
    install.assert_exact()
    assert install.images() == {"ours:2"}
    assert not any(run.rebuild for run in install.runs()[1:])

    before = len(install.runs())
    install.follow(*blocks("Replace a lost volume"))
    install.assert_exact()
    assert install.runs()[before].rebuild


def test_standby_holds_up_no_rollout_and_takes_over_from_a_frozen_pod(install):
    install.namespace.apply("standby")
    install.assert_exact()

    install.namespace.write_overlay("standby", release="2")
    install.follow(blocks("Upgrade")[0])
    install.assert_exact()
    assert install.images() == {"ours:2"}

    [writer] = [pod.process for pod in install.node.pods.values() if pod.process.logged("live")]
    psutil.Process(writer.pid).suspend()
    install.topics.send(deal := created(agent=uuid4()))
    install.node.wait_for(lambda: deal.row in install.database.rows(), "the standby to write")
    assert not any(run.rebuild for run in install.runs()[1:])


def test_pods_of_two_releases_never_work_together_and_can_be_rolled_back(install):
    namespace, node = install.namespace, install.node
    namespace.apply("cluster")
    install.assert_exact()
    before = len(install.runs())

    canary = {"rollingUpdate": {"partition": 2}}
    operation = {"op": "add", "path": "/spec/updateStrategy", "value": canary}
    patch = {"target": {"kind": "StatefulSet"}, "patch": json.dumps([operation])}
    namespace.apply("cluster", release="2", patches=[patch])

    def old_lead_awaits_peers():
        lead = node.pods[f"{WORKER}-0"]
        if len(lead.runs) == 1:
            return False
        sockets = psutil.Process(lead.process.pid).net_connections()
        return sum(each.status == psutil.CONN_LISTEN for each in sockets) == 2  # With HTTP's.

    node.wait_for(lambda: "ours:2" in install.images() and old_lead_awaits_peers(), "two releases")
    new = node.pods[f"{WORKER}-2"].process
    refusal = "error connecting to worker 0"
    so_far = new.output().count(refusal)
    node.wait_for(lambda: new.output().count(refusal) > so_far + 1, "the new pod to be refused")
    assert not any(run.live_at for run in install.runs()[before:])

    namespace.apply("cluster")
    install.assert_exact()
    assert install.images() == {"ours:1"}


def test_scaling_out_and_back_keeps_the_recovery_state(install):
    namespace, pods = install.namespace, install.node.pods
    namespace.apply()
    install.assert_exact()

    [two_processes] = blocks("Scale", "yaml")
    namespace.write_overlay("cluster", **yaml.safe_load(two_processes))
    install.follow(blocks("Upgrade")[0])
    install.assert_exact()
    assert len(pods) == 2

    namespace.kubectl("scale", f"statefulset/{WORKER}", "--replicas=3")
    extra = install.node.wait_for(lambda: pods.get(f"{WORKER}-2"), "a third pod").runs[0]
    assert extra.wait() == 1
    assert "PROCESSES is 2" in extra.output()

    namespace.apply()
    install.assert_exact()
    assert not any(run.rebuild for run in install.runs()[1:])


def test_a_restored_backup_catches_up_with_what_came_after_it(install):
    [back_up], (stop, *restore) = blocks("Back up"), blocks("Restore")
    install.namespace.apply()
    install.assert_exact()

    install.follow(back_up, blocks("Upgrade")[1])
    install.assert_exact()

    install.follow(stop)
    install.node.wait_for(lambda: not install.node.pods, "the pods to go")
    install.follow(*restore)
    install.assert_exact()
    assert not install.runs()[-1].rebuild  # the backup has the positions too


def test_corrector_console_and_nightly_job_do_their_work(install):
    node = install.node
    node.components |= {"corrector", "console", "verify"}
    install.namespace.apply(".", ["verify"])
    deal = created(agent=uuid4())
    install.topics.send(deal, install.topics.message(deal.paid(), AgentUserId=ABSENT))
    install.events += [deal, deal.paid()]

    install.assert_exact()
    assert len(node.pods) == 4
    for probe in "livenessProbe", "readinessProbe":
        node.wait_for(lambda p=probe: all(pod.passes(p) for pod in node.pods.values()), probe)

    node.components = {"verify"}
    node.pods[f"{WORKER}-0"].process.stop()  # Or it would mend the rows.
    assert install.run_job("verify", "right").wait() == 0
    install.database.execute("UPDATE rewards.agent_performance SET commission_paid_total = 777123")
    failed = install.run_job("verify", "wrong")
    assert failed.wait() == 1
    assert "777123" not in failed.output()
