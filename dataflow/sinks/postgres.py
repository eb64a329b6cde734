"""The sink. It hands every item to the one writer, and holds an epoch open until that is done."""

from bytewax.outputs import FixedPartitionedSink, StatefulSinkPartition

from dataflow.sinks.writer import Writer
from dataflow.worker.items import SinkItem
from dataflow.worker.lifecycle import guarded
from dataflow.worker.snapshots import SinkSnapshot, seal, unseal


class PostgresSink(FixedPartitionedSink[SinkItem, bytes], StatefulSinkPartition[SinkItem, bytes]):
    """Partitioned, because recovery waits for no other kind. Process 0 has the one partition."""

    def __init__(self, writer: Writer | None) -> None:
        self._writer = writer
        if writer:
            writer.start()

    def list_parts(self) -> list[str]:
        return ["postgres"] if self._writer else []

    @guarded
    def build_part(self, step_id: str, for_part: str, resume_state: bytes | None) -> "PostgresSink":
        """Bytewax calls this with any saved state before it first asks a source for a batch."""
        assert self._writer is not None
        if resume_state is not None:
            self._writer.resume_from(unseal(resume_state, SinkSnapshot))
        return self

    @guarded
    def write_batch(self, values: list[SinkItem]) -> None:
        """Blocks while the writer has too much to do. Returning promises nothing."""
        assert self._writer is not None
        self._writer.add(values)
        # With small batches, two threads would mostly wait for their turns in the interpreter.
        if not self._writer.in_backlog:
            self._writer.flush()

    @guarded
    def snapshot(self) -> bytes:
        """Blocks until the whole epoch is committed, or its generation has been given up."""
        assert self._writer is not None
        return seal(self._writer.flush())
