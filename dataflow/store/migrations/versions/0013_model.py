"""Changes for model."""

from dataflow.store.migrations import apply_sql_beside

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    apply_sql_beside(__file__)
