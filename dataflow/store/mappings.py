"""Mappings: what people have said that an outdated or unknown value means."""

from datetime import datetime

from msgspec import Struct

from dataflow.domain.contract import Meanings
from dataflow.domain.spelling import fold_name
from dataflow.domain.values import is_stored_guid
from dataflow.store.connection import Connection
from dataflow.store.sql import queries, select

_NAMES = ("ToStatus", "CancelReason")


class Mapping(Struct):
    field: str
    old: str
    new: str
    mapped_by: str
    mapped_at: datetime


def listed(connection: Connection) -> list[Mapping]:
    return select(connection, queries.mappings, Mapping)


def meanings(connection: Connection) -> Meanings:
    """As the contract takes them. The worker reads them again only after an amendment."""
    return {
        (each.field, fold_name(each.old) if each.field in _NAMES else each.old): each.new
        for each in listed(connection)
        if each.field != "TenantId" or is_stored_guid(each.old)  # a number is the corrector's
    }
