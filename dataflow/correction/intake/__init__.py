"""From a dead letter to a case."""
