"""Commands and the console blame the schema's revision only when it is the cause."""

from uuid import uuid4

import pytest

from dataflow.store import schema
from tests.console.site import Visitor, launch

FIRST_REVISION = schema.printable_sql().partition("-- Running upgrade 0001")[0] + "COMMIT"
DROP = "ALTER TABLE rewards.agent_performance DROP COLUMN deals_won_count CASCADE"


@pytest.mark.parametrize("statements", [[], [FIRST_REVISION]], ids=["no tables", "old tables"])
def test_missing_or_old_revision_asks_for_init(deployment, statements):
    for statement in statements:
        deployment.database.execute(statement)

    result = deployment.command("status")

    assert result.returncode == 1
    assert "`agent-performance init` makes or migrates them" in result.stderr


def test_dropped_column_is_named_and_not_taken_for_an_old_revision(deployment):
    token, agent = uuid4().hex, str(uuid4())
    (tokens := deployment.directory / "tokens").write_text(f"reader Rita {token}\n")
    console, url = launch(deployment, console_tokens=tokens)
    with Visitor(url, headers={"Authorization": f"Bearer {token}"}) as client:
        assert "agent-performance init" in client.get(f"/api/agents/{agent}").text
        deployment.database.execute(f"{schema.printable_sql()} {DROP}")
        answer = client.get(f"/api/agents/{agent}")
    result = deployment.command("show", agent)

    assert (answer.status_code, result.returncode) == (503, 1)
    assert "Its log tells an operator" in answer.text
    for said in result.stderr, console.output():
        assert "deals_won_count" in said
    assert "init" not in result.stderr
