"""Giving each dead letter, conflict and unknown status its case. Any number may do it at once."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any
from uuid import NAMESPACE_OID, uuid5

from dataflow.correction.cases.listing import CONFLICT, Case
from dataflow.correction.intake.checker import Checker
from dataflow.correction.intake.dlq import BATCH, Dlq, Extent
from dataflow.correction.intake.drafts import (
    FIELDS,
    KIND,
    REASON,
    Draft,
    Fault,
    Unverified,
    terms_of,
)
from dataflow.correction.intake.failures import caught, in_parts
from dataflow.correction.intake.letters import Letter
from dataflow.correction.intake.recognition import Reading, recognise
from dataflow.domain.columns import batches
from dataflow.domain.contract import UnknownStatus
from dataflow.domain.facts import differing_terms
from dataflow.domain.origin import Origin
from dataflow.domain.values import Invalid
from dataflow.errors import Unavailable
from dataflow.settings import KafkaSettings
from dataflow.store import cases as stored_cases
from dataflow.store.cases import Uncounted
from dataflow.store.connection import Connection
from dataflow.store.sql import as_json, queries
from dataflow.telemetry.logs import log

_SURVEY_SECONDS = 10
_SILENCE_SECONDS = 15
_FAILED = "Message.failed"
_UNREADABLE = Draft(faults=dict.fromkeys(FIELDS, Fault("malformed")), form="unreadable")
_NAMED = "|".join(map(re.escape, (*FIELDS, "CommissionAmount", "FromStatus", "Message")))
_is_reason = re.compile(rf"(?:{_NAMED})\.[a-z-]{{1,16}}".encode()).fullmatch


class Filing:
    def __init__(self, settings: KafkaSettings, checker: Checker) -> None:
        self.dlq = Dlq(settings)
        self._inputs = settings.inputs
        self._checker = checker
        self._extent: Extent | None = None
        self._surveyed_at = self._moved_at = 0.0
        self._latest: dict[str, Reading] = {}  # saves reading the last batch from Kafka again
        self.unread = 0  # as of the last survey

    def take(self, connection: Connection, wait: float = 0) -> int:
        """File one batch of letters, with the positions after it. Returns how many there were."""
        if self._extent is None or monotonic() - self._surveyed_at > _SURVEY_SECONDS:
            self._survey()
        extent, self._extent = self._extent, None  # after a failure, look again
        assert extent is not None
        stored = self.dlq.load_positions(connection, extent.kafka_id)
        before = {p: self._opening(p, stored.get(p), held) for p, held in extent.offsets.items()}
        letters, after = self.dlq.read(before, wait) if before else ([], {})

        moved = any(at != stored.get(partition) for partition, at in after.items())
        if moved:
            with connection.transaction():
                self._file(connection, letters)
                self.dlq.store_positions(connection, extent.kafka_id)
        # What we have read shows how far a partition goes now, whatever the survey said.
        offsets = {p: range(r.start, max(r.stop, after[p])) for p, r in extent.offsets.items()}
        self.unread = sum(held.stop - after[partition] for partition, held in offsets.items())
        if moved or not self.unread:
            self._moved_at = monotonic()
        elif monotonic() - self._moved_at > _SILENCE_SECONDS:
            self._moved_at = monotonic()
            raise Unavailable("kafka", f"topic {self.dlq.topic}: no answer")
        self._extent = Extent(extent.kafka_id, offsets)
        return len(letters)

    def take_all(self, connection: Connection, advance: Callable[[int, int], object]) -> None:
        """File all that the DLQ holds now. `advance` is told how many are done, and of how many."""
        self._survey()
        done = self.take(connection)
        while self.unread:
            advance(done, done + self.unread)
            done += self.take(connection, 0.02)

    def readings(self, cases: Sequence[Case]) -> dict[int, Reading]:
        """The cases' letters, read as we would read them now. Expired ones are left out."""
        found = {c.id: self._latest[c.identity] for c in cases if c.identity in self._latest}
        letters = self.letters([case for case in cases if case.id not in found])
        return found | {case: self._recognise(letter) for case, letter in letters.items()}

    def letters(self, cases: Sequence[Case]) -> dict[int, Letter]:
        places = {
            (case.dlq_partition, case.dlq_offset): case
            for case in cases
            if case.dlq_partition is not None and case.dlq_offset is not None
        }
        found = self.dlq.fetch(places) if places else {}
        return {
            places[place].id: letter
            for place, letter in found.items()
            if letter.identity == places[place].identity  # or the topic has been made anew
        }

    def _survey(self) -> None:
        self._extent, self._surveyed_at = self.dlq.extent(), monotonic()
        self._moved_at = self._moved_at or monotonic()

    def _opening(self, partition: int, stored: int | None, held: range) -> int:
        """Where to read from: the stored position, if the partition still holds it."""
        if stored is None:
            return held.start
        if stored > held.stop:
            # Somebody else has read further since our survey, or the log has been made anew.
            held = self.dlq.extent().offsets.get(partition, held)
        if stored < held.start:
            log.warning("dlq-gap", partition=partition, expired_unread=held.start - stored)
        return stored if held.start <= stored <= held.stop else held.start

    def _recognise(self, letter: Letter) -> Reading:
        with caught("reading"):
            return recognise(letter, self._inputs, self._checker)
        return Reading(_UNREADABLE, Unverified(), self._origin(letter))

    def _origin(self, letter: Letter) -> Origin | None:
        origin = letter.origin
        return origin if origin and origin.topic in self._inputs else None

    def _file(self, connection: Connection, letters: list[Letter]) -> None:
        cases, failed, self._latest = [], [], {}
        for letter in letters:
            with caught("reading") as failure:
                if not self._is_refused_repair(connection, letter):
                    cases.append((letter, self._case_for(letter)))
            failed += [(letter, why) for why in failure]
        refused = in_parts(
            "storing", connection, lambda some: _store(connection, [c for _, c in some]), cases
        )
        failed += [(letter, why) for (letter, _), why in refused]
        bare = [
            self._of_letter(letter, _FAILED, _FAILED, _UNREADABLE)
            | {"person_only": True, "doubts": [why]}
            for letter, why in failed
        ]
        _store(connection, bare)

    def _case_for(self, letter: Letter) -> dict[str, Any]:
        reading = self._latest[letter.identity] = recognise(letter, self._inputs, self._checker)
        draft, reason = reading.draft, self._reason(letter, reading.origin)
        field, _, problem = reason.rpartition(".")
        if problem == "not-allowed" and field in draft.fields:  # by the worker's list, if not ours
            draft = draft.with_fault(field, Fault(problem, draft.fields[field]))
        # Each faulty code is a cause of its own, since each needs its own answer.
        is_coded = field in draft.faults and draft.symptom(field).startswith(f"{reason}=")
        return self._of_letter(letter, reason, draft.symptom(field) if is_coded else reason, draft)

    def _of_letter(self, letter: Letter, reason: str, cause: str, draft: Draft) -> dict[str, Any]:
        case = _case(
            letter.identity, reason, cause, letter.received_at, self._origin(letter), draft
        )
        place = {"dlq_partition": letter.partition, "dlq_offset": letter.offset}
        return case | place | {"person_only": letter.repair_id is not None}

    def _reason(self, letter: Letter, origin: Origin | None) -> str:
        """The worker's reason. An earlier consumer's may quote the message, so we find our own."""
        given = letter.headers.get("dlq.reason")
        if given and _is_reason(given):
            return given.decode()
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
        doubt = f"the worker refused the repair: {self._reason(letter, None)}"
        named = {"identity": repair.split(":")[1], "message_id": repair}
        return queries.note_refusal(connection, doubt=doubt, **named) is not None


