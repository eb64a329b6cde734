"""The forms. Each carries a token that ties it to the session that was shown it."""

import secrets
from datetime import timedelta
from typing import Any, Self

from fastapi import HTTPException, Request
from starlette.datastructures import FormData
from wtforms import Form, IntegerField, PasswordField, RadioField, StringField
from wtforms.csrf.session import SessionCSRF
from wtforms.validators import Length, NumberRange, Optional, Regexp

from dataflow.console.access import SIGN_IN_SECONDS
from dataflow.correction.intake.drafts import FIELDS

ONE_LINE = r"^[^\x00-\x1f]*$"


class Protected(Form):
    class Meta:
        csrf = True
        csrf_class = SessionCSRF
        csrf_secret = secrets.token_bytes()
        csrf_time_limit = timedelta(seconds=SIGN_IN_SECONDS)

    @classmethod
    def of(cls, request: Request, posted: FormData | None = None) -> Self:
        return cls(posted, meta={"csrf_context": request.session})

    @classmethod
    async def posted(cls, request: Request) -> Self:
        """A dependency: the request's form, valid."""
        form = cls.of(request, await request.form(max_files=0, max_fields=50))
        if form.validate():
            return form
        errors: dict[Any, Any] = form.errors
        if "csrf_token" in errors:
            raise HTTPException(403, "That form has expired. Go back, reload it and try again.")
        raise HTTPException(400, " ".join(f"{name}: {why[0]}" for name, why in errors.items()))


class SignIn(Protected):
    token = PasswordField(default="")
    next = StringField(default="/")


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
