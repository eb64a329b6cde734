"""Periods against the reference: any order of arrival, daylight saving, amendments, currencies."""

from datetime import UTC, date, datetime, timedelta
from decimal import MAX_PREC, Decimal, localcontext
from itertools import pairwise
from random import Random
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import astuple, replace

from dataflow.admin.amend import amendments
from dataflow.admin.amend.amendments import Amendment, Reversal
from dataflow.admin.amend.record import Author
from dataflow.admin.reports import statement
from dataflow.domain import batch
from dataflow.domain.periods import Period
from dataflow.store import entries, ledger, periods
from dataflow.store.amendments import Selection
from dataflow.store.connection import connect, snapshot
from tests.periods import reference
from tests.periods.reference import ZERO, plus
from tests.support.events import created
from tests.support.steps import Steps

# Clocks change on these days: in Havana at midnight, and on Lord Howe Island by half an hour.
ZONES = {
    "Europe/Berlin": (date(2025, 3, 30), date(2025, 10, 26)),
    "America/Havana": (date(2025, 3, 9), date(2025, 11, 2)),
    "Australia/Lord_Howe": (date(2025, 4, 6), date(2025, 10, 5)),
}
ALICE = Author("alice", "a test")


class History(Steps):
    """Random events through the real writer, and beside them what the ledger should hold."""

    def __init__(self, database, random, zone):
        self.random, self.zone = random, ZoneInfo(zone)
        self.days = [day + timedelta(n) for day in ZONES[zone] for n in (0, 1)]
        self.times, self.held, self.voided = {}, {}, set()
        super().__init__(database, self._events())
        self.drain()

    def _time(self):
        midnight = datetime.combine(self.random.choice(self.days), datetime.min.time(), self.zone)
        near = self.random.choice([0, 0, -1e-6, -1800, 1800, 3600, 5400, 9e6, -9e6])
        return midnight.astimezone(UTC) + timedelta(seconds=near)

    def _terms(self):
        return {
            "agent": UUID(int=self.random.randint(1, 3)),
            "tenant": UUID(int=self.random.randint(1, 2)),
            "currency": self.random.choice(["RUB", "USD"]),
            "amount": Decimal(f"{self.random.randrange(10**17)}e-{self.random.choice([0, 28])}"),
        }

    def _events(self):
        random, events = self.random, []
        for number in range(1, 30):
            deal = created(at=self._time().isoformat(), accrual=UUID(int=number))
            deal = deal.but(**self._terms())
            cancelled = deal.cancelled(reason=random.choice(["DealCancelled", None]))
            for event in (deal, deal.status("Confirmed"), deal.paid(), cancelled):
                if random.random() < 0.3:
                    event = event.but(**dict([random.choice(list(self._terms().items()))]))
                self.times[event.accrual, event.kind] = random.choice([self._time()] * 5 + [None])
                events += [event] * random.choice([0, 1, 1, 1, 2])
        random.shuffle(events)
        return events

    def _facts(self, events):
        facts = batch.objects(super()._facts(events))
        for fact, event in zip(facts, events, strict=True):
            fact.occurred_at = self.times[event.accrual, event.kind]
        return batch.of(facts)

    def arrive(self, count):
        for event in self.log[self.offset : self.offset + count]:
            self.held.setdefault((event.accrual, event.kind), event)
        self.drain(self.read(count))

    def amend(self, connection):
        key = accrual, kind = self.random.choice(sorted(self.held))
        action = self.random.choice(["void", "move", "move", "remove"])
        if action == "void":
            action = "restore" if key in self.voided else "void"
            amendment = Amendment(action, Selection(accruals=[str(accrual)], kinds=[kind]))
            self.voided ^= {key}
        elif action == "remove":
            amendment = Reversal("a test", {(str(accrual), kind): None})
            del self.held[key]
            self.voided -= {key}
        else:
            other = {"RUB": "USD", "USD": "RUB"}[self.held[key].currency]
            event = self.held[key] = self.held[key].but(currency=other, tenant=UUID(int=1))
            [fact] = [f for f in ledger.facts_of(connection, [str(accrual)]) if f.kind == kind]
            moved = replace(fact, currency_id=other, tenant_id=str(event.tenant))
            amendment = Reversal("a test", {(str(accrual), kind): moved})
        amendments.apply(connection, amendment, ALICE)
        self.drain(self.read(0))  # the writer learns of it

    @property
    def timed(self):
        return [(e, self.times[key]) for key, e in self.held.items() if key not in self.voided]

    def period(self, first, end):
        return Period.parse(self.zone, since=first.isoformat(), until=end.isoformat())


