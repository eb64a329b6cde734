"""Commands run in this process, against real servers and workers: a start costs half a second."""

import json
import os
from unittest.mock import patch

import pytest
from click.testing import CliRunner

from dataflow.cli.main import main
from tests.support.deployment import Deployment


class Operator:
    def __init__(self, deployment):
        self.deployment = deployment

    def __call__(self, *arguments, exits=0, typing=None, **settings):
        """Runs a command, and checks its exit code."""
        with patch.dict(os.environ, self.deployment.environment(**settings), clear=True):
            arguments = [str(argument) for argument in arguments]
            result = CliRunner().invoke(main, arguments, input=typing, catch_exceptions=False)
        assert result.exit_code == exits, result.output
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def amend(self, *arguments, **options):
        return self.json(*arguments, "--reason", "a test", "--yes", **options)


@pytest.fixture
def operator(deployment):
    return Operator(deployment)


@pytest.fixture(scope="module")
def shared(postgres, kafka, tmp_path_factory):
    """An operator whose deployment lasts for the module."""
    with Deployment.anew(postgres, kafka, tmp_path_factory.mktemp("deployment")) as deployment:
        yield Operator(deployment)
