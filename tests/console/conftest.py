"""Starting a worker and the console is slow, so the tests of a module share them."""

from contextlib import ExitStack

import pytest

from tests.console.site import Site
from tests.correction.samples import new_deal
from tests.support.deployment import Deployment


@pytest.fixture(scope="module")
def site(postgres, kafka, tmp_path_factory):
    directory = tmp_path_factory.mktemp("site")
    with Deployment.anew(postgres, kafka, directory) as deployment, ExitStack() as visitors:
        yield Site(deployment, visitors)


@pytest.fixture
def deal():
    return new_deal()
