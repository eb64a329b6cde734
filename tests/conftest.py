"""One PostgreSQL and one Kafka for each test process; a database and topics for each test."""

import pytest

from dataflow.demo.apache_kafka import ApacheKafka
from dataflow.demo.embedded_kafka import EmbeddedKafka
from dataflow.demo.postgres import Postgres

pytest.register_assert_rewrite("tests.support")

from tests.support.database import Database  # noqa: E402
from tests.support.deployment import Deployment  # noqa: E402
from tests.support.topics import Topics  # noqa: E402


def pytest_addoption(parser):
    parser.addoption(
        "--kafka",
        choices=["embedded", "apache"],
        default="embedded",
        help="the broker that the integration tests run on",
    )


def pytest_collection_modifyitems(config, items):
    if config.getoption("kafka") == "embedded":
        config.hook.pytest_deselected(items=[item for item in items if _needs_apache(item)])
        items[:] = [item for item in items if not _needs_apache(item)]


def _needs_apache(item):
    return item.get_closest_marker("full_broker") is not None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Whatever a test fails on, its report shows what its workers said."""
    report = yield
    if report.failed:
        for fixture in getattr(item, "funcargs", {}).values():
            if isinstance(fixture, Deployment):
                report.sections += [(worker.name, worker.tail()) for worker in fixture.workers]
    return report


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """Shared, so never stop it. To do that, override this fixture in the test's module."""
    with Postgres(tmp_path_factory.mktemp("postgres"), fsync=False) as server:
        yield server


@pytest.fixture(scope="session")
def kafka(request, tmp_path_factory):
    """Shared, so never stop it. To do that, override this fixture in the test's module."""
    apache = request.config.getoption("kafka") == "apache"
    with ApacheKafka(tmp_path_factory.mktemp("kafka")) if apache else EmbeddedKafka() as server:
        yield server


@pytest.fixture
def database(postgres):
    with Database(postgres) as database:
        yield database


@pytest.fixture
def topics(kafka):
    with Topics(kafka) as topics:
        yield topics


@pytest.fixture
def deployment(database, topics, tmp_path):
    with Deployment(database, topics, tmp_path) as deployment:
        yield deployment
