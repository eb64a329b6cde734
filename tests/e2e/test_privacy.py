"""Amounts reach no log, metric or error. InvestorUserId reaches none of those, nor PostgreSQL."""

from uuid import uuid4

import pytest

from tests.support.events import ABSENT, MARCH, created
from tests.support.waiting import wait_for

# Every planted amount has these digits, so that one search finds it in any notation.
DIGITS = "7351928"
AMOUNT = f"{DIGITS}.46"
INVESTOR = uuid4()


def planted(topics, event, **fields):
    headers = [("InvestorUserId", str(INVESTOR).encode())]
    return topics.message(event, headers=headers, InvestorUserId=str(INVESTOR), **fields)


def assert_keeps_secrets(text):
    assert DIGITS not in text
    assert_no_investor(text)


def assert_no_investor(text):
    assert INVESTOR.hex not in text.lower().replace("-", "")


def test_no_kind_of_event_gives_them_away(deployment):
    topics = deployment.topics
    deal = created(AMOUNT)
    whole = planted(topics, deal)
    valid = [
        deal,
        deal,
        deal.but(amount=f"{DIGITS}.99"),
        deal.paid(),
        deal.cancelled(),
        deal.status("Disputed"),
        created(AMOUNT, "USD", MARCH),
        created(AMOUNT, agent=uuid4()).paid(),
    ]
    invalid = [
        planted(topics, deal.but(amount=f"-{AMOUNT}")),
        planted(topics, deal.but(amount=f"{DIGITS}e30")),
        planted(topics, deal, CommissionAmount={"Value": f"{AMOUNT} RUB", "CurrencyId": "RUB"}),
        planted(topics, deal, CommissionAmount=AMOUNT),
        planted(topics, deal, AgentUserId=AMOUNT),
        planted(topics, deal, TenantId=ABSENT),
        planted(topics, deal, DealCompletedAt=AMOUNT),
        planted(topics, deal.paid(), ToStatus=deal.amount),
        whole._replace(value=whole.value[:-1]),
    ]
    worker = deployment.start(log_level="debug")

    deployment.feed(
        *(planted(topics, event) for event in valid),
        planted(topics, created(AMOUNT), ContractVersion=2),
        *invalid,
    )

    assert_keeps_secrets(worker.get("/metrics")[1])
    worker.stop()
    assert_keeps_secrets(worker.output())
    assert len(worker.logged("dead-lettered")) == len(invalid)
    assert AMOUNT in deployment.database.contents()
    assert_no_investor(deployment.database.contents())
    for letter in topics.dead_letters():
        assert_keeps_secrets(letter.note("reason"))


# PostgreSQL quotes the failing row in its detail, and a trigger may put anything in its message.
BROKEN_CHECK = "ALTER TABLE rewards.agent_performance_facts ADD CHECK (amount < 1)"
TALKATIVE_TRIGGER = """
    CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN RAISE NOTICE 'saw %', NEW; RAISE 'refused %', NEW; END $$;
    CREATE TRIGGER refuse BEFORE INSERT ON rewards.agent_performance
    FOR EACH ROW EXECUTE FUNCTION refuse()
"""


@pytest.mark.parametrize(
    ("processes", "fault"),
    [(1, BROKEN_CHECK), (1, TALKATIVE_TRIGGER), (2, BROKEN_CHECK)],
    ids=["check", "trigger", "cluster"],
)
def test_database_error_is_reported_without_the_values_it_quotes(deployment, processes, fault):
    if processes == 1:
        workers = [deployment.launch(log_level="debug")]
    else:
        workers = deployment.launch_cluster(processes, log_level="debug")
    workers[0].wait_for_log("live")
    deployment.database.execute(fault)

    deployment.topics.send(planted(deployment.topics, created(AMOUNT)))

    [failed] = wait_for(lambda: [each for each in workers if each.exit_code], "the writer to stop")
    assert "SQLSTATE" in failed.refusal()
    for worker in workers:
        if worker is not failed:
            worker.wait_for_log("restarting")
        assert_keeps_secrets(worker.output())
    assert deployment.database.rows() == {}
