"""How long a suspect amount waits for its case, through the real worker and corrector."""

from time import monotonic, sleep

import psycopg
from msgspec import structs

from bench.correction.faults import encode, payload
from bench.correction.world import World
from dataflow.admin.backfill.message import DEFAULT_TOPICS, Message
from dataflow.demo.sandbox import Sandbox
from dataflow.domain.facts import Fact
from dataflow.errors import Fatal

_HISTORY, _BESIDE = 2_000, 100  # sound deals: before the first suspect, and sent with each
_PATIENCE_SECONDS = 180
_HAS_CASE = "SELECT 1 FROM rewards.agent_performance_cases WHERE accrual_id = %s"


def run(suspects: int) -> list[float]:
    """Seconds from sending each suspect until it has a case. One is sent at a time."""
    world = World(0, spread=0.3)  # so that every wrong amount stands out
    with Sandbox() as sandbox, psycopg.connect(sandbox.database_url, autocommit=True) as database:

        def send(deals: list[Fact]) -> None:
            sandbox.send((DEFAULT_TOPICS.created_topic, 0, _message(each)) for each in deals)

        history = [facts[0] for facts in world.history[:_HISTORY]]
        send(history)
        sandbox.go_live()
        corrector = sandbox.start_corrector(stop_at_end=False)
        corrector.wait_until_ready("The corrector", lambda: '"live"' in corrector.log.read_text())
        seconds = []
        for usual in history[:suspects]:
            wrong = structs.replace(usual, accrual_id=world.new_id(), amount=usual.amount * 100)
            began = monotonic()
            send([*(world.accrual()[0] for _ in range(_BESIDE)), wrong])
            while not database.execute(_HAS_CASE, [wrong.accrual_id]).fetchone():
                if monotonic() - began > _PATIENCE_SECONDS:
                    raise Fatal(f"A suspect got no case: {corrector.log.read_text()[-500:]}")
                sleep(0.1)
            seconds.append(monotonic() - began)
        return seconds


def _message(deal: Fact) -> Message:
    return Message("created", deal.accrual_id.encode(), encode(payload(deal)))
