"""What an operator does: reports, amendments, taking a table over, and backfill."""
