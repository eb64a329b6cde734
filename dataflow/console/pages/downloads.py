"""What is on screen, as a file for a spreadsheet."""

from collections.abc import Sequence
from csv import QUOTE_ALL
from io import StringIO

from fastapi import APIRouter, HTTPException, Response
from msgspec import structs

from dataflow.admin.reports import explanation, statement, table
from dataflow.admin.reports.spreadsheets import Lines, write_csv
from dataflow.console.choice import Chosen
from dataflow.console.pages.agents import NO_SUCH_AGENT, Currency, listed_facts
from dataflow.console.web import Console, Counter, guid
from dataflow.correction.intake.letters import is_repair
from dataflow.domain.periods import Sums
from dataflow.domain.totals import COUNTERS
from dataflow.store.connection import Connection, snapshot
from dataflow.store.entries import Scope

router = APIRouter()

_FACT_COLUMNS = (*explanation.FIELDS, "origin", "set_aside", "repair", "undated", "at", *COUNTERS)


@router.get("/statement.csv")
def balances(
    console: Console, chosen: Chosen, agent: str = "", currency: Currency = ""
) -> Response:
    """What `report --csv` prints."""
    agents = [guid(agent)] if agent else None
    with console.database.session() as connection:
        if agents:
            _check_known(connection, agents[0])
        report = statement.report(connection, chosen.period, Scope(agents, chosen.tenant))
    for rows in (report.rows, report.set_aside):
        rows[:] = [row for row in rows if currency in ("", row.currency_id)]
    return _csv(["statement", *(agents or ()), chosen.name], statement.COLUMNS, report.lines())


@router.get("/agents/{agent_id}/facts.csv")
def facts(
    console: Console, chosen: Chosen, agent_id: str, counter: Counter = "", currency: Currency = ""
) -> Response:
    """Every page of the list. The last columns add up to the counters."""
    agent_id = guid(agent_id)
    with console.database.session() as connection, snapshot(connection), connection.unhurried():
        _check_known(connection, agent_id)
        listed, _ = listed_facts(connection, agent_id, chosen, counter, currency)
    lines = (
        entry.as_dict()
        | structs.asdict(entry.added or Sums())
        | {"repair": is_repair(entry.fact.message_id)}
        | {"at": entry.time and chosen.period.local(entry.time)}
        for entry in reversed(listed)
    )
    cells = ([line[name] for name in _FACT_COLUMNS] for line in lines)
    return _csv([agent_id, chosen.name, counter], _FACT_COLUMNS, cells)


def _check_known(connection: Connection, agent: str) -> None:
    if table.stored(connection, [agent]):
        return
    if explanation.of_agent(connection, agent).is_empty:
        raise HTTPException(404, NO_SUCH_AGENT.format(agent))


def _csv(name: list[str], columns: Sequence[str], lines: Lines) -> Response:
    write_csv(text := StringIO(), columns, lines, quoting=QUOTE_ALL)
    attached = f'attachment; filename="{"-".join(filter(None, name))}.csv"'
    # Without a byte order mark, Excel doesn't take the file for UTF-8.
    content = text.getvalue().encode("utf-8-sig")
    return Response(content, headers={"Content-Disposition": attached}, media_type="text/csv")
