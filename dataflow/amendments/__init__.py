"""Changing the numbers on purpose: amendments to the ledger, and adopting the table."""
