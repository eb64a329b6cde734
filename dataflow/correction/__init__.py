"""Mending dead letters: rules, then a model, then a person. The worker imports none of it."""
