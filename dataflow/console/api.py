"""The read API. It answers with the same objects as the commands' `--json`."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Path, Query, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from msgspec import Meta, Struct, defstruct, json, structs

from dataflow.admin.reports import explanation, statement, table, worker_status
from dataflow.admin.reports.display import to_json
from dataflow.console.web import Console, guid
from dataflow.correction.cases import listing
from dataflow.domain import values
from dataflow.domain.facts import Fact
from dataflow.domain.origin import Origin
from dataflow.domain.periods import Period, Sums, moment
from dataflow.store.entries import Scope
from dataflow.store.explanations import About

_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_A_TIME = "An ISO 8601 date or time. With no offset, it is one in the console's time zone."

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
Id = Annotated[str, Path(description="A GUID.")]
Filter = Annotated[str | None, Query(description="A GUID.")]
Time = Annotated[str | None, Query(description=_A_TIME)]


class Problem(Struct):
    detail: str


class Status(worker_status.Worker, kw_only=True):
    open_cases: int
    lag: Annotated[int | None, Meta(description="In offsets. Null while Kafka can't be asked.")]
    partitions: list[worker_status.Partition] | None


class Agents(Struct):
    agents: list[table.Agent]
    unknown: Annotated[list[str], Meta(description="The ids that have no row.")]


class RankingPage(statement.Ranking):
    next: Annotated[str | None, Meta(description="The cursor of the next page, if there is one.")]


# What `explanation.Entry.as_dict` gives.
_StatedFact = defstruct(
    "StatedFact",
    [
        *((name, Fact.__annotations__[name]) for name in explanation.FIELDS),
        *{"origin": Origin | None, "added": Sums | None, "set_aside": str | None}.items(),
        *{"notes": list[str], "at": datetime | None, "undated": bool}.items(),
    ],
)
_DESCRIBED = [table.Agent, Agents, RankingPage, explanation.Explanation, _StatedFact]
_DESCRIBED += [statement.Report, statement.Changes, Status, Problem]
_references, _SCHEMAS = json.schema_components(
    _DESCRIBED,
    ref_template="#/components/schemas/{name}",
    schema_hook=lambda _: {"$ref": "#/components/schemas/StatedFact"},
)


def _answers(kind: type, *problems: int | str) -> dict[int | str, dict[str, Any]]:
    def body(of: type) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": _references[_DESCRIBED.index(of)]}}}

    return {200: body(kind)} | {each: body(Problem) for each in (*problems, "4XX", 401, 413, 503)}


async def client(request: Request, console: Console, bearer: Bearer) -> None:
    gate = console.gate
    if not ((bearer and gate.holder_of(bearer.credentials)) or gate.vouched_for(request)):
        raise HTTPException(
            401, "Send Authorization: Bearer TOKEN.", {"WWW-Authenticate": "Bearer"}
        )


async def _period(
    console: Console,
    period: Annotated[str | None, Query(description="2026, 2026-Q1 or 2026-03.")] = None,
    since: Time = None,
    until: Annotated[str | None, Query(description=f"{_A_TIME} It is left out.")] = None,
) -> Period:
    return Period.parse(console.settings.time_zone, period, since, until)


async def _scope(agent: Filter = None, tenant: Filter = None) -> Scope:
    return Scope(None if agent is None else [guid(agent)], None if tenant is None else guid(tenant))


Asked = Annotated[Period, Depends(_period)]
Whose = Annotated[Scope, Depends(_scope)]

router = APIRouter(prefix="/api", dependencies=[Depends(client)])


def description(app: FastAPI) -> dict[str, Any]:
    """The OpenAPI document."""
    document = app.openapi()
    return document | {"components": document["components"] | {"schemas": _SCHEMAS}}


@router.get("/agents/{id}", responses=_answers(table.Agent, 400, 404))
def agent(console: Console, id: Id, period: Asked) -> Response:
    """An agent's rows and lifetime summary, and with a period its `report`.

    An amount is an exact decimal with no exponent.
    """
    with console.database.session() as connection:
        found = table.agent(connection, guid(id), period)
    if not found.rows:
        raise HTTPException(404, "No agent has that id.")
    return _json(found)


@router.get("/agents", responses=_answers(Agents, 400))
def agents(
    console: Console,
    id: Annotated[list[str], Query(min_length=1, max_length=100, description="GUIDs.")],
    period: Asked,
) -> Response:
    """Many agents, as of one moment, in the order given."""
    with console.database.session() as connection:
        found = table.agents(connection, list(dict.fromkeys(map(guid, id))), period)
    unknown = [each.agent_user_id for each in found if not each.rows]
    return _json(Agents([each for each in found if each.rows], unknown))


@router.get("/tenants/{id}/agents", responses=_answers(RankingPage, 400))
def ranking(
    console: Console,
    id: Id,
    period: Asked,
    by: Literal["won", "lost", "accrued", "paid"] = "accrued",
    currency: str | None = None,
    limit: Annotated[int, Query(ge=1, le=1000, description="For each currency.")] = 100,
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]{1,9}-[0-9]{1,17}$")] = None,
) -> Response:
    """An agency's agents, ranked within each currency.

    For the next page, repeat the request with `next` as its `cursor`. Every page is of the ledger
    as it was for the first, so no agent is missed or repeated while events arrive.
    """
    skip, microseconds = map(int, (cursor or "0-0").split("-"))
    try:
        currency = None if currency is None else values.currency(currency)
    except values.Invalid:
        raise HTTPException(400, "A currency is a GUID, a code or an integer.") from None
    with console.database.session() as connection:
        found = statement.ranking(
            connection,
            period,
            by,
            tenant=guid(id),
            currency=currency,
            known_at=_EPOCH + microseconds * _MICROSECOND if cursor else None,
            skip=skip,
            limit=limit + 1,
        )
    page, following = [each for each in found.agents if each.rank <= skip + limit], None
    if len(page) < len(found.agents) and found.known_at:
        following = f"{skip + limit}-{(found.known_at - _EPOCH) // _MICROSECOND}"
    return _json(RankingPage(period, found.known_at, found.shadow, page, following))


@router.get("/accruals/{id}", responses=_answers(explanation.Explanation, 400, 404))
def accrual(console: Console, id: Id) -> Response:
    """An accrual's facts and what each added, with its conflicts, amendments and cases."""
    with console.database.session() as connection:
        found = explanation.explain(connection, About([guid(id)]))
    if found.is_empty:
        raise HTTPException(404, "No accrual has that id.")
    return _json(found)


