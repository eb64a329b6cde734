"""An agent: the rows, the lifetime summary, and the facts behind each number."""

from typing import Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response

from dataflow.admin.reports import explanation, table
from dataflow.console import statement
from dataflow.console.web import PAGE, Console, Cursor, guid, redirect, render
from dataflow.domain.facts import CANCELLED, CREATED, KINDS, PAID
from dataflow.store.connection import snapshot
from dataflow.store.sql import queries

router = APIRouter(prefix="/agents")

_KINDS_BEHIND = {
    "": KINDS,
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
    counter: Literal["", "accrued", "paid", "won", "lost"] = "",
    skip: Cursor = 0,
) -> Response:
    agent_id, tenant = guid(agent_id), tenant and guid(tenant)
    with console.database.session() as connection, snapshot(connection):
        found = table.agent(connection, agent_id)
        wanted = {"agent": agent_id, "tenant": tenant or None, "kinds": [*_KINDS_BEHIND[counter]]}
        keys = list(queries.latest_facts(connection, **wanted, skip=skip, limit=PAGE + 1))
        explained = explanation.of_part(connection, agent_id, [accrual for accrual, _ in keys])
    if not found.rows and explained.is_empty:
        text = f"Nothing has been counted for agent {agent_id}, and no open case names it."
        return render(request, "error", 404, title="No such agent", text=text)

    def link(**changed: object) -> str:
        query = {"tenant": tenant, "counter": counter, **changed}
        return f"/agents/{agent_id}?{urlencode({n: v for n, v in query.items() if v})}#facts"

    entries = {(entry.accrual_id, entry.kind): entry for entry in explained.facts}
    return render(
        request,
        "agent",
        agent=found,
        explained=explained,
        facts=[entries[key] for key in keys[:PAGE]],
        has_older=len(keys) > PAGE,
        cases=list({each.case: each for each in explained.corrections}.values())[::-1],
        tenant=tenant,
        counter=counter,
        skip=skip,
        link=link,
    )


@router.get("/{agent_id}/facts.csv")
def download(console: Console, agent_id: str, tenant: str = "") -> Response:
    agent_id = guid(agent_id)
    with console.database.session() as connection:
        explained = explanation.of_agent(connection, agent_id, guid(tenant) if tenant else None)
    disposition = {"Content-Disposition": f'attachment; filename="{agent_id}.csv"'}
    return Response(statement.as_csv(explained.facts), headers=disposition, media_type="text/csv")
