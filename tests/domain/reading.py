"""Events through the product's pure parts, with no Kafka or PostgreSQL."""

from uuid import UUID

from dataflow.domain.accruals import Accruals
from dataflow.domain.contract import Contract
from dataflow.domain.envelope import Unwrapper, unwrap
from dataflow.domain.rows import Rows
from tests.support import reference


def read(value, headers=None, carries="either", contract=None):
    """The message's fact. Read as a stream's, once its shape is learned, it must come out alike."""
    contract, stream = contract or Contract(), Unwrapper()
    stream.unwrap([value], [headers])
    [streamed] = contract.read([carries], stream.unwrap([value], [headers]))
    [outcome] = contract.read([carries], unwrap([value], [headers]))
    assert plain(streamed) == plain(outcome)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def plain(outcome):
    return repr(vars(outcome) if isinstance(outcome, Exception) else outcome)


def facts_of(events):
    events = unwrap([event.value() for event in events])
    reading = Contract().read_batch(["either"] * len(events), events)
    assert reading.valid.all()
    return reading.statements


def rows_of(events):
    accruals, rows = Accruals(), Rows()
    for event in events:
        rows.fold(accruals.sift(facts_of([event])).entries)
    return shown(rows)


def shown(rows):
    parts = rows.lines().whole_rows(at_once=2)
    return comparable(line for lines, shown in parts for line in lines.at(shown).totals())


def comparable(lines):
    return {
        (UUID(line.agent_user_id), UUID(line.tenant_id)): reference.Row(
            line.deals_won_count,
            line.deals_lost_count,
            line.commission_accrued_total,
            line.commission_paid_total,
            line.currency_id,
            line.first_activity_at,
            line.last_activity_at,
        )
        for line in lines
    }
