"""These tests stop their servers, so they have a pytest run of their own: `make test-faults`."""

import pytest

from dataflow.demo.apache_kafka import ApacheKafka

pytest.register_assert_rewrite("tests.faults.site", "tests.faults.catalogue")

from tests.faults.site import Site  # noqa: E402


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    quick_compaction = {"log.cleaner.backoff.ms": "200"}
    with ApacheKafka(tmp_path_factory.mktemp("kafka"), properties=quick_compaction) as server:
        yield server


@pytest.fixture
def site(deployment):
    with Site(deployment) as site:
        yield site
