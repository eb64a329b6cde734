"""Stands in for scheduler and kubelet: it runs the pods that the real controllers make."""

import time
from contextlib import suppress
from urllib.error import HTTPError

from tests.deploy.pod import Network, Pod
from tests.support.waiting import PATIENCE_SECONDS, wait_for


class Node:
    """It acts only while a test waits on it, and only on pods of its `components`."""

    def __init__(self, namespace, directory):
        self.components = {"worker"}
        self.pods = {}  # By name: those that exist now.
        self.history = {}  # By uid: all that it has run.
        self._namespace, self._directory, self._network = namespace, directory, Network()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for pod in self.history.values():
            for process in pod.runs:
                process.kill()
                print(f"--- {process.name}, {pod.container['image']}\n{process.tail(8)}")

    def wait_for(self, condition, what):
        __tracebackhide__ = True

        def holds():
            for pod in self._namespace.request("pods")["items"]:
                if pod["metadata"]["labels"]["app.kubernetes.io/component"] in self.components:
                    self._tend(pod)
            time.sleep(0.2)
            return condition()

        return wait_for(holds, what, 2 * PATIENCE_SECONDS)

    def _tend(self, found):
        name, uid = found["metadata"]["name"], found["metadata"]["uid"]
        pod = self.history.get(uid)
        if "deletionTimestamp" in found["metadata"]:
            if pod and pod.process.exit_code is None:
                pod.terminate()
            else:
                self.pods.pop(name, None)
                self._tell(name, "DELETE", {"gracePeriodSeconds": 0, "preconditions": {"uid": uid}})
        elif pod is None:
            self._admit(found)
        elif pod.spec["restartPolicy"] == "Always":
            if pod.process.exit_code is not None:
                pod.start()
            ready = [{"type": "Ready", "status": str(pod.passes("readinessProbe"))}]
            status = {"phase": "Running", "conditions": ready}
            self._tell(f"{name}/status", "PATCH", {"metadata": {"uid": uid}, "status": status})

    def _admit(self, found):
        name, uid = found["metadata"]["name"], found["metadata"]["uid"]
        claims = self._namespace.request("persistentvolumeclaims")["items"]
        usable = {c["metadata"]["name"] for c in claims if "deletionTimestamp" not in c["metadata"]}
        volumes = found["spec"].get("volumes", [])
        wanted = filter(None, (volume.get("persistentVolumeClaim") for volume in volumes))
        if any(claim["claimName"] not in usable for claim in wanted):
            return
        binding = {"metadata": {"name": name, "uid": uid}, "target": {"name": "here"}}
        if self._tell(f"{name}/binding", "POST", binding):
            pod = Pod(found, self._namespace, self._network, self._directory)
            self.pods[name] = self.history[uid] = pod
            pod.start()

    def _tell(self, path, method, body):
        """False if a controller has replaced the pod meanwhile."""
        with suppress(HTTPError):
            return self._namespace.request(f"pods/{path}", method, body)
        return False