@router.get("/report", responses=_answers(statement.Report, 400))
def report(console: Console, period: Asked, scope: Whose, known_at: Time = None) -> Response:
    """Each row's opening totals, change and closing totals: now, or as known at some moment."""
    then = None if known_at is None else moment(known_at, console.settings.time_zone)
    with console.database.session() as connection:
        return _json(statement.report(connection, period, scope, then))


@router.get("/changes", responses=_answers(statement.Changes, 400))
def changes(
    console: Console,
    period: Asked,
    scope: Whose,
    changed_since: Annotated[str, Query(description=_A_TIME)],
) -> Response:
    """What has changed in a period after some moment, each change with its cause."""
    since = moment(changed_since, console.settings.time_zone)
    with console.database.session() as connection:
        return _json(statement.changes(connection, period, scope, since))


@router.get("/status", responses=_answers(Status))
def status(console: Console) -> Response:
    """What the worker is doing, and how far behind it is."""
    with console.database.session() as connection:
        worker = worker_status.worker(connection)
        open_cases = sum(group.cases for group in listing.groups(connection, ["open"]))
    lag, partitions = console.background.lag, console.background.partitions.value
    found = Status(**structs.asdict(worker), open_cases=open_cases, lag=lag, partitions=partitions)
    return _json(found)


def _json(value: object) -> Response:
    return Response(to_json(value), media_type="application/json")
