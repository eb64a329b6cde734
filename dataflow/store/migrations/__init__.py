"""Alembic revisions. Each one applies the .sql file of the same name."""

import io
from pathlib import Path
from typing import Any

from alembic import op
from alembic.config import Config
from alembic.runtime.environment import EnvironmentContext
from alembic.script import ScriptDirectory

_HERE = Path(__file__).parent


def apply_sql_beside(revision_file: str) -> None:
    op.execute(Path(revision_file).with_suffix(".sql").read_text().strip().removesuffix(";"))


def upgrade_sql(current: str | None) -> str:
    """The statements that take the schema from revision `current` to the latest, and record it."""
    scripts = ScriptDirectory(_HERE, version_locations=[_HERE])
    output = io.StringIO()

    def steps(revision: Any, context: Any) -> Any:
        return scripts._upgrade_revs("head", revision)

    with EnvironmentContext(Config(), scripts, fn=steps, as_sql=True) as environment:
        environment.configure(
            dialect_name="postgresql",
            dialect_opts={"paramstyle": "named"},
            starting_rev=current,
            output_buffer=output,
            version_table="agent_performance_migrations",
            version_table_schema="rewards",
        )
        environment.run_migrations()
    return output.getvalue()
