"""Changing the ledger on purpose, with a preview and a record."""
