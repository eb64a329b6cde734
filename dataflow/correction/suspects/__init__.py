"""Amounts that are valid, and yet far outside what the ledger has seen."""
