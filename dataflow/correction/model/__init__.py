"""The second stage: suggestions, learned from what people decide."""
