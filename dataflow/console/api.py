"""The read API."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from msgspec import structs
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer

from dataflow.admin.reports import table, worker_status
from dataflow.console.web import Console, guid
from dataflow.correction.cases import listing

Amount = Annotated[
    Decimal,
    PlainSerializer("{:f}".format, return_type=str),
    Field(description="An exact decimal, with no exponent.", examples=["1500.50"]),
]
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


class _Model(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Problem(_Model):
    detail: str


class Counters(_Model):
    currency_id: str | None
    deals_won_count: int
    deals_lost_count: int
    commission_accrued_total: Amount
    commission_paid_total: Amount
    first_activity_at: datetime | None
    last_activity_at: datetime | None


class Row(Counters):
    tenant_id: str
    membership_status: str | None
    version: int | None
    updated_at: datetime | None


class Lifetime(Counters):
    tenant_count: int


class Agent(_Model):
    agent_user_id: str
    rows: list[Row] = Field(description="One for each agency.")
    lifetime: list[Lifetime] = Field(description="One for each currency.")


class Partition(_Model):
    topic: str
    partition: int
    position: int | None
    end: int
    lag: int


class Status(_Model):
    mode: worker_status.Mode
    shadow: bool
    rebuilding: bool
    waiting_for: str | None
    facts_synced: int
    facts_to_sync: int | None
    last_commit_at: datetime | None
    conflicts: int
    open_cases: int
    lag: int | None = Field(description="In offsets. Null while Kafka can't be asked.")
    partitions: list[Partition] | None


async def client(request: Request, console: Console, bearer: Bearer) -> None:
    gate = console.gate
    if not ((bearer and gate.holder_of(bearer.credentials)) or gate.vouched_for(request)):
        raise HTTPException(
            401, "Send Authorization: Bearer TOKEN.", {"WWW-Authenticate": "Bearer"}
        )


router = APIRouter(
    prefix="/api",
    dependencies=[Depends(client)],
    responses={"4XX": {"model": Problem}, 401: {"model": Problem}, 503: {"model": Problem}},
)


@router.get("/agents/{id}", responses={400: {"model": Problem}, 404: {"model": Problem}})
def agent(console: Console, id: str) -> Agent:
    """An agent's rows and lifetime summary."""
    with console.database.session() as connection:
        found = table.agent(connection, guid(id))
    if not found.rows:
        raise HTTPException(404, "No agent has that id.")
    return Agent.model_validate(found)


@router.get("/status")
def status(console: Console) -> Status:
    """What the worker is doing, and how far behind it is."""
    with console.database.session() as connection:
        worker = worker_status.worker(connection)
        open_cases = sum(group.cases for group in listing.groups(connection, ["open"]))
    kafka = {"lag": console.background.lag, "partitions": console.background.partitions.value}
    return Status.model_validate(structs.asdict(worker) | kafka | {"open_cases": open_cases})
