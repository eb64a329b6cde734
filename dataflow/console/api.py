"""The read API. It answers with the same objects as `show --json` and `status --json`."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from msgspec import Meta, Struct, json, structs

from dataflow.admin.reports import table, worker_status
from dataflow.admin.reports.display import to_json
from dataflow.console.web import Console, guid
from dataflow.correction.cases import listing

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


class Problem(Struct):
    detail: str


class Status(worker_status.Worker, kw_only=True):
    open_cases: int
    lag: Annotated[int | None, Meta(description="In offsets. Null while Kafka can't be asked.")]
    partitions: list[worker_status.Partition] | None


_references, _SCHEMAS = json.schema_components(
    [table.Agent, Status, Problem], ref_template="#/components/schemas/{name}"
)
_AGENT, _STATUS, _PROBLEM = ({"content": {"application/json": {"schema": r}}} for r in _references)


async def client(request: Request, console: Console, bearer: Bearer) -> None:
    gate = console.gate
    if not ((bearer and gate.holder_of(bearer.credentials)) or gate.vouched_for(request)):
        raise HTTPException(
            401, "Send Authorization: Bearer TOKEN.", {"WWW-Authenticate": "Bearer"}
        )


router = APIRouter(
    prefix="/api",
    dependencies=[Depends(client)],
    responses={"4XX": _PROBLEM, 401: _PROBLEM, 503: _PROBLEM},
)


def description(app: FastAPI) -> dict[str, Any]:
    """The OpenAPI document."""
    document = app.openapi()
    return document | {"components": document["components"] | {"schemas": _SCHEMAS}}


@router.get("/agents/{id}", responses={200: _AGENT, 400: _PROBLEM, 404: _PROBLEM})
def agent(console: Console, id: str) -> Response:
    """An agent's rows and lifetime summary. An amount is an exact decimal with no exponent."""
    with console.database.session() as connection:
        found = table.agent(connection, guid(id))
    if not found.rows:
        raise HTTPException(404, "No agent has that id.")
    return Response(to_json(found), media_type="application/json")


@router.get("/status", responses={200: _STATUS})
def status(console: Console) -> Response:
    """What the worker is doing, and how far behind it is."""
    with console.database.session() as connection:
        worker = worker_status.worker(connection)
        open_cases = sum(group.cases for group in listing.groups(connection, ["open"]))
    lag, partitions = console.background.lag, console.background.partitions.value
    found = Status(**structs.asdict(worker), open_cases=open_cases, lag=lag, partitions=partitions)
    return Response(to_json(found), media_type="application/json")
