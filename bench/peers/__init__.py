"""The other contestants. Each is a program of its own, and none imports the product."""