def file_events(connection: Connection, since: int = -1) -> None:
    """File the conflicts and unknown statuses that the worker has stored after commit `since`."""
    unfiled = stored_cases.uncounted(connection, unfiled_since=since)
    if not unfiled:
        return
    # Conflicts from one topic in the same terms share a case.
    filed = defaultdict(list)
    disputed = [event.accrual_id for event in unfiled if event.is_conflict]
    for event in stored_cases.uncounted(connection, accruals=disputed):
        if event.case_id:
            filed[event.accrual_id, event.kind, event.topic].append(event)
    cases = []
    for event in unfiled:
        others = filed[event.accrual_id, event.kind, event.topic]
        if not event.is_conflict or all(differing_terms(event, other) for other in others):
            others.append(event)
            cases.append(_of_event(event))
    for batch in batches(cases, 10 * BATCH):
        _store(connection, batch)


def _of_event(event: Uncounted) -> dict[str, Any]:
    draft, reason, cause = Draft(terms_of(event), occurred_at=event.occurred_at), CONFLICT, CONFLICT
    if not event.is_conflict:
        draft = draft.with_values({REASON: event.cancel_reason or ""})
        draft = draft.with_fault(KIND, Fault("unknown", event.kind))
        reason, cause = f"{KIND}.unknown", draft.symptom(KIND)
    place = event.topic_number, event.kafka_partition, event.kafka_offset
    identity = str(uuid5(NAMESPACE_OID, f"{place} {event.recorded_at.timestamp()}"))
    origin = Origin(event.topic, event.kafka_partition, event.kafka_offset)
    return _case(identity, reason, cause, event.recorded_at, origin, draft)


def _store(connection: Connection, cases: list[dict[str, Any]]) -> None:
    if cases:
        queries.file_cases(connection, cases=as_json(cases))


def _case(
    identity: str, reason: str, cause: str, at: object, origin: Origin | None, draft: Draft
) -> dict[str, Any]:
    return {
        "identity": identity,
        "reason": reason,
        "cause": cause,
        "received_at": at,
        "origin": origin,
        "draft": draft,
        "accrual_id": draft.accrual,
        "kind": draft.fields.get(KIND),
        "person_only": False,
        "doubts": [],
    }
