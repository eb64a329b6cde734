"""Events and parts of events that the tests of correction and of the console share."""

from uuid import uuid4

from tests.support.events import created

INVESTOR = "1e57e570-aaaa-4bbb-8ccc-123456789abc"


def new_deal(amount="1500.50"):
    """Of an agent and a tenant whom no other test knows."""
    return created(amount, agent=uuid4(), tenant=uuid4())


def money(value, currency="RUB"):
    return {"CommissionAmount": {"Value": value, "CurrencyId": currency}}
