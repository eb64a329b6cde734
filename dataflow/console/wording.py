"""Values as people read them: the templates' filters."""

from datetime import UTC, datetime
from decimal import Decimal, localcontext
from urllib.parse import urlencode

from dataflow.admin.reports.display import age, figure, percent
from dataflow.correction.cases.listing import CONFLICT
from dataflow.correction.intake import drafts
from dataflow.correction.rules.decisions import SUSPECT
from dataflow.domain.facts import EXACT
from dataflow.domain.values import respell_guid

_LABELS = {
    drafts.ACCRUAL: "Accrual",
    drafts.KIND: "Status",
    drafts.AGENT: "Agent",
    drafts.TENANT: "Agency",
    drafts.AMOUNT: "Amount",
    drafts.CURRENCY: "Currency",
    drafts.COMPLETED: "Completion time",
    drafts.REASON: "Cancel reason",
    "CommissionAmount": "Commission",
}
_PAGES = {"agent": "agents", "agency": "agencies", "accrual": "accruals"}
_PROBLEMS = {"not-json": "not JSON", "number": "sent as a number", "no-offset": "no time zone"}


def step(after: int | Decimal, before: int | Decimal = 0) -> str:
    """A difference with its sign, or nothing."""
    with localcontext(EXACT):
        change = after - before
    return f"{'+' * (change > 0)}{figure(change)}" if change else ""


def amount(text: str | None) -> str:
    """An event's amount, which is kept as text."""
    return figure(Decimal(text)) if text else ""


def pair(value: str) -> tuple[str, str]:
    """An option of a list that is shown as it is."""
    return value, value


def moment(at: datetime | None) -> str:
    return at.astimezone(UTC).isoformat(" ")[:16] if at else ""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def label(field: str) -> str:
    return _LABELS.get(field, field)


def problem(code: str) -> str:
    return _PROBLEMS.get(code, code.replace("-", " "))


def headline(cause: str) -> str:
    if cause == CONFLICT:
        return "Contradicts the ledger"
    reason, _, code = cause.partition("=")
    field, _, fault = reason.rpartition(".")
    if field == SUSPECT:
        return f"Suspiciously {fault} amounts in {code.rpartition('@')[0]}"
    return f"{label(field)}: {problem(fault)}{f' ({code})' if code else ''}"


def group_url(cause: str) -> str:
    return f"/cases/group?{urlencode({'cause': cause})}"


def id_url(value: str, kind: str) -> str:
    """The page of an id. What isn't a GUID has no page of its own, and is searched for."""
    if kind in _PAGES and (guid := respell_guid(value)):
        return f"/{_PAGES[kind]}/{guid}"
    return f"/search?{urlencode({'q': value})}"


FILTERS = (
    amount,
    pair,
    figure,
    step,
    moment,
    age,
    percent,
    counted,
    label,
    problem,
    headline,
    group_url,
    id_url,
)
