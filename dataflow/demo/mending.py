"""The demo's second part: the corrector on the dead letters, and what became of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from dataflow.admin.backfill.message import Message
from dataflow.correction.cases import listing, settling
from dataflow.correction.cases.listing import STATES, Case
from dataflow.correction.rules.decisions import Decision
from dataflow.demo.sandbox import Sandbox
from dataflow.settings import DatabaseSettings
from dataflow.store.connection import session

_SUGGESTED, _LEFT = "given a suggestion", "left for a person"
_FATES = {
    ("applied", "rule"): "mended by a rule",
    ("redundant", "rule"): "in the ledger already",
    ("dropped", "rule"): "empty, and dropped",
}
_ACCRUAL = "de300000-0000-4000-a000-000000000001"


class Fate(NamedTuple):
    name: str
    cases: int
    example: str


Mending = list[Fate]


def with_typo(sample: Iterable[Message]) -> Iterator[Message]:
    """The sample, and one new deal whose agent's id lacks a digit: the model suggests whose."""
    deal = None
    for message in sample:
        yield message
        if deal is None and message.role == "created":
            deal = msgspec.json.decode(message.value or b"")
    assert deal is not None
    deal |= {"AccrualId": _ACCRUAL, "AgentUserId": deal["AgentUserId"][:-1]}
    yield Message("created", _ACCRUAL.encode(), msgspec.json.encode(deal))


def mend(sandbox: Sandbox) -> Mending:
    sandbox.wait_for(sandbox.start_corrector(stop_at_end=True), "The corrector")
    settings = DatabaseSettings.model_validate({"database_url": sandbox.database_url})
    with session(settings) as connection:
        if listing.page(connection, states=["repaired"], limit=1):
            sandbox.catch_up()
            settling.end_repairs(connection)
        found = listing.page(connection, states=STATES, dead_letters=True, limit=None)
        decisions = listing.decisions_of(connection, [case.id for case in found])
    latest = {decision.case_id: decision for decision in decisions}

    by_fate: defaultdict[str, list[Case]] = defaultdict(list)
    for case in found:
        stage = latest[case.id].stage if case.id in latest else ""
        by_fate[_FATES.get((case.state, stage), _SUGGESTED if case.suggestions else _LEFT)].append(
            case
        )
    fates = []
    for name in (*_FATES.values(), _SUGGESTED, _LEFT):
        if alike := by_fate[name]:
            case = min(alike, key=lambda case: case.cause)
            fates.append(Fate(name, len(alike), _example(case, latest.get(case.id))))
    return fates


def _example(case: Case, decision: Decision | None) -> str:
    if decision is None:
        best = [f"suggests {each.evidence}" for each in case.suggestions]
        words = next(iter(best + case.doubts), "nothing says what it should be")
    else:
        words = decision.evidence
    return f"case {case.id}, {case.cause}\n{words}"
