"""The first page."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from dataflow.admin.reports import statement, table
from dataflow.console import chart
from dataflow.console.background import LEADERS
from dataflow.console.choice import Chosen
from dataflow.console.web import Console, Counter, render
from dataflow.correction.cases import listing
from dataflow.store import periods
from dataflow.store.connection import snapshot

router = APIRouter()

_TENANTS_OFFERED = 100


@router.get("/")
def overview(
    request: Request,
    console: Console,
    chosen: Chosen,
    currency: str = "",
    by: Counter = "accrued",
    skip: Annotated[int, Query(ge=0, lt=10**9)] = 0,
) -> Response:
    background, period, tenant = console.background, chosen.period, chosen.tenant
    by = by or "accrued"
    # What is about every agency is costly, so it is kept ready in the background.
    days, best = background.days.value, (background.leaders.value or {}).get(by, [])
    with console.database.session() as connection, snapshot(connection):
        groups = listing.groups(connection, ["open"])
        tenants = periods.largest_tenants(connection, _TENANTS_OFFERED)
        currencies = periods.currencies(connection, tenant)
        currency = currency if currency in currencies else next(iter(currencies), "")
        if tenant:
            days = periods.days(connection, period.time_zone, tenant)
        leaders: list[table.Lifetime] | list[periods.Ranked]
        if not period.is_lifetime:
            leaders = statement.ranking(
                connection,
                period,
                by,
                tenant=tenant,
                currency=currency,
                skip=skip,
                limit=LEADERS + 1,
            ).agents
        elif tenant or skip:
            limit = skip + LEADERS + 1
            leaders = table.top(connection, by, tenant_id=tenant, currency_id=currency, limit=limit)
            leaders = leaders[skip:]
        else:
            leaders = [each for each in best if each.currency_id == currency]

    def link(**changed: object) -> str:
        return chosen.url("/", **{"currency": currency, "by": by} | changed)

    its_days = [day for day in days or () if day.currency_id == currency]
    return render(
        request,
        "overview",
        groups=groups,
        background=background,
        chosen=chosen,
        tenants=tenants,
        currencies=currencies,
        currency=currency,
        is_added_up=days is not None and bool(its_days or not currency),
        chart=chart.draw(its_days, period),
        undated=next((day for day in its_days if not day.day and (day.accrued or day.paid)), None),
        by=by,
        leaders=leaders[:LEADERS],
        has_more=len(leaders) > LEADERS,
        skip=skip,
        LEADERS=LEADERS,
        link=link,
    )
