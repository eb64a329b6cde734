"""The search box, and the pages of an accrual and of an agency."""

from fastapi import APIRouter, Request, Response

from dataflow.admin.reports import explanation
from dataflow.console.web import PAGE, Console, Cursor, guid, redirect, render
from dataflow.console.wording import id_url
from dataflow.store import search
from dataflow.store.explanations import About

router = APIRouter()


@router.get("/search")
def find(request: Request, console: Console, q: str = "") -> Response:
    """Goes straight to the page of the only match."""
    text = "".join(filter(str.isprintable, q))  # tickets bring line ends and invisible marks
    sought = search.Sought.of(text)
    with console.database.session() as connection:
        found = search.find(connection, sought)
    pages = {
        *(id_url(each, "agent") for each in found.agents),
        *(id_url(each, "agency") for each in found.agencies),
        *(id_url(each, "accrual") for each in found.accruals),
        *(f"/cases/{each.id}" for each in found.cases),
        *(_page_of(each) for each in found.messages),
    }
    may_be_more = found.missed_accruals or found.missed_messages
    if len(pages) == 1 and (len(sought.key) >= 32 or not may_be_more):
        return redirect(pages.pop())
    return render(
        request,
        "search",
        text=text,
        found=found,
        is_empty=not pages,
        is_too_short=not sought.is_long_enough and not text.startswith("#"),
        shown=search.LIMIT - 1,
        shortest=search.SHORTEST,
        page_of=_page_of,
    )


@router.get("/accruals/{accrual_id}")
def accrual(request: Request, console: Console, accrual_id: str) -> Response:
    accrual_id = guid(accrual_id)
    with console.database.session() as connection:
        explained = explanation.explain(connection, About([accrual_id]))
    if explained.is_empty:
        text = f"No fact and no case names accrual {accrual_id}."
        return render(request, "error", 404, title="No such accrual", text=text, sought=accrual_id)
    return render(request, "accrual", accrual_id=accrual_id, explained=explained)


@router.get("/agencies/{tenant_id}")
def agency(request: Request, console: Console, tenant_id: str, skip: Cursor = 0) -> Response:
    tenant_id = guid(tenant_id)
    with console.database.session() as connection:
        rows = search.agency_rows(connection, tenant_id, skip, PAGE + 1)
    return render(request, "agency", tenant_id=tenant_id, rows=rows, skip=skip)


def _page_of(message: search.Message) -> str:
    if message.case_id:
        return f"/cases/{message.case_id}"
    return f"/accruals/{message.accrual_id}"
