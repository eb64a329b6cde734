"""Ids, times, causes and ranges, as an operator types them."""

import re
from datetime import datetime
from math import isnan
from pathlib import Path
from typing import Any

import click

from dataflow.domain import values


class _Guid(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    name = "id"

    def convert(self, value: Any, param: Any, ctx: Any) -> str:
        return values.respell_guid(value.strip()) or self.fail("it isn't a GUID.", param, ctx)


class _Instant(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    name = "time"

    def convert(self, value: Any, param: Any, ctx: Any) -> datetime:
        try:
            return values.instant("time", value)
        except values.Invalid:
            self.fail("give a time with its offset, such as 2026-03-01T12:00+03:00.", param, ctx)


class _Cause(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    name = "cause"

    def convert(self, value: Any, param: Any, ctx: Any) -> str:
        # Bytes that aren't UTF-8 arrive as text that PostgreSQL can't be sent.
        if not value.isprintable():
            self.fail("give a cause as `list` prints it.", param, ctx)
        return str(value)


class _Offsets(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    name = "topic:partition:first-last"

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[str, int, int, int]:
        parts = re.fullmatch(r"([\w.-]+):(\d{1,9}):(\d{1,18})(?:-(\d{1,18}))?", value, re.ASCII)
        if not parts or int(parts[3]) > int(parts[4] or parts[3]):
            self.fail("give TOPIC:PARTITION:FIRST-LAST, such as created:0:100-250.", param, ctx)
        return parts[1], int(parts[2]), int(parts[3]), int(parts[4] or parts[3])


class _Seconds(click.FloatRange):
    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        seconds: float = super().convert(value, param, ctx)
        return self.fail("give a number.", param, ctx) if isnan(seconds) else seconds


GUID, INSTANT, CAUSE, OFFSETS = _Guid(), _Instant(), _Cause(), _Offsets()
SECONDS = _Seconds(min=0)
CASE_ID = click.IntRange(1, 2**63 - 1)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

decimal_mark_option = click.option(
    "--decimal-mark",
    type=click.Choice([".", ","]),
    help="Of the CSV's amounts. Needed only for one such as 1,234, which has two readings.",
)
