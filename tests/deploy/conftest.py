import pytest

from tests.deploy.control_plane import ControlPlane
from tests.deploy.install import Install
from tests.deploy.namespace import Namespace
from tests.deploy.node import Node


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("kubernetes")) as control_plane:
        yield control_plane


@pytest.fixture
def namespace(control_plane, tmp_path):
    return Namespace(control_plane, tmp_path)


@pytest.fixture
def install(namespace, deployment, tmp_path):
    with Node(namespace, tmp_path) as node:
        yield Install(namespace, node, deployment)
