"""The flow's steps and its writer on a real database, moved by hand: no Bytewax and no Kafka."""

from threading import Event

from dataflow.domain import batch
from dataflow.operators.dedup import DedupPage
from dataflow.operators.fold import FoldPage
from dataflow.operators.pages import pages_of
from dataflow.settings import Settings
from dataflow.sinks.writer import Writer
from dataflow.store import ledger, positions, runs, schema
from dataflow.store.positions import Position
from dataflow.worker.bytewax_compat.options import Options
from dataflow.worker.items import New, Progress, Stamp, Stated
from dataflow.worker.lease import Lease
from dataflow.worker.retry import Database
from dataflow.worker.run import Run, Start
from tests.domain.reading import facts_of


class Steps:
    """One run, over a log of events that stands for a topic with one partition."""

    def __init__(self, database, log, *, workers=1, resumed=False, **settings):
        settings = Settings(database_url=database.url, kafka_brokers="unused", **settings)
        self.log, self.workers, self._topic = log, workers, settings.created_topic
        self.run = Run(settings, None, Database(settings), Options(workers=workers))

        self.lease = Lease(settings, is_working=lambda: False)  # nothing outlives the test
        assert self.lease.try_to_take() is None
        self.session = self.lease.session()
        schema.migrate(self.session)
        previous = runs.latest(self.session)
        self.run.id = runs.begin(self.session, self.lease.holder, rebuild=not resumed, shadow=False)
        if previous is None:
            number = database.value(
                """INSERT INTO rewards.agent_performance_topics (name, kafka_id)
                   VALUES (%s, '') RETURNING number""",
                self._topic,
            )
            positions.store(self.session, [Position(self._topic, "", number, 0)])
        ledger.defer_indexes(self.session)

        self.writer = Writer(self.run, Start(self.lease, previous, resumed))
        self.dedup = [DedupPage(self.run, None) for _ in range(workers)]
        self.fold = [FoldPage(self.run, None) for _ in range(workers)]
        self._generation, self._sequence, self.offset = None, 0, 0

    def read(self, count):
        """The next events, through the pages. Returns the sink's items, its progress last."""
        generation = self.run.generation
        if generation is not self._generation:
            self._generation, self.offset = generation, generation.positions[0].replay_position
        events = self.log[self.offset : self.offset + count]
        self._sequence += 1
        first_load = generation.first_load and not self.run.caught_up
        stamp = Stamp(generation.number, "reader", self._sequence, first_load)
        items = list(self._through_pages(stamp, self._facts(events))) if events else []
        self.offset += len(events)
        moved, behind = generation.positions[0].at(self.offset), self.offset < len(self.log)
        return [*items, Progress(stamp, [moved], [moved.key], behind, 0, facts=len(events))]

    def commit(self, items=()):
        """One turn of the writer, with these items. Raises what the writer would retry."""
        self.writer.add([*items, Event()])
        self.writer.take_a_turn()

    def drain(self, items=()):
        """As the end of an epoch: turns, until the writer has dealt with all that it was given."""
        self.writer.add([*items, done := Event()])
        while not done.is_set():
            self.writer.take_a_turn()

    def _facts(self, events):
        facts = batch.objects(facts_of(events))
        for offset, fact in enumerate(facts, self.offset):
            fact.topic_number, fact.kafka_offset = 1, offset
        return batch.of(facts)

    def _through_pages(self, stamp, facts):
        for page, mask in pages_of(facts, ["accrual_id"], self.workers):
            for item in self.dedup[int(page)].on_batch([Stated(stamp, facts.filter(mask))])[0]:
                if not isinstance(item, New):
                    yield item
                    continue
                ids = ["agent_user_id", "tenant_id"]
                for row_page, its in pages_of(item.entries.facts, ids, self.workers):
                    part = New(stamp, item.entries.chosen(its))
                    yield from self.fold[int(row_page)].on_batch([part])[0]
