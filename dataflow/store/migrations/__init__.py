"""Alembic revisions. Each one applies the .sql file of the same name."""

import io
from pathlib import Path

from alembic import command, op
from alembic.config import Config

_HERE = str(Path(__file__).parent).replace("%", "%%")


def apply_sql_beside(revision_file: str) -> None:
    op.execute(Path(revision_file).with_suffix(".sql").read_text().strip().removesuffix(";"))


def upgrade_sql(current: str | None) -> str:
    """The statements that take the schema from revision `current` to the latest, and record it."""
    output = io.StringIO()
    config = Config(output_buffer=output)
    config.set_main_option("script_location", _HERE)
    config.set_main_option("path_separator", "newline")
    config.set_main_option("version_locations", f"{_HERE}/versions")
    command.upgrade(config, f"{current}:head" if current else "head", sql=True)
    return output.getvalue()
