"""Candidates: values that a faulty field might have had, each with the evidence for it."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from dataflow.correction.intake.drafts import AGENT, CURRENCY, TENANT, Draft, Unverified
from dataflow.correction.model.directory import Directory
from dataflow.correction.rules import edits
from dataflow.correction.rules.checks import CONTRADICTED, UNCONFIRMED
from dataflow.correction.rules.repairs import Alternative, Evidence, Rules, alternatives

_SMALL_AGENCY = 3  # agents. A larger one says nothing of who it was


class Candidate(NamedTuple):
    value: str
    why: str
    prediction: str  # its name in the track record: an edit, or a kind of guess
    fit: int


def candidates(
    field: str,
    draft: Draft,
    unverified: Unverified,
    evidence: Evidence,
    *,
    taught: list[str],
    rules: Rules,
    directory: Directory,
) -> Iterator[Candidate]:
    found = {
        edit: (value, edits.describe(edit))
        for edit in taught
        if edit != edits.DROP
        and (value := rules.result(edit, field, draft, unverified, evidence)) is not None
    }
    for value, why, source in (
        *alternatives(field, draft, unverified, evidence),
        *_nearest(field, draft, unverified, directory),
        *_from_history(field, draft, directory),
    ):
        found[source] = value, why
    for source, (given, why) in found.items():
        if (stored := rules.checker.passes(field, given)) is not None:
            fit = evidence.fit(field, stored, source, draft)
            yield Candidate(stored, why, _standing(field, source, fit) + source, fit)


def _standing(field: str, source: str, fit: int) -> str:
    """Where an edit may not be applied it has a record of its own, which never earns trust."""
    if fit < 0:
        return CONTRADICTED
    is_guess = ":" not in source and source != edits.COPY
    return UNCONFIRMED if not fit and (is_guess or edits.needs_confirming(field, source)) else ""


def _nearest(
    field: str, draft: Draft, unverified: Unverified, directory: Directory
) -> Iterator[Alternative]:
    mangled = draft.faults[field].problem == "mangled" and unverified.texts.get(field)
    if mangled and (near := directory.near(field, mangled)):
        which = "nearest" if near.rivals else "only near one"
        known = len(directory.ids[field])
        why = f"the {which} of {known:,} known ids, at edit distance {near.distance}"
        yield Alternative(near.id, why, which)


def _from_history(field: str, draft: Draft, directory: Directory) -> Iterator[Alternative]:
    if field == AGENT:
        rows = directory.of_tenant.get(draft.fields.get(TENANT, ""), [])
        rows = rows if len(rows) <= _SMALL_AGENCY else []
    elif field in (TENANT, CURRENCY):
        rows = directory.of_agent.get(draft.fields.get(AGENT, ""), [])
    else:
        return
    deals = Counter[str]()
    for row in rows:
        if value := {AGENT: row.agent, TENANT: row.tenant, CURRENCY: row.currency}[field]:
            deals[value] += row.deals
    whose = "agency" if field == AGENT else "agent"
    for rank, (value, count) in enumerate(deals.most_common(), 1):
        why = f"history only: {count:,} of the {whose}'s {deals.total():,} deals"
        yield Alternative(value, why, f"history {rank} of {len(deals)}")
