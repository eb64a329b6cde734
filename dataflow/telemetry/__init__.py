"""Logs, metrics and health. No amount and no InvestorUserId may be passed to any of them."""
