"""The forms that decide, and what to tell a person whose input can't be used."""

import re
from typing import Self

from fastapi import HTTPException, Request
from wtforms import Form, IntegerField, RadioField, StringField
from wtforms.validators import Length, NumberRange, Optional, Regexp

from dataflow.admin.amend.record import Author
from dataflow.correction.intake import drafts, privacy
from dataflow.correction.intake.checker import Checker
from dataflow.correction.intake.drafts import FIELDS
from dataflow.correction.rules.repairs import MAPPABLE

ONE_LINE = r"^[^\x00-\x1f]*$"

_AN_ID = "This must be a whole id: 32 letters and digits, with or without hyphens."
_HINTS = {
    drafts.KIND: "Choose one of the statuses.",
    drafts.AMOUNT: "Write an amount of zero or more, such as 1500.50 or 1,500.50.",
    drafts.CURRENCY: "This isn't a currency that the worker accepts.",
    drafts.COMPLETED: "Write a date and time with its zone, such as 2026-03-01 12:00:00+03:00.",
    drafts.REASON: "Write the reason's name, such as DealCancelled, or leave this empty.",
}
# "7,000" isn't among these: in Russian it is seven.
_is_printed_amount = re.compile(r"[0-9]{1,3}(,[0-9]{3})+\.[0-9]+").fullmatch


def _one_of(*values: str, default: str | None = None) -> RadioField:
    return RadioField(choices=[(each, each) for each in values], default=default)


class Noted(Form):
    note = StringField(default="", validators=[Length(max=500)])

    @classmethod
    async def posted(cls, request: Request) -> Self:
        """A dependency: the request's form. Only one that no page of ours sends is refused here."""
        form = cls(await request.form(max_files=0, max_fields=50))
        if not form.validate():
            raise HTTPException(400, "Part of this form isn't one that the console knows.")
        return form

    @property
    def text(self) -> str:
        return " ".join((self.note.data or "").split())

    def mistakes(self) -> dict[str, str]:
        """By the name of a field, what is wrong with it."""
        if privacy.holds_a_guid(self.text):
            return {"note": "A note may not hold an id, since it might be an investor's."}
        return {} if self.text.isprintable() else {"note": "A note must be plain text."}

    def author(self, name: str) -> Author:
        return Author(name, self.text or None)


class Decide(Noted):
    action = _one_of("accept", "edit", "drop", "undo", "undo-all")
    version = IntegerField(validators=[Optional()])
    # Of a group: the listed cases as "id:version", or else all that there were.
    scope = _one_of("listed", "all", default="listed")
    listed = StringField(default="", validators=[Regexp(r"^(\d{1,18}:\d{1,9} ?)*$")])
    total = IntegerField(default=0, validators=[Optional()])
    latest = IntegerField(default=0, validators=[Optional(), NumberRange(0, 2**63 - 1)])

    @property
    def typed(self) -> dict[str, str]:
        """The event's fields that were sent, as they were written."""
        return {name: self[name].data.strip() for name in FIELDS if self[name].raw_data}

    @property
    def values(self) -> dict[str, str]:
        values = self.typed
        if _is_printed_amount(values.get(drafts.AMOUNT, "")):
            values[drafts.AMOUNT] = values[drafts.AMOUNT].replace(",", "")
        return values

    @property
    def versions(self) -> dict[int, int]:
        pairs = re.findall(r"(\d+):(\d+)", self.listed.data or "")
        return {int(case): int(version) for case, version in pairs}


class Map(Noted):
    field = _one_of(*MAPPABLE)
    old = StringField(default="", validators=[Length(max=200), Regexp(ONE_LINE)])
    new = StringField(default="", validators=[Length(max=200), Regexp(ONE_LINE)])


class Rule(Noted):
    action = _one_of("approve", "withdraw")
    name = StringField(default="", validators=[Length(max=500), Regexp(ONE_LINE)])


def faults(checker: Checker, values: dict[str, str]) -> dict[str, str]:
    return {
        field: _HINTS.get(field, _AN_ID)
        for field, value in values.items()
        if checker.passes(field, value) is None
    }


for _name in FIELDS:
    setattr(Decide, _name, StringField(validators=[Length(max=200)]))