def by_row(report, part):
    return {
        (UUID(row.agent_user_id), UUID(row.tenant_id)): astuple(getattr(row, part))
        for row in report.rows
    }


def not_zero(sums):
    return {key: each for key, each in sums.items() if any(each)}


def check_periods(history, connection, database):
    ends = [date(2000, 1, 1), *history.days, date(2100, 1, 1)]
    reports = [statement.report(connection, history.period(*pair)) for pair in pairwise(ends)]
    for (first, end), report in zip(pairwise(ends), reports, strict=True):
        expected = reference.changes(history.timed, history.zone, first, end)
        assert not_zero(by_row(report, "change")) == expected
    for one, following in pairwise(reports):
        assert by_row(one, "closing") == by_row(following, "opening")

    whole = statement.report(connection, history.period(ends[0], ends[-1]))
    in_view = """SELECT agent_user_id, tenant_id, sum(won) AS won, sum(lost) AS lost,
                        sum(accrued) AS accrued, sum(paid) AS paid
                 FROM rewards.agent_performance_entries GROUP BY 1, 2"""
    rows = {key: row.counters for key, row in database.rows().items()}
    assert not_zero({line[:2]: line[2:] for line in database.query(in_view)}) == not_zero(rows)
    for key, counters in rows.items():
        summed = plus(*(by_row(report, "change").get(key, ZERO) for report in reports))
        assert summed == by_row(whole, "change").get(key, ZERO)
        assert plus(summed, by_row(whole, "undated").get(key, ZERO)) == counters
    with snapshot(connection):
        assert periods.unbalanced(connection, history.zone.key) == []


def check_the_past(connection, then, ranked):
    period = then.period
    assert statement.report(connection, period, known_at=then.known_at) == then
    assert statement.ranking(connection, period, "paid", known_at=then.known_at, limit=9) == ranked

    def by_account(rows):
        return {astuple(row)[:3]: astuple(row.change) for row in rows}

    sums = by_account(then.rows)
    for change in statement.changes(connection, period, entries.EVERYONE, then.known_at).changes:
        account = change.agent_user_id, change.tenant_id, change.currency_id
        sums[account] = plus(sums.get(account, ZERO), astuple(change.added))
        assert (change.recorded_at is None) == (change.cause == "currency")
    assert not_zero(sums) == not_zero(by_account(statement.report(connection, period).rows))


@pytest.mark.parametrize("seed", range(6))
def test_periods_add_up_and_every_past_report_can_be_made_again(seed, database):
    random, zone = Random(seed), sorted(ZONES)[seed % 3]
    history, past = History(database, random, zone), []
    period = history.period(history.days[0], history.days[-1])
    with connect(history.run.settings) as connection, localcontext(prec=MAX_PREC):
        # The first load ends here, with the ledger's indexes.
        whole, history.log = history.log, history.log[:20]
        history.arrive(20)
        history.log = whole
        while history.offset < len(whole):
            history.arrive(random.randint(5, 25))
            for _ in range(random.randint(0, 4)):
                history.amend(connection)
            if random.random() < 0.5:  # so the daily sums are absent, current, or behind
                entries.catch_up(connection, random.choice([zone, zone, zone, "UTC"]))
            check_periods(history, connection, database)
            ranked = statement.ranking(connection, period, "paid", limit=9)
            past.append((statement.report(connection, period), ranked))

        for prepare in (entries.forget_daily_sums, lambda c: entries.catch_up(c, zone)):
            prepare(connection)
            for report, ranked in past:
                check_the_past(connection, report, ranked)
