"""Each part, with only the grants of docs/grants.sql and the ACLs of docs/permissions.md."""

import json
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection
from uuid import uuid4

import psycopg
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec

from dataflow.demo.ports import HOST, free_port
from dataflow.store.sql import queries
from tests.correction.office import Office
from tests.deploy.install import Install
from tests.deploy.node import Node
from tests.deploy.privileges import KAFKA_USERS, WRITERS, grant_acls, grant_roles
from tests.e2e.test_dlq_trim import run, send_letter
from tests.support.deployment import Deployment
from tests.support.events import ABSENT, created
from tests.support.reference import fold
from tests.support.secure_kafka import secure_kafka
from tests.support.worker import Worker

PASSWORD = "s3cret"


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with secure_kafka(tmp_path_factory.mktemp("kafka"), KAFKA_USERS, PASSWORD) as server:
        yield server


def kafka_file(user):
    return (
        "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-256\n"
        f"sasl.username={user}\nsasl.password={PASSWORD}\n"
    )


class Restricted(Deployment):
    """`part=` chooses whose credentials a process gets. Workers get the worker's."""

    def restrict(self):
        self.urls = grant_roles(self)
        grant_acls(self.topics)

    def launch(self, *arguments, **settings):
        return super().launch(*arguments, part="worker", **settings)

    def environment(self, part=None, **settings):
        if part:
            settings["database_url"] = self.urls[part]
        if part in KAFKA_USERS:
            config = self.directory / f"{part}.properties"
            if not config.exists():
                config.write_text(kafka_file(part))
            settings |= {"kafka_brokers": self.topics.kafka.secure_brokers, "kafka_config": config}
        return super().environment(**settings)


@pytest.fixture(scope="module")
def office(postgres, kafka, tmp_path_factory):
    with Restricted.anew(postgres, kafka, tmp_path_factory.mktemp("restricted")) as deployment:
        deployment.restrict()
        office = Office(deployment)
        office.launch_corrector(part="corrector").wait_for_log("live")
        yield office


@pytest.fixture
def deployment(office):
    return office.deployment


@pytest.fixture
def deal():
    return created(100, agent=uuid4(), tenant=uuid4())


def test_worker_counts_and_mirrors_and_the_corrector_repairs(office, deployment, deal):
    office.record(deal)
    office.case(office.spoil(deal.paid(), AgentUserId=ABSENT), "applied")

    assert deployment.row(deal) == fold([deal, deal.paid()])[deal.row]
    topics = office.topics
    office.worker.wait_for(lambda: topics.group_offsets() == topics.ends(), "the group's offsets")


# `cases` decides through the same CaseService as the console's forms.
def test_console_repairs_and_the_corrector_learns_and_supersedes(office, deployment, deal):
    origin = office.spoil(deal, DealCompletedAt="2026-01-15T12:00:00.1234567")
    case = office.case(origin)
    answer = "--set", "DealCompletedAt=2026-01-15T12:00:00Z"
    office.command("cases", "fix", case.id, *answer, "--yes", part="console")
    office.case(origin, "applied")

    office.topics.send(deal)
    office.case(origin, "superseded")
    assert deployment.row(deal) == fold([deal])[deal.row]
    lessons = "SELECT count(*) FROM rewards.agent_performance_lessons"
    office.corrector.wait_for(lambda: office.database.value(lessons), "a lesson")


def test_console_settles_conflicts_either_way(office, deployment, deal):
    kept, winner = deal.but(accrual=uuid4()), deal.but(amount=7)
    office.record(deal, kept)
    origins = office.topics.send(winner, kept.but(amount=8))
    win, lose = (office.corrector.wait_for(lambda o=o: office.find(o), "a case") for o in origins)

    office.command("cases", "drop", lose.id, "--yes", part="console")
    office.command("cases", "accept", win.id, "--yes", part="console")

    assert deployment.row(deal) == fold([winner, kept])[deal.row]


def test_console_undoes_maps_and_approves(office, deployment, deal):
    def cases(*arguments):
        office.command("cases", *arguments, part="console")

    office.record(deal)
    repaired = office.case(office.spoil(deal.paid(), AgentUserId=ABSENT), "applied")
    origin = office.conflict(deal.but(amount=7))
    conflict = office.corrector.wait_for(lambda: office.find(origin), "a case")
    cases("accept", conflict.id, "--yes")
    cases("undo", repaired.id, conflict.id, "--yes")
    assert deployment.row(deal) == fold([deal])[deal.row]

    office.unknown(deal.paid(), "Settled")
    cases("map", "ToStatus", "Settled", "Paid")
    cases("map", "ToStatus", "Settled", "--remove")
    cases("rule", "whole-payments")
    cases("rule", "whole-payments", "--remove")
    assert deployment.row(deal) == fold([deal, deal.paid()])[deal.row]


