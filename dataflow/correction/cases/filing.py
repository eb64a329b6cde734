"""Giving each dead letter, conflict and unknown status its case. Any number may do it at once."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from uuid import NAMESPACE_OID, uuid5

from msgspec import Struct, field, structs

from dataflow.correction.cases.listing import CONFLICT, Case
from dataflow.correction.intake.checker import Checker
from dataflow.correction.intake.dlq import BATCH, Dlq
from dataflow.correction.intake.drafts import FIELDS, KIND, REASON, Draft, Fault, terms_of
from dataflow.correction.intake.failures import caught, in_parts
from dataflow.correction.intake.letters import Letter
from dataflow.correction.intake.recognition import Reading, recognise
from dataflow.domain.columns import batches
from dataflow.domain.contract import UnknownStatus
from dataflow.domain.facts import differing_terms
from dataflow.domain.origin import Origin
from dataflow.domain.values import Invalid
from dataflow.settings import KafkaSettings
from dataflow.store import cases
from dataflow.store.connection import Connection
from dataflow.store.sql import as_json, queries

_FAILED = "Message.failed"
_UNREADABLE = Draft(faults=dict.fromkeys(FIELDS, Fault("unreadable")), form="unreadable")
_NAMED = "|".join(map(re.escape, (*FIELDS, "CommissionAmount", "FromStatus", "Message")))
_is_reason = re.compile(rf"(?:{_NAMED})\.[a-z-]{{1,16}}".encode()).fullmatch


class _NewCase(Struct):
    identity: str
    received_at: datetime
    origin: Origin | None
    dlq_partition: int | None = None
    dlq_offset: int | None = None
    person_only: bool = False
    reason: str = ""
    cause: str = ""
    draft: Draft = field(default_factory=Draft)
    doubts: list[str] = []


class Filing:
    def __init__(self, settings: KafkaSettings, checker: Checker) -> None:
        self.dlq = Dlq(settings)
        self._inputs, self._checker = settings.inputs, checker
        self._latest: dict[str, Reading] = {}  # saves reading the last batch from Kafka again

    def take(self, connection: Connection) -> int:
        """File one batch of letters. Returns how many there were."""
        return self.dlq.take(connection, partial(self._file, connection))

    def readings(self, chosen: Sequence[Case]) -> dict[int, Reading]:
        """The cases' letters as we would read them now, but for the expired and the unreadable."""
        found = {c.id: self._latest[c.identity] for c in chosen if c.identity in self._latest}
        for case, letter in self.letters([c for c in chosen if c.id not in found]).items():
            with caught("reading"):
                found[case] = recognise(letter, self._inputs, self._checker)
        return found

    def letters(self, chosen: Sequence[Case]) -> dict[int, Letter]:
        places = {(c.dlq_partition or 0, c.dlq_offset) for c in chosen if c.dlq_offset is not None}
        # By identity, since another letter may have taken the place.
        found = {each.identity: each for each in self.dlq.fetch(places)} if places else {}
        return {case.id: found[case.identity] for case in chosen if case.identity in found}

    def _file(self, connection: Connection, letters: list[Letter]) -> None:
        new, failed, self._latest = [], [], {}
        for letter in letters:
            origin, place = letter.origin(self._inputs), (letter.partition, letter.offset)
            case = _NewCase(letter.identity, letter.received_at, origin, *place)
            with caught("reading") as failure:
                if not self._is_refused_repair(connection, letter):
                    new.append(self._described(case, letter))
            failed += [(case, why) for why in failure]
        failed += in_parts("storing", connection, partial(_store, connection), new)
        bare = {"reason": _FAILED, "cause": _FAILED, "draft": _UNREADABLE, "person_only": True}
        _store(connection, [structs.replace(case, doubts=[why], **bare) for case, why in failed])

    def _described(self, case: _NewCase, letter: Letter) -> _NewCase:
        reading = self._latest[case.identity] = recognise(letter, self._inputs, self._checker)
        draft, reason = reading.draft, self._reason(letter)
        field, _, problem = reason.rpartition(".")
        if problem == "not-allowed" and field in draft.fields:  # by the worker's list, if not ours
            draft = draft.with_fault(field, Fault(problem, draft.fields[field]))
        # Each faulty code is a cause of its own, since each needs its own answer.
        is_coded = field in draft.faults and draft.symptom(field).startswith(f"{reason}=")
        case.reason, case.cause = reason, draft.symptom(field) if is_coded else reason
        case.draft, case.person_only = draft, letter.repair_id is not None
        return case

    def _reason(self, letter: Letter) -> str:
        """The worker's reason. An earlier consumer's may quote the message, so we find our own."""
        given = letter.headers.get("dlq.reason")
        if given and _is_reason(given):
            return given.decode()
        origin = letter.origin(self._inputs)
        carries = self._inputs[origin.topic] if origin else "either"
        try:
            self._checker.read(carries, letter.value, list(letter.headers.items()))
        except Invalid as invalid:
            return invalid.reason
        except UnknownStatus:
            return f"{KIND}.unknown"
        return "Message.valid"

    def _is_refused_repair(self, connection: Connection, letter: Letter) -> bool:
        """Such a letter has its case already, which is told of the refusal."""
        if (repair := letter.repair_id) is None:
            return False
        doubt = f"the worker refused the repair: {self._reason(letter)}"
        named = {"identity": repair.split(":")[1], "message_id": repair}
        return queries.note_refusal(connection, doubt=doubt, **named) is not None


def file_events(connection: Connection, since: int = -1) -> None:
    """File the conflicts and unknown statuses that the worker has stored after commit `since`."""
    unfiled = cases.uncounted(connection, unfiled_since=since)
    # Conflicts from one topic in the same terms share an open case.
    filed, new = defaultdict(list), []
    if disputed := [event.accrual_id for event in unfiled if event.is_conflict]:
        for event in cases.uncounted(connection, accruals=disputed):
            if event.case_state == "open":
                filed[event.accrual_id, event.kind, event.topic].append(event)
    for event in unfiled:
        others = filed[event.accrual_id, event.kind, event.topic]
        if not event.is_conflict or all(differing_terms(event, other) for other in others):
            others.append(event)
            new.append(_case_of(event))
    _store(connection, new)
    cases.end_counted_statuses(connection, [e.accrual_id for e in unfiled if not e.is_conflict])


def _case_of(event: cases.Uncounted) -> _NewCase:
    draft, reason, cause = Draft(terms_of(event), occurred_at=event.occurred_at), CONFLICT, CONFLICT
    if not event.is_conflict:
        draft = draft.with_values({REASON: event.cancel_reason or ""})
        draft = draft.with_fault(KIND, Fault("unknown", event.kind))
        reason, cause = f"{KIND}.unknown", draft.symptom(KIND)
    origin, at = Origin(event.topic, event.kafka_partition, event.kafka_offset), event.recorded_at
    identity = uuid5(NAMESPACE_OID, f"{event.topic_number} {origin} {at.timestamp()}")
    return _NewCase(str(identity), at, origin, reason=reason, cause=cause, draft=draft)


def _store(connection: Connection, new: Sequence[_NewCase]) -> None:
    for some in batches(new, 10 * BATCH):
        rows = [
            structs.asdict(case)
            | {"accrual_id": case.draft.accrual, "kind": case.draft.fields.get(KIND)}
            for case in some
        ]
        queries.file_cases(connection, cases=as_json(rows))
