import re
from uuid import uuid4

import pytest

from dataflow.settings import DatabaseSettings
from dataflow.store import ledger, search
from dataflow.store.connection import session
from dataflow.store.sql import queries
from tests.support.events import ABSENT, created


@pytest.fixture
def rita(site):
    return site.visitor("Rita")


@pytest.fixture
def connection(site):
    with session(DatabaseSettings(database_url=site.database.url)) as connection:
        yield connection


def find(visitor, text):
    return visitor.get("/search", params={"q": str(text)})


def spellings(id):
    text = str(id)
    short = f"{text[:8]}…{text[-4:]}"
    return [text, f" {{{text.upper()}}}\n", id.hex, text[:11], short, short.replace("…", "...")]


def wait_for_index(site, message_id):
    indexed = "SELECT count(*) FROM rewards.agent_performance_message_ids WHERE message_id = %s"
    site.console.wait_for(lambda: site.database.value(indexed, str(message_id)), "the index")


def test_any_id_leads_to_its_page_however_it_is_written(site, rita):
    deal = created(70, agent=uuid4(), tenant=uuid4())
    site.record(deal)
    pages = {
        deal.agent: f"/agents/{deal.agent}",
        deal.tenant: f"/agencies/{deal.tenant}",
        deal.accrual: f"/accruals/{deal.accrual}",
        deal.message_id: f"/accruals/{deal.accrual}",
    }
    for id, page in pages.items():
        for text in spellings(id):
            answer = find(rita, text)
            assert (answer.url.path, answer.status_code) == (page, 200), text
        assert "70.00" in answer.text
        assert "Nothing found" in find(rita, f"{str(id)[:8]}…zzzz").text


def test_an_event_that_never_counted_is_found_through_its_case(site, rita):
    deal = created(70, agent=uuid4())
    [case] = site.filed(site.spoil(deal, TenantId=ABSENT))

    assert find(rita, deal.message_id).url.path == case
    assert find(rita, case.replace("/cases/", "#")).url.path == case
    assert find(rita, deal.agent).url.path == f"/agents/{deal.agent}"
    page = find(rita, deal.accrual).text
    assert "Nothing is counted" in page
    assert f'href="{case}"' in page


def test_several_matches_are_listed_and_a_cut_list_says_so(site, rita, deal):
    deals = [deal.but(accrual=uuid4(), message_id=f"Order_{n:02}") for n in range(12)]
    site.record(*deals)

    page = find(rita, "order_").text
    assert re.findall(r"data-item>(Order_\d+)<", page) == [f"Order_{n:02}" for n in range(10)]
    assert "The first 10" in page
    assert find(rita, "ORDER_11").url.path == f"/accruals/{deals[11].accrual}"


@pytest.mark.parametrize(
    "text", ["", "ab", "%%%%", "orde…%", "a\0bcde", "9" * 40, "<b>жж</b>", "#0"]
)
def test_other_text_finds_nothing_and_stays_text(rita, text):
    answer = find(rita, text)
    assert (answer.status_code, answer.url.path) == (200, "/search")
    assert "data-item" not in answer.text
    assert "<b>жж" not in answer.text


def test_an_accruals_page_tells_its_whole_story_and_its_messages_stay_found(site, rita, deal):
    deal = deal.but(amount=100)
    rival = deal.but(amount=120)
    site.record(deal, deal.cancelled(40))
    [case] = site.filed(site.conflict(rival))

    page = rita.get(f"/accruals/{deal.accrual}").text
    assert re.findall(r'"accrued" class="num step">([^<]+)<', page) == ["+100.00", "-40.00"]
    assert "120.00" in page.partition('id="conflicts"')[2]
    assert f'href="{case}"' in page

    site.command_here("cases", "accept", case.rpartition("/")[2], "--yes", "--note", "Per finance")
    amendments = rita.get(f"/accruals/{deal.accrual}").text.partition('id="amendments"')[2]
    assert "100.00" in amendments
    assert "Per finance" in amendments
    wait_for_index(site, rival.message_id)
    for event in deal, rival:
        assert find(rita, event.message_id).url.path == f"/accruals/{deal.accrual}"


def test_messages_that_are_not_indexed_yet_are_found_or_said_to_be_missing(
    site, connection, deal, monkeypatch
):
    sought = search.Sought.of(str(deal.message_id))
    with session(DatabaseSettings(database_url=site.database.url)) as other, other.transaction():
        site.console.wait_for(lambda: queries.try_to_lock_message_ids(other), "the index's lock")
        site.record(deal, deal.paid())
        found = search.find(connection, sought)
        assert (len(found.messages), found.missed_messages) == (1, False)
        monkeypatch.setattr(search, "_NEWEST", 1)
        assert search.find(connection, sought).missed_messages

    wait_for_index(site, deal.message_id)
    found = search.find(connection, sought)
    assert (len(found.messages), found.missed_messages) == (1, False)


def test_during_a_first_load_it_does_not_say_that_an_accrual_is_unknown(
    site, rita, connection, deal
):
    site.record(deal)
    site.worker.kill()
    queries.drop_indexes(connection)
    assert not ledger.has_indexes(connection)

    page = find(rita, deal.accrual).text
    assert "The first load is under way" in page
    assert "Nothing found so far" in page
