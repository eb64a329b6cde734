"""Starting a worker costs more than most tests do, so those that can share one."""

from uuid import uuid4

import pytest

from tests.support.deployment import Deployment
from tests.support.events import created


@pytest.fixture(scope="package")
def live(postgres, kafka, tmp_path_factory):
    """A deployment whose worker has caught up. Keep to `deal`'s agent, and leave nothing unread."""
    with Deployment.anew(postgres, kafka, tmp_path_factory.mktemp("live")) as deployment:
        deployment.start()
        yield deployment


@pytest.fixture
def deal():
    """An accrual of 100 RUB, created in January, for an agent whom no other test knows."""
    return created(100, agent=uuid4())
