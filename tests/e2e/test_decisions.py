"""Decisions in the console, on a broker that really deletes messages."""

from contextlib import ExitStack

import pytest

from tests.console.site import Site
from tests.correction.samples import new_deal
from tests.faults.operations import expire
from tests.support.events import ABSENT

pytestmark = pytest.mark.full_broker


def test_case_is_decided_undone_and_decided_anew_after_its_messages_have_expired(deployment):
    deal, other, topics = new_deal(), new_deal(), deployment.topics
    with ExitStack() as visitors:
        site = Site(deployment, visitors)
        # With no AccrualId, the rules would like to read the letter again.
        [url] = site.filed(site.spoil(deal, AccrualId=ABSENT))
        case, ann = url.split("/")[-1], site.visitor("Ann Lee")
        expire(topics.kafka, topics.ends(topics.dlq))
        assert "has no message" in site.command("dlq", "show", case, "--raw", code=1)
        assert "doesn't have its message" in site.command("dlq", "replay", case, code=1)

        edit = {"action": "edit", "AccrualId": str(deal.accrual)}
        ann.submit(ann.submit(ann.get(url), **edit))
        assert deployment.row(deal).won == 1

        # The undo sends the worker back to offsets that are gone.
        deployment.feed(other)
        expire(topics.kafka, topics.ends())
        ann.submit(ann.submit(ann.get(url), action="undo"))
        assert deployment.row(deal).won == 0
        ann.submit(ann.submit(ann.get(url), **edit))
        assert (deployment.row(deal).won, deployment.row(other).won) == (1, 1)
