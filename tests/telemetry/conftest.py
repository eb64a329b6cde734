from contextlib import ExitStack, contextmanager

import pytest

from tests.support.database import Database
from tests.support.deployment import Deployment
from tests.support.topics import Topics
from tests.telemetry import prometheus
from tests.telemetry.receiver import Receiver


class TracedDeployment(Deployment):
    """Its workers send traces to `receiver`, and have `variables` in their environment."""

    def __init__(self, database, topics, directory, receiver):
        super().__init__(database, topics, directory)
        self.receiver = receiver
        self.variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.endpoints["http/protobuf"]}

    def environment(self, **settings):
        return super().environment(**settings) | {"no_proxy": "*", **self.variables}


@pytest.fixture(scope="session")
def new_traced(postgres, kafka, tmp_path_factory):
    @contextmanager
    def new():
        with ExitStack() as stack:
            database, topics, receiver = map(
                stack.enter_context, [Database(postgres), Topics(kafka), Receiver()]
            )
            directory = tmp_path_factory.mktemp("traced")
            yield stack.enter_context(TracedDeployment(database, topics, directory, receiver))

    return new


@pytest.fixture
def traced(new_traced):
    with new_traced() as deployment:
        yield deployment


@pytest.fixture(scope="session")
def programs():
    """A fixture, so that the first download has no time limit."""
    return prometheus.programs()
