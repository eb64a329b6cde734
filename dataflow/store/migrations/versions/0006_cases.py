"""Changes for the cases."""

from dataflow.store.migrations import apply_sql_beside

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    apply_sql_beside(__file__)