def test_console_serves_its_pages(office, deployment, deal):
    office.record(deal)
    case = office.case(office.spoil(deal.but(accrual=uuid4()), CommissionAmount=ABSENT))
    port = free_port()
    environment = deployment.environment(
        part="console",
        console_proxy_networks=HOST,
        console_proxy_name_header="Name",
        console_proxy_role_header="Role",
    )
    command = [sys.executable, "-m", "dataflow.cli", "console", f"--host={HOST}", f"--port={port}"]
    console = Worker(command, environment, deployment.directory / "console.log")
    deployment.workers.insert(0, console)

    def page(path):
        with suppress(ConnectionRefusedError), closing(HTTPConnection(HOST, port)) as connection:
            connection.request("GET", path, headers={"Name": "alice", "Role": "reviewer"})
            response = connection.getresponse()
            assert response.status == 200, path
            return response.read()
        return "{}"

    console.wait_for(lambda: json.loads(page("/api/status")).get("partitions"), "Kafka's answer")
    agent = f"/agents/{deal.agent}"
    for path in "/", agent, f"{agent}/facts.csv", "/cases", f"/cases/{case.id}", "/history":
        page(path)
    console.kill()
    assert console.logged("console-error") == []


def test_reader_asks_every_question(office, deal):
    office.record(deal)
    for question in ["status"], ["wait"], ["verify"], ["top"], ["show", deal.agent]:
        office.command(*question, part="reader")
    for when in [], ["--known-at", "2020-01-01"], ["--changed-since", "2020-01-01"]:
        office.command("report", "--period", "2026", *when, part="reader")
    assert str(deal.accrual) in office.command("explain", deal.agent, part="reader")


def test_trim_job_deletes_only_old_settled_letters(postgres, kafka, namespace, tmp_path):
    secret = {"kafka-brokers": kafka.secure_brokers, "trim-kafka.properties": kafka_file("trim")}
    with Deployment.anew(postgres, kafka, tmp_path) as own, Node(namespace, tmp_path) as node:
        install = Install(namespace, node, own, secret)
        grant_acls(own.topics)
        for origin_offset, days_old in enumerate([91, 89]):
            send_letter(own.topics, origin_offset, days_old)
        run(own, "list")
        cases = own.database.query("SELECT id::text FROM rewards.agent_performance_cases")
        run(own, "drop", *(case.id for case in cases), "--note", "a test", "--yes")
        node.components = {"trim"}
        namespace.apply(".", ["trim"])

        job = install.run_job("trim", "tonight")

        assert job.wait() == 0, job.tail()
        assert "Dead letters deleted: 1." in job.output()
        admin, partition = kafka.admin(), TopicPartition(own.topics.dlq, 0)
        [start] = admin.list_offsets({partition: OffsetSpec.earliest()}).values()
        assert start.result().offset == 1


def test_the_workers_grants_are_exactly_those_that_it_checks_for(office, deployment):
    role, url = office.database.new_role()
    office.database.execute(f"GRANT USAGE ON SCHEMA rewards TO {role}")
    with psycopg.connect(url) as stranger, psycopg.connect(deployment.urls["worker"]) as worker:
        checked = {
            (table, privilege)
            for privileges, table, _ in queries.missing_grants(stranger)
            for privilege in privileges.split(", ")
        }
        granted = worker.execute(
            """SELECT 'rewards.' || table_name, privilege_type
               FROM information_schema.role_table_grants WHERE grantee = current_user"""
        ).fetchall()

    assert set(granted) == checked | {("rewards.agent_performance_migrations", "SELECT")}


@pytest.mark.parametrize(
    ("part", "statement"),
    [
        *((part, "DELETE FROM rewards.agent_performance_facts") for part in WRITERS),
        ("worker", "UPDATE rewards.agent_performance_facts SET voided = true"),
        ("corrector", "UPDATE rewards.agent_performance_decisions SET decided_by = ''"),
        ("console", "UPDATE rewards.agent_performance_amendments SET made_by = ''"),
        ("reader", "UPDATE rewards.agent_performance SET deals_won_count = 0"),
    ],
)
def test_history_is_closed_to_those_who_need_not_change_it(deployment, part, statement):
    with (
        psycopg.connect(deployment.urls[part]) as connection,
        pytest.raises(psycopg.errors.InsufficientPrivilege),
    ):
        connection.execute(statement)
