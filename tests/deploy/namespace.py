"""A test's own namespace, at the restricted Pod Security level, used as docs/deploy.md says."""

import os
import secrets

import yaml

from tests.deploy.control_plane import ROOT

_GROUPS = {"statefulsets": "apis/apps/v1", "deployments": "apis/apps/v1"}


class Namespace:
    def __init__(self, control_plane, directory):
        self.control_plane, self.name = control_plane, f"test-{secrets.token_hex(4)}"
        self._overlay = directory / "production"
        self._overlay.mkdir()
        self.settings = {}
        # Enforcing judges only pods. Warning also judges the templates that they are made from.
        labels = {f"pod-security.kubernetes.io/{how}": "restricted" for how in ("enforce", "warn")}
        metadata = {"name": self.name, "labels": labels}
        control_plane.request("/api/v1/namespaces", "POST", {"metadata": metadata})

    def kubectl(self, *arguments, stdin=None):
        options = f"--namespace={self.name}", "--warnings-as-errors"
        result = self.control_plane.kubectl(*options, *arguments, stdin=stdin)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def apply(self, *arguments, **options):
        self.write_overlay(*arguments, **options)
        self.kubectl("apply", "--validate=strict", "--kustomize", self._overlay)

    def write_overlay(self, base=".", components=(), release="1", **more):
        """An overlay on a folder of k8s/. `more` are further fields of it."""

        def path(folder):
            return os.path.relpath(ROOT / "k8s" / folder, self._overlay)

        literals = [f"{name}={value}" for name, value in self.settings.items()]
        overlay = {
            "namespace": self.name,
            "resources": [path(base)],
            "components": [path(component) for component in components],
            "images": [{"name": "agent-performance", "newName": "ours", "newTag": release}],
            "configMapGenerator": [
                {"name": "agent-performance", "behavior": "merge", "literals": literals}
            ],
        }
        (self._overlay / "kustomization.yaml").write_text(yaml.safe_dump(overlay | more))

    def request(self, path, *arguments):
        group = _GROUPS.get(path.partition("/")[0], "api/v1")
        return self.control_plane.request(f"/{group}/namespaces/{self.name}/{path}", *arguments)
