"""Changes for the admin."""

from dataflow.store.migrations import apply_sql_beside

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    apply_sql_beside(__file__)
