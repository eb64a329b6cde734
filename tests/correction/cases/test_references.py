"""Mapping a well-formed tenant or currency."""

from uuid import uuid4

import pytest

from tests.correction.samples import new_deal
from tests.support import reference


def has_rows_of(office, events):
    """Any other row of the agent's must be empty."""
    expected, agent = reference.fold(events), events[0].agent
    rows = {key: row for key, row in office.database.rows().items() if key[0] == agent}
    return {k: row for k, row in rows.items() if row.won or row.accrued or row.paid} == expected


@pytest.mark.parametrize("term", ["tenant", "currency"])
def test_a_mapping_moves_past_and_future_facts_and_withdrawing_says_what_stays(office, term):
    field, old, new = "TenantId", uuid4(), uuid4()
    if term == "currency":
        field, old, new = "CurrencyId", "USD", "RUB"
    own = new_deal(5).but(**{term: new})
    past, future = (own.but(accrual=uuid4(), amount=n, **{term: old}) for n in (70, 900))
    stated = [own, past, past.paid()]
    office.record(*stated)

    def moved(*events):
        return [each.but(**{term: new}) for each in events]

    before = office.stored()
    preview = office.command_here("cases", "map", field, old, new, "--dry-run", "--json")
    assert len(preview["rows"]) == (2 if term == "tenant" else 1)
    assert office.stored() == before

    assert ": 2." in office.command_here("cases", "map", field, old, new)
    assert has_rows_of(office, moved(*stated))
    office.record(future)
    assert has_rows_of(office, moved(*stated, future))
    office.rebuild()
    assert has_rows_of(office, moved(*stated, future))
    assert office.database.conflicts(past.accrual) == []
    assert "itself mapped" in office.command_here("cases", "map", field, new, old, code=1)

    assert "arrived while" in office.command_here("cases", "map", field, old, "--remove")
    assert has_rows_of(office, [*stated, *moved(future)])
    office.rebuild()
    office.worker.wait_for(lambda: office.database.conflicts(future.accrual), "its conflict")
    assert has_rows_of(office, [*stated, *moved(future)])
    office.command_here("cases", "accept", "--group", "Conflict", "--yes")
    assert has_rows_of(office, [*stated, future])
    office.command_here("verify")


def test_a_dead_letter_with_an_outdated_tenant_is_mended_from_its_mapped_accrual(office, deal):
    new = uuid4()
    office.record(deal)
    office.command_here("cases", "map", "TenantId", deal.tenant, new)
    office.command_here("cases", "map", "TenantId", 17, new)
    office.launch_corrector()
    office.case(office.spoil(deal.paid(), AgentUserId=None), "applied")
    assert has_rows_of(office, [each.but(tenant=new) for each in (deal, deal.paid())])
