"""The schema and our two topics: made on first start where we may, and by `init` where not."""

import subprocess

from tests.support.reference import fold


def grant_only_data_access(database, role):
    database.execute(
        f"""GRANT USAGE ON SCHEMA rewards TO {role};
            GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA rewards TO {role};
            GRANT USAGE ON ALL SEQUENCES IN SCHEMA rewards TO {role}"""
    )


def test_first_start_makes_our_topics_and_keeps_all_of_ours_in_one_schema(live):
    schemas = live.database.query("SELECT DISTINCT schemaname FROM pg_stat_user_tables")

    assert schemas == [("rewards",)]
    assert {live.topics.dlq, live.topics.corrected} <= live.topics.names()


def test_first_start_needs_only_the_right_to_create_in_the_schema(deployment, deal):
    role, url = deployment.database.new_role()
    deployment.database.execute(
        f"CREATE SCHEMA rewards; GRANT USAGE, CREATE ON SCHEMA rewards TO {role}"
    )
    deployment.topics.send(deal)

    deployment.run(database_url=url)

    assert deployment.database.rows() == fold([deal])


def test_first_start_without_permission_points_to_init_after_which_it_runs(deployment, deal):
    database, topics = deployment.database, deployment.topics
    role, url = database.new_role()
    topics.send(deal)

    assert "agent-performance init" in deployment.launch(database_url=url).refusal()

    for _time in range(2):
        result = deployment.command("init")
        assert result.returncode == 0, result.stderr
    assert {topics.dlq, topics.corrected} <= topics.names()

    assert "permission" in deployment.launch(database_url=url).refusal().lower()

    grant_only_data_access(database, role)
    deployment.run(database_url=url)
    assert database.rows() == fold([deal])


def test_printed_sql_needs_no_settings_and_is_all_that_a_dba_has_to_run(deployment, deal):
    database = deployment.database
    printed = deployment.command("init", "--print-sql", database_url=None, kafka_brokers=None)
    assert printed.returncode == 0, printed.stderr

    psql = [database.postgres.programs / "psql", "-X", "--set=ON_ERROR_STOP=1", database.url]
    subprocess.run(psql, input=printed.stdout, text=True, check=True)

    role, url = database.new_role()
    grant_only_data_access(database, role)
    deployment.topics.send(deal)
    deployment.run(database_url=url)
    assert database.rows() == fold([deal])


def test_init_names_a_missing_setting_in_one_line(deployment):
    result = deployment.command("init", database_url=None)

    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert "REWARDS_DATABASE_URL" in line


def test_init_without_permission_says_so_in_one_line_and_makes_nothing(deployment):
    _, url = deployment.database.new_role()

    result = deployment.command("init", database_url=url)

    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert "permission" in line.lower()
    assert not deployment.database.has("agent_performance")
