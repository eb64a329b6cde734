"""The forms."""

from typing import Any, Self

from fastapi import HTTPException, Request
from wtforms import Form, IntegerField, RadioField, StringField
from wtforms.validators import Length, NumberRange, Optional, Regexp

from dataflow.correction.intake.drafts import FIELDS

ONE_LINE = r"^[^\x00-\x1f]*$"


class Protected(Form):
    @classmethod
    async def posted(cls, request: Request) -> Self:
        """A dependency: the request's form, valid."""
        form = cls(await request.form(max_files=0, max_fields=50))
        if form.validate():
            return form
        errors: dict[Any, Any] = form.errors
        raise HTTPException(400, " ".join(f"{name}: {why[0]}" for name, why in errors.items()))


class Decide(Protected):
    action = RadioField(choices=[(each, each) for each in ("accept", "edit", "drop")])
    version = IntegerField(validators=[Optional()])
    suggestion = IntegerField(default=1, validators=[Optional(), NumberRange(1, 100)])
    note = StringField(default="", validators=[Length(max=500), Regexp(ONE_LINE)])

    @property
    def values(self) -> dict[str, str]:
        """The event's fields that were sent."""
        return {name: self[name].data.strip() for name in FIELDS if self[name].raw_data}


for _name in FIELDS:
    setattr(Decide, _name, StringField(validators=[Length(max=200)]))
