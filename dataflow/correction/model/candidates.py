"""Candidates: values that a faulty field might have had, each with the evidence for it."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from dataflow.correction.intake.drafts import ACCRUAL, AGENT, CURRENCY, TENANT, Draft, Unverified
from dataflow.correction.model.directory import Directory
from dataflow.correction.rules import edits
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
    key = evidence.known_key(unverified)
    found: dict[str, tuple[object, str]] = {
        edit: (edits.applied(edit, field, draft, unverified, key), edits.describe(edit))
        for edit in taught
    }
    for value, why, source in (
        *alternatives(field, draft, unverified, evidence),
        *_nearest(field, unverified, directory),
        *_from_history(field, draft, directory),
    ):
        found[source] = value, why
    for source, (given, why) in found.items():
        if given is not None and (stored := rules.checker.passes(field, given)) is not None:
            accrual = stored if field == ACCRUAL else draft.fields.get(ACCRUAL)
            fit = edits.fit(field, stored, draft, evidence.trusted_terms(accrual))
            # What the accrual contradicts has a record of its own, and is never trusted.
            yield Candidate(stored, why, f"contradicted {source}" if fit < 0 else source, fit)


def _nearest(field: str, unverified: Unverified, directory: Directory) -> Iterator[Alternative]:
    mangled = unverified.mangled.get(field)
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
