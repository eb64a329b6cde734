"""A pod's container as a local process, with the pod's own command, environment and files."""

import base64
import os
import re
import secrets
import signal
import sysconfig
from contextlib import suppress

from dataflow.demo.ports import free_port
from tests.support.worker import Worker


class Network:
    """Each pod gets a loopback address of its own, where even the cluster's ports are free."""

    def __init__(self):
        self._block = f"127.{1 + secrets.randbelow(254)}.{secrets.randbelow(256)}"

    def address(self, pod):
        index = pod["metadata"]["labels"].get("apps.kubernetes.io/pod-index")
        return f"{self._block}.{'2' if index is None else f'1{index}'}"

    def resolve(self, text, pod):
        """What DNS would make of `STATEFULSET-N.SERVICE`."""
        peer = f"{pod['metadata']['generateName']}%d.{pod['spec'].get('subdomain')}"
        return f"{self._block}.1%d" if text == peer else text


class Pod:
    def __init__(self, pod, namespace, network, directory):
        self.name, self.spec = pod["metadata"]["name"], pod["spec"]
        [self.container] = self.spec["containers"]
        self.runs = []  # A Worker for each start of the container.
        self._pod, self._namespace, self._network = pod, namespace, network
        self._address = network.address(pod)
        self._ports = {
            each["containerPort"]: free_port() for each in self.container.get("ports", [])
        }
        self._directory = directory / pod["metadata"]["uid"]
        self._directory.mkdir(exist_ok=True)
        volumes = {volume["name"]: volume for volume in self.spec.get("volumes", [])}
        self._mounts = {
            mount["mountPath"]: self._mount(volumes[mount["name"]])
            for mount in self.container.get("volumeMounts", [])
        }
        self._terminated = False

    def _local(self, text):
        """The only differences from a real pod: its addresses, ports and mount paths."""
        text = self._network.resolve(text, self._pod).replace("0.0.0.0", self._address)
        for port, free in self._ports.items():
            text = re.sub(rf"\b{port}$", str(free), text)
        for path, folder in self._mounts.items():
            if text.startswith(f"{path}/"):
                return f"{folder}{text.removeprefix(path)}"
        assert not text.startswith("/") or text == "/bin/sh", f"{text} is on no volume"
        return text

    @property
    def process(self):
        return self.runs[-1]

    def start(self):
        environment = self._environment()
        command = [
            self._local(re.sub(r"\$\((\w+)\)", lambda it: environment.get(it[1], it[0]), word))
            for word in self.container["command"] + self.container.get("args", [])
        ]
        log = self._directory / f"{self.name}-{len(self.runs)}.log"
        self.runs.append(Worker(command, environment, log))

    def terminate(self):
        if not self._terminated:
            self._terminated = True
            self.process.signal(signal.SIGTERM)

    def passes(self, probe):
        request = self.container[probe]["httpGet"]
        [port] = [each for each in self.container["ports"] if each["name"] == request["port"]]
        self.process.address = f"{self._address}:{self._ports[port['containerPort']]}"
        with suppress(OSError):
            return self.process.get(request["path"])[0] == 200
        return False

    def _environment(self):
        environment = {"PATH": f"{sysconfig.get_path('scripts')}:{os.defpath}"}  # The image's.
        for source in self.container.get("envFrom", []):
            environment |= self._config_map(source["configMapRef"]["name"])
        return environment | {each["name"]: self._value(each) for each in self.container["env"]}

    def _value(self, variable):
        match variable:
            case {"value": value}:
                return self._local(value)
            case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                return self._secret(name, key)
        metadata = self._pod["metadata"]
        fields = {f"metadata.labels['{name}']": value for name, value in metadata["labels"].items()}
        fields |= {"metadata.name": self.name, "status.podIP": self._address}
        return fields[variable["valueFrom"]["fieldRef"]["fieldPath"]]

    def _mount(self, volume):
        folder, files = self._directory / volume["name"], {}
        match volume:
            case {"persistentVolumeClaim": {"claimName": name}}:
                claim = self._namespace.request(f"persistentvolumeclaims/{name}")
                folder = self._directory.with_name(claim["metadata"]["uid"])
            case {"configMap": {"name": name}}:
                files = self._config_map(name)
            case {"secret": {"secretName": name, "items": items}}:
                files = {item["path"]: self._secret(name, item["key"]) for item in items}
        folder.mkdir(exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text)
        return folder

    def _config_map(self, name):
        return self._namespace.request(f"configmaps/{name}")["data"]

    def _secret(self, name, key):
        return base64.b64decode(self._namespace.request(f"secrets/{name}")["data"][key]).decode()
