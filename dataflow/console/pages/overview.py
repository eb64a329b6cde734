"""The first page."""

from fastapi import APIRouter, Request, Response

from dataflow.admin.reports import worker_status
from dataflow.console import chart
from dataflow.console.web import Console, Counter, render
from dataflow.correction.cases import listing

router = APIRouter()


@router.get("/")
def overview(
    request: Request,
    console: Console,
    currency: str = "",
    by: Counter = "accrued",
) -> Response:
    with console.database.session() as connection:
        worker = worker_status.worker(connection)
        groups = listing.groups(connection, ["open"])
    background = console.background
    timeline, leaders = background.timeline.value, (background.leaders.value or {}).get(by, [])
    days = timeline.currencies if timeline else {}
    known = {*days, *(each.currency_id or "" for each in leaders)}
    currencies = sorted(known, key=lambda each: (-len(days.get(each, ())), each))
    currency = currency if currency in known else next(iter(currencies), "")
    return render(
        request,
        "overview",
        worker=worker,
        groups=groups,
        background=background,
        currencies=currencies,
        currency=currency,
        chart=chart.draw(days.get(currency, {})),
        undated=days.get(currency, {}).get(None),
        by=by,
        leaders=[each for each in leaders if each.currency_id == currency],
    )
