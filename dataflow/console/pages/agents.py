"""An agent: the rows, the lifetime summary, and the facts behind each number."""

import csv
from io import StringIO
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response

from dataflow.admin.reports import explanation, table
from dataflow.admin.reports.display import csv_cell
from dataflow.console.web import PAGE, Console, Counter, Cursor, guid, redirect, render
from dataflow.correction.intake.letters import is_repair
from dataflow.domain.facts import CANCELLED, CREATED, KINDS, PAID
from dataflow.domain.totals import COUNTERS
from dataflow.store import explanations
from dataflow.store.connection import snapshot

router = APIRouter(prefix="/agents")

_KINDS_BEHIND = {
    "won": (CREATED, CANCELLED),
    "lost": (CANCELLED,),
    "accrued": (CREATED, CANCELLED),
    "paid": (PAID,),
}


@router.get("")
def find(id: str = "") -> Response:
    return redirect(f"/agents/{guid(id)}")


@router.get("/{agent_id}")
def agent(
    request: Request,
    console: Console,
    agent_id: str,
    tenant: str = "",
    counter: Counter = "",
    skip: Cursor = 0,
) -> Response:
    agent_id, tenant = guid(agent_id), tenant and guid(tenant)
    with console.database.session() as connection, snapshot(connection):
        found = table.agent(connection, agent_id)
        kinds = [*_KINDS_BEHIND.get(counter, KINDS)]
        page = explanations.latest_facts(
            connection, agent_id, tenant or None, kinds, skip, PAGE + 1
        )
        about = explanations.About([fact.accrual_id for fact in page], agent_id)
        explained = explanation.explain(connection, about)
    if not found.rows and explained.is_empty:
        text = f"Nothing has been counted for agent {agent_id}, and no open case names it."
        return render(request, "error", 404, title="No such agent", text=text)

    def link(**changed: object) -> str:
        query = {"tenant": tenant, "counter": counter, **changed}
        return f"/agents/{agent_id}?{urlencode({n: v for n, v in query.items() if v})}#facts"

    entries = {(entry.fact.accrual_id, entry.fact.kind): entry for entry in explained.facts}
    return render(
        request,
        "agent",
        agent=found,
        explained=explained,
        facts=[entries[fact.accrual_id, fact.kind] for fact in page[:PAGE]],
        has_older=len(page) > PAGE,
        cases=list({each.case: each for each in explained.corrections}.values())[::-1],
        tenant=tenant,
        counter=counter,
        skip=skip,
        link=link,
    )


@router.get("/{agent_id}/facts.csv")
def download(console: Console, agent_id: str, tenant: str = "") -> Response:
    """The last columns add up to the agent's counters."""
    agent_id = guid(agent_id)
    with console.database.session() as connection:
        explained = explanation.of_agent(connection, agent_id, guid(tenant) if tenant else None)
    columns = [*explanation.FIELDS, "origin", "set_aside", "repair", "undated", *COUNTERS]
    writer = csv.writer(text := StringIO(), quoting=csv.QUOTE_ALL)
    writer.writerow(columns)
    for entry in explained.facts:
        line = entry.as_dict() | (entry.added or dict.fromkeys(COUNTERS, 0))
        line["repair"] = is_repair(entry.fact.message_id)
        writer.writerow(csv_cell(line[name]) for name in columns)
    disposition = {"Content-Disposition": f'attachment; filename="{agent_id}.csv"'}
    return Response(text.getvalue(), headers=disposition, media_type="text/csv")
