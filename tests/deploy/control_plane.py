"""A real Kubernetes control plane on loopback: etcd, the API server and the controllers."""

import json
import secrets
import ssl
import subprocess
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

import trustme

from dataflow.demo import conda
from dataflow.demo.child import Child
from dataflow.demo.ports import HOST, free_port
from tests.support.waiting import PATIENCE_SECONDS

ROOT = Path(__file__).parents[2]

_CONTROLLERS = "statefulset,deployment,replicaset,job,serviceaccount,pvc-protection"


def program(name):
    packages = "kubernetes-server=1.34", "kubernetes-client=1.34", "etcd", "docker-compose"
    return conda.install(*packages) / "bin" / name


class ControlPlane:
    def __init__(self, directory):
        self._directory = directory
        self._port, self._token = free_port(), secrets.token_hex(16)
        self._url = f"https://{HOST}:{self._port}"

    def __enter__(self):
        self._write_credentials()
        store, peers = (f"http://{HOST}:{free_port()}" for _ in range(2))
        with ExitStack() as self._servers:
            self._start(
                f"""etcd --data-dir=etcd --unsafe-no-fsync
                --listen-client-urls={store} --advertise-client-urls={store}
                --listen-peer-urls={peers} --initial-advertise-peer-urls={peers}
                --initial-cluster=default={peers}"""
            )
            self._start(
                f"""kube-apiserver --etcd-servers={store} --token-auth-file=tokens.csv
                --bind-address={HOST} --advertise-address={HOST} --secure-port={self._port}
                --tls-cert-file=server.pem --tls-private-key-file=server.pem
                --service-account-issuer={self._url} --service-account-key-file=server.pem
                --service-account-signing-key-file=server.pem
                --service-cluster-ip-range=10.0.0.0/16 --endpoint-reconciler-type=none"""
            ).wait_until_ready("kube-apiserver", self._answers, seconds=180)
            self._start(
                f"""kube-controller-manager --kubeconfig=default.kubeconfig
                --controllers={_CONTROLLERS} --secure-port=0 --leader-elect=false"""
            )
            self._servers = self._servers.pop_all()
        return self

    def __exit__(self, *_):
        self._servers.close()

    def kubectl(self, *arguments, stdin=None):
        """Never the developer's own cluster: it sees neither their environment nor their home."""
        return subprocess.run(
            [program("kubectl"), "--kubeconfig=default.kubeconfig", *arguments],
            input=stdin,
            env={"HOME": str(self._directory)},
            cwd=self._directory,
            capture_output=True,
            text=True,
            timeout=2 * PATIENCE_SECONDS,
        )

    def kubeconfig(self, namespace):
        """A file that points `kubectl` at this server and that namespace."""
        cluster = {"server": self._url, "certificate-authority": "ca.pem"}
        context = {"cluster": "test", "user": "test", "namespace": namespace}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": context}],
            "current-context": "test",
        }
        path = self._directory / f"{namespace}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def request(self, path, method="GET", body=None):
        """For what is asked many times a second, which `kubectl` is too slow for."""
        kind = "merge-patch+json" if method == "PATCH" else "json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": f"application/{kind}"}
        data = body and json.dumps(body).encode()
        request = urllib.request.Request(self._url + path, data, headers, method=method)
        with self._http.open(request, timeout=PATIENCE_SECONDS) as response:
            return json.load(response)

    def _start(self, command):
        name, *options = command.split()
        log = self._directory / f"{name}.log"
        server = Child([program(name), *options], log, cwd=self._directory, env={})
        self._servers.callback(server.end)
        return server

    def _answers(self):
        with suppress(OSError):
            return bool(self.request("/api/v1/namespaces/default"))
        return False

    def _write_credentials(self):
        authority, trust = trustme.CA(), ssl.create_default_context()
        authority.configure_trust(trust)
        self._http = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust)
        )
        authority.cert_pem.write_to_path(self._directory / "ca.pem")
        identity = authority.issue_cert(HOST).private_key_and_cert_chain_pem
        identity.write_to_path(self._directory / "server.pem")
        (self._directory / "tokens.csv").write_text(f"{self._token},test,test,system:masters\n")
        self.kubeconfig("default")
