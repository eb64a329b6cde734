"""Cases that the first release stored."""

import json
from pathlib import Path
from uuid import uuid4

from dataflow.store import migrations

FIRST_RELEASE = Path(migrations.__file__).parent / "versions" / "0001_projection.sql"


def test_stored_cases_open_whole_and_no_conflict_gets_a_second_one(deployment, deal):
    database, topic = deployment.database, deployment.topics.created
    fact = f"""'{deal.accrual}', 'Created', '{deal.agent}', '{deal.tenant}', 'RUB', {{}}, NULL,
               '2026-01-15Z', false, NULL, NULL, 1, 0, {{}}, 1"""
    database.execute(
        f"""CREATE SCHEMA rewards; {FIRST_RELEASE.read_text()}
            CREATE TABLE rewards.agent_performance_migrations AS SELECT '0001' AS version_num;
            INSERT INTO rewards.agent_performance_topics (name, kafka_id) VALUES ('{topic}', '');
            INSERT INTO rewards.agent_performance_facts VALUES ({fact.format(1, 0)});
            INSERT INTO rewards.agent_performance_conflicts
            VALUES ({fact.format("7", 1)}, '2026-02-01Z'),
                   ({fact.format("7.00", 2)}, '2026-02-02Z')"""
    )
    origin = {"topic": topic, "partition": 0, "offset": 1}
    draft = {"strays": ["RealtorId"], "has_loose_key": True}
    for reason, kind, stored in ("Conflict", "Created", {}), ("AccrualId.missing", None, draft):
        database.execute(
            """INSERT INTO rewards.agent_performance_cases
                   (identity, reason, cause, received_at, origin, draft, accrual_id, kind)
               VALUES (%s, %s, %s, '2026-02-01Z', %s, %s, %s, %s)""",
            *(uuid4(), reason, reason, json.dumps(origin), json.dumps(stored)),
            *(kind and deal.accrual, kind),
        )
    assert deployment.command("init").returncode == 0

    groups = json.loads(deployment.command("cases", "list", "--state=all", "--json").stdout)
    assert {(each["cause"], each["state"], each["cases"]) for each in groups} == {
        ("Conflict", "open", 1),
        ("AccrualId.missing", "open", 1),
    }
    shown = json.loads(deployment.command("cases", "show", "2", "--json").stdout)
    assert shown["case"]["draft"] == {"unknown_fields": ["RealtorId"], "has_unverified_key": True}
