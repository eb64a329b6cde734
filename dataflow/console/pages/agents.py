"""An agent: the rows, the lifetime summary, and the facts behind each number."""

from collections import defaultdict
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Query, Request, Response

from dataflow.admin.reports import explanation, table
from dataflow.admin.reports.explanation import Entry, Explanation
from dataflow.console.choice import Choice, Chosen
from dataflow.console.web import PAGE, Console, Counter, Cursor, guid, render
from dataflow.domain.periods import Sums
from dataflow.domain.totals import COUNTERS, Counters
from dataflow.store import periods
from dataflow.store.connection import Connection, snapshot
from dataflow.store.entries import Scope
from dataflow.store.explanations import About

router = APIRouter(prefix="/agents")

NO_SUCH_AGENT = "Nothing has been counted for agent {}, and no open case names it."

Currency = Annotated[str, Query(max_length=500, pattern=r"^[^\x00]*$")]


class _Line(NamedTuple):
    """An agency's figures on the page: the lifetime's, or what the period added."""

    tenant_id: str
    currency_id: str | None
    sums: Sums
    balance: periods.Balance | None = None


@router.get("/{agent_id}")
def agent(
    request: Request,
    console: Console,
    chosen: Chosen,
    agent_id: str,
    counter: Counter = "",
    currency: Currency = "",
    skip: Cursor = 0,
) -> Response:
    agent_id = guid(agent_id)
    with console.database.session() as connection, snapshot(connection):
        found = table.agent(connection, agent_id, chosen.period)
        facts, explained = listed_facts(
            connection, agent_id, chosen, counter, currency, skip, PAGE + 1
        )
        if not found.rows and explanation.of_agent(connection, agent_id).is_empty:
            text = NO_SUCH_AGENT.format(agent_id)
            return render(request, "error", 404, title="No such agent", text=text, sought=agent_id)

    def link(**changed: object) -> str:
        query = {"counter": counter, "currency": currency} | changed
        return f"{chosen.url(f'/agents/{agent_id}', **query)}#facts"

    rows, set_aside = (
        [line for line in lines if chosen.tenant in (None, line.tenant_id)]
        for lines in _lines(found)
    )
    by_currency = defaultdict(list)
    for row in rows:
        by_currency[row.currency_id].append(row.sums)
    return render(
        request,
        "agent",
        agent=found,
        chosen=chosen,
        tiles={each: Sums.total(by_currency[each]) for each in sorted(filter(None, by_currency))},
        rows=rows,
        stored={row.tenant_id: row for row in found.rows},
        set_aside=set_aside,
        explained=explained,
        facts=facts[:PAGE],
        has_older=len(facts) > PAGE,
        cases=list({each.case: each for each in explained.corrections}.values())[::-1],
        counter=counter,
        currency=currency,
        skip=skip,
        link=link,
    )


def listed_facts(
    connection: Connection,
    agent_id: str,
    chosen: Choice,
    counter: str,
    currency: str,
    skip: int = 0,
    limit: int | None = None,
) -> tuple[list[Entry], Explanation]:
    """The facts that the page lists, the latest first, and all that is known of their accruals."""
    question = periods.Question(chosen.period, Scope([agent_id], chosen.tenant))
    listed = periods.latest_facts(
        connection, question, currency=currency or None, counter=counter, skip=skip, limit=limit
    )
    explained = explanation.explain(connection, About(list({a for a, _ in listed}), agent_id))
    entries = {(entry.fact.accrual_id, entry.fact.kind): entry for entry in explained.facts}
    return [entries[key] for key in listed], explained


def _lines(found: table.Agent) -> list[list[_Line]]:
    """The rows, and what is set aside."""
    if found.report:
        return [
            [_Line(each.tenant_id, each.currency_id, each.change, each) for each in balances]
            for balances in (found.report.rows, found.report.set_aside)
        ]

    def sums(counters: Counters) -> Sums:
        return Sums(*(getattr(counters, column) for column in COUNTERS.values()))

    return [
        [_Line(each.tenant_id, each.currency_id, sums(each)) for each in rows]
        for rows in (found.rows, found.set_aside)
    ]
