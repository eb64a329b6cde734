"""The period and the agency that a page is about. They are kept in its address."""

from datetime import UTC, datetime
from typing import Annotated, NamedTuple
from urllib.parse import urlencode

from fastapi import Depends

from dataflow.console.web import Console, guid
from dataflow.domain.periods import Period


class Choice(NamedTuple):
    name: str  # of the period; empty for the lifetime
    period: Period
    tenant: str | None

    def url(self, path: str, **others: object) -> str:
        query = {"period": self.name, "tenant": self.tenant} | others
        return f"{path}?{urlencode({n: v for n, v in query.items() if v})}".removesuffix("?")

    def local(self, at: datetime | None) -> str:
        """To the minute, in the zone in which periods begin."""
        return self.period.local(at).isoformat(" ")[:16] if at else ""

    @property
    def recent_periods(self) -> list[str]:
        """Names to offer, the latest first."""
        today = self.period.local(datetime.now(UTC))
        months = [divmod(12 * today.year + today.month - 1 - back, 12) for back in range(25)]
        years = [f"{year}" for year, _ in months]
        quarters = [f"{year}-Q{month // 3 + 1}" for year, month in months[:13]]
        named = [f"{year}-{month + 1:02}" for year, month in months[:6]]
        return list(dict.fromkeys(years + quarters + named))


async def _chosen(console: Console, period: str = "", tenant: str = "") -> Choice:
    name = period.strip().upper()
    parsed = Period.parse(console.settings.time_zone, name or None)
    return Choice(name, parsed, guid(tenant) if tenant.strip() else None)


Chosen = Annotated[Choice, Depends(_chosen)]
