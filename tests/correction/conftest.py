"""Starting a worker is slow, so the tests of a module share one."""

import pytest

from tests.correction.office import Office
from tests.correction.samples import new_deal
from tests.support.deployment import Deployment


@pytest.fixture(scope="module")
def office(postgres, kafka, tmp_path_factory):
    """A live worker, and no corrector yet."""
    with Deployment.anew(postgres, kafka, tmp_path_factory.mktemp("office")) as deployment:
        yield Office(deployment)


@pytest.fixture
def deal():
    return new_deal()
