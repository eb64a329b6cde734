"""What the API server, and Compose, make of the files as they are."""

import json
import subprocess

import pytest
import yaml

from dataflow.correction.settings import CorrectionSettings
from tests.deploy.control_plane import ROOT, program


@pytest.fixture(scope="module")
def _operator_kinds(control_plane):
    """The Prometheus Operator's two kinds, without its schemas, which no package here holds."""
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    for kind in "PodMonitor", "PrometheusRule":
        group, names = "monitoring.coreos.com", {"kind": kind, "plural": f"{kind.lower()}s"}
        definition = {
            "metadata": {"name": f"{names['plural']}.{group}"},
            "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": [version]},
        }
        path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
        control_plane.request(path, "POST", definition)
    control_plane.kubectl("wait", "--for=condition=Established", "crd", "--all").check_returncode()


def rendered(control_plane, folder):
    result = control_plane.kubectl("kustomize", ROOT / "k8s" / folder)
    objects = yaml.safe_load_all(result.stdout)
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


@pytest.mark.usefixtures("_operator_kinds")
@pytest.mark.parametrize("base", [".", "cluster", "standby"])
def test_variant_is_accepted_as_it_is_and_with_all_components(namespace, base):
    namespace.kubectl("apply", "--validate=strict", "--kustomize", ROOT / "k8s" / base)
    namespace.apply(base, ["monitoring", "verify", "trim"], release="7")

    images = "--output=jsonpath={..containers[*].image}"
    assert namespace.kubectl("get", "statefulset,deployment,cronjob", images).split() == 5 * [
        "ours:7"
    ]
    [dashboard] = namespace.request("configmaps/agent-performance-dashboard")["data"].values()
    assert dashboard == (ROOT / "k8s/monitoring/dashboard.json").read_text()
    assert "AgentPerformanceLag" in namespace.kubectl("get", "prometheusrule", "--output=yaml")


@pytest.mark.parametrize(
    ("path", "complaint"),
    [("hostNetwork", "violate PodSecurity"), ("misspelt", "unknown field")],
)
def test_the_server_refuses_a_lax_pod_and_an_unknown_field(namespace, path, complaint):
    patch = [{"op": "add", "path": f"/spec/template/spec/{path}", "value": True}]
    patches = [{"target": {"kind": "StatefulSet"}, "patch": json.dumps(patch)}]
    with pytest.raises(AssertionError, match=complaint):
        namespace.apply(patches=patches)


def test_only_workers_reach_more_of_a_worker_than_its_http_port(control_plane):
    objects = rendered(control_plane, "cluster")
    policy = objects["NetworkPolicy", "agent-performance-worker"]["spec"]
    template = objects["StatefulSet", "agent-performance-worker"]["spec"]["template"]
    workers = {"matchLabels": template["metadata"]["labels"]}
    [http] = template["spec"]["containers"][0]["ports"]

    assert policy["podSelector"] == workers
    assert policy["ingress"] == [
        {"from": [{"podSelector": workers}]},
        {"ports": [{"port": http["containerPort"]}]},
    ]


def test_peers_have_names_before_they_are_ready(control_plane):
    objects = rendered(control_plane, "cluster")
    workers = objects["StatefulSet", "agent-performance-worker"]["spec"]
    service = objects["Service", workers["serviceName"]]["spec"]

    assert (service["clusterIP"], service["publishNotReadyAddresses"]) == ("None", True)
    assert service["selector"] == workers["template"]["metadata"]["labels"]


def test_the_grace_period_outlasts_a_clean_stop(control_plane):
    workers = rendered(control_plane, ".")["StatefulSet", "agent-performance-worker"]["spec"]
    stop_seconds = CorrectionSettings.model_fields["stop_seconds"].default
    assert workers["template"]["spec"]["terminationGracePeriodSeconds"] > stop_seconds


def test_compose_is_valid_has_only_known_settings_and_publishes_only_on_loopback(tmp_path):
    config = subprocess.check_output(
        [program("docker-compose"), "--file", ROOT / "compose.yaml", "config", "--format=json"],
        env={"HOME": str(tmp_path)},
    )
    services = json.loads(config)["services"]

    known = {f"REWARDS_{name.upper()}" for name in CorrectionSettings.model_fields}
    for part in "worker", "corrector", "console":
        assert services[part]["environment"].keys() <= known | {"REWARDS_CONSOLE_TOKENS"}
    hosts = {port["host_ip"] for each in services.values() for port in each.get("ports", [])}
    assert hosts == {"127.0.0.1"}
