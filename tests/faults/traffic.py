"""Steady, seeded traffic that goes on through every fault, and knows what it has sent."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from random import Random
from threading import Event, Lock
from uuid import UUID

from tests.support.events import FEBRUARY, JANUARY, MARCH, created
from tests.support.topics import Origin
from tests.support.waiting import wait_for

_ROWS = 40

_PATIENT = {
    "message.timeout.ms": 0,
    "reconnect.backoff.max.ms": 500,
    "log_level": 0,
}


class Traffic:
    """Accruals whose events come out of order, some twice, with an invalid message now and then."""

    def __init__(self, topics, seed, per_second):
        self.events = []  # the valid ones
        self.invalid = []  # the others' origins, once acknowledged
        self._topics, self._random, self._pause = topics, Random(seed), 1 / per_second
        self._rows = [(self._id(), self._id()) for _ in range(_ROWS)]
        self._unsent, self._failures = [], []
        self._sending = Lock()
        self._done = Event()
        self._producer = topics.producer(_PATIENT)

    def __enter__(self):
        self._thread = ThreadPoolExecutor(1)
        self._flowing = self._thread.submit(self._flow)
        return self

    def __exit__(self, *_):
        self._end()
        self._producer.purge()
        self._producer.close()

    def send(self, count):
        """Sends so many more messages now, without waiting for the broker."""
        with self._sending:
            for _ in range(count):
                self._send_one()
            self._producer.poll(0)

    def finish(self):
        """Ends the steady flow, and waits until the broker has it all."""
        self._end()
        wait_for(lambda: self._producer.flush(0.1) == 0, "the broker to take the traffic")
        assert self._failures == []

    def _end(self):
        self._done.set()
        self._thread.shutdown()
        self._flowing.result()

    def _flow(self):
        while not self._done.wait(self._pause):
            self.send(1)

    def _send_one(self):
        while len(self._unsent) < 30:
            self._unsent += self._accrual()
        event = self._unsent.pop(self._random.randrange(len(self._unsent)))
        valid = event.amount >= 0
        if valid:
            self.events.append(event)

        def delivered(error, message):
            if error:
                self._failures.append(error)
            elif not valid:
                self.invalid.append(Origin(message.topic(), message.partition(), message.offset()))

        self._producer.produce(**self._topics.message(event)._asdict(), on_delivery=delivered)

    def _accrual(self):
        random = self._random
        agent, tenant = random.choice(self._rows)
        amount = Decimal(random.randrange(1, 10**8)).scaleb(-2)
        at = random.choice([JANUARY, FEBRUARY, MARCH])
        deal = created(amount, at=at, agent=agent, tenant=tenant, accrual=self._id())
        chances = [
            (1, deal),
            (0.3, deal.status("Confirmed")),
            (0.5, deal.paid()),
            (0.2, deal.cancelled(reason=random.choice(["DealCancelled", None]))),
            (0.1, deal),
            (0.1, deal.but(amount=-1)),
        ]
        return [event for chance, event in chances if random.random() < chance]

    def _id(self):
        return UUID(int=self._random.getrandbits(128), version=4)
