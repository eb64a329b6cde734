"""The three ways in which work is interrupted. Their text is always safe to log."""


class Fatal(Exception):
    """Someone must change something. The message says what, in one line."""


class Unavailable(Exception):
    """A dependency isn't answering, or refuses for now. Trying again is safe."""

    def __init__(self, dependency: str, cause: str) -> None:
        super().__init__(f"{dependency} is unavailable: {cause}")
        self.dependency = dependency
        self.cause = cause


class Stale(Exception):
    """What this process holds in memory no longer matches the ledger or the topics."""


class BadState(Stale):
    """The recovery state can't be trusted either, so the worker must start over."""
