"""Where in Kafka a message came from."""

from msgspec import Struct


class Origin(Struct, frozen=True, gc=False):
    topic: str
    partition: int
    offset: int

    def __str__(self) -> str:
        return f"{self.topic}:{self.partition}:{self.offset}"
