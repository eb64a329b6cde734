"""Events through the product's pure parts, with no Kafka or PostgreSQL."""

from uuid import UUID

from dataflow.domain.accruals import Accruals
from dataflow.domain.contract import Contract
from dataflow.domain.envelope import unwrap
from dataflow.domain.rows import Rows
from tests.support import reference


def read(value, headers=None, carries="either", contract=None):
    return (contract or Contract()).read_one(carries, unwrap([value], [headers]))


def facts_of(events):
    return [read(event.value()) for event in events]


def rows_of(events):
    accruals, rows = Accruals(), Rows()
    for fact in facts_of(events):
        rows.fold(accruals.sift([fact]).changes)
    return comparable(rows.report())


def comparable(rows):
    return {
        (UUID(agent), UUID(tenant)): reference.Row(
            row.deals_won_count,
            row.deals_lost_count,
            row.commission_accrued_total,
            row.commission_paid_total,
            row.currency_id,
            row.first_activity_at,
            row.last_activity_at,
        )
        for (agent, tenant), row in rows.items()
    }
