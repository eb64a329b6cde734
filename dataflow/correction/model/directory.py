"""Who is known: the agents and agencies of the table, and who has worked with whom."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from dataflow.correction.intake.drafts import AGENT, TENANT
from dataflow.correction.intake.privacy import bare
from dataflow.store.cases import Engagement

_MAX_TYPOS = 3
# Random GUIDs are some 27 edits apart. Sequential ones are within this, and so are rivals.
_NEIGHBOURHOOD = 12


class Near(NamedTuple):
    id: str
    distance: int
    rivals: int  # other known ids in its neighbourhood


class Directory:
    def __init__(self, engagements: Iterable[Engagement]) -> None:
        self.of_agent: defaultdict[str, list[Engagement]] = defaultdict(list)
        self.of_tenant: defaultdict[str, list[Engagement]] = defaultdict(list)
        for each in engagements:
            self.of_agent[each.agent].append(each)
            self.of_tenant[each.tenant].append(each)
        self.ids = {AGENT: list(self.of_agent), TENANT: list(self.of_tenant)}
        self._digits = {f: [each.replace("-", "") for each in ids] for f, ids in self.ids.items()}
        self.near = lru_cache(maxsize=4096)(self._near)

    def _near(self, field: str, mangled: str) -> Near | None:
        """The known id closest to a mangled one."""
        found = process.extract(
            bare(mangled),
            self._digits[field],
            scorer=Levenshtein.distance,
            score_cutoff=_NEIGHBOURHOOD,
            limit=5,
        )
        known = [(self.ids[field][index], int(distance)) for _, distance, index in found]
        if not known or known[0][1] > _MAX_TYPOS:
            return None
        return Near(*known[0], rivals=len(known) - 1)
