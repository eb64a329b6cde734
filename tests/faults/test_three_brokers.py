"""A cluster of three, whose brokers learn of a change at different moments."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from confluent_kafka.admin import NewTopic

from dataflow.demo.apache_kafka import ApacheKafka
from dataflow.errors import Unavailable
from dataflow.kafka.cluster import Cluster
from dataflow.settings import KafkaSettings
from tests.faults import operations
from tests.support.events import created
from tests.support.reference import fold
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    def node(number, joins=None):
        # A busy machine must not fence a broker that the test has not stopped.
        own = {"node.id": number, "default.replication.factor": 3, "min.insync.replicas": 1}
        own["broker.session.timeout.ms"] = 9000
        return ApacheKafka(tmp_path_factory.mktemp("kafka"), properties=own, joins=joins)

    with ExitStack() as running, ThreadPoolExecutor() as threads:
        first = running.enter_context(node(1))
        second, third = threads.map(running.enter_context, [node(2, first), node(3, first)])
        yield {1: first, 2: second, 3: third}


@pytest.fixture(scope="module")
def kafka(nodes):
    return nodes[1]


def test_a_topic_that_we_have_just_made_is_never_called_missing(nodes, topics):
    def inputs(cluster):
        try:
            return cluster.inputs()
        except Unavailable:
            return None

    for number in range(10):
        settings = KafkaSettings(
            kafka_brokers=",".join(node.brokers for node in nodes.values()),
            created_topic=topics.created,
            status_topic=topics.status,
            corrected_topic=f"{topics.corrected}-{number}",
            dlq_topic=topics.dlq,
        )
        cluster = Cluster(settings)
        cluster.create_own_topics()
        assert settings.corrected_topic in wait_for(lambda c=cluster: inputs(c), "the topics")


def test_after_an_unclean_election_the_new_leaders_log_is_read_and_nothing_is_lost(
    nodes, deployment
):
    topics, admin = deployment.topics, nodes[1].admin()
    topics.created += "-unclean"
    unclean = {"unclean.leader.election.enable": "true"}
    topic = NewTopic(topics.created, 1, replica_assignment=[[2, 3]], config=unclean)
    admin.create_topics([topic])[topics.created].result()

    def wait_for_replicas(*in_sync):
        def holds():
            partition = admin.list_topics(topics.created, 30).topics[topics.created].partitions
            return 0 in partition and (partition[0].leader, *partition[0].isrs) == (
                in_sync[0],
                *in_sync,
            )

        wait_for(holds, f"replicas {in_sync}", 120)

    wait_for_replicas(2, 3)
    kept, lost = created(1), [created(20), created(300)]
    new = [created(4000), created(50000), created(600000)]
    worker = deployment.start()
    deployment.feed(kept)
    nodes[3].stop()
    wait_for_replicas(2)
    deployment.feed(*lost)

    with operations.frozen(worker):  # so that the log has grown past us when we next look
        nodes[2].stop()
        nodes[3].start()
        wait_for_replicas(3)
        topics.reconnect()
        origins = topics.send(*new)
    assert [origin.offset for origin in origins] == [1, 2, 3]

    worker.wait_for_log("log-diverged")
    deployment.wait_for_facts(*new)
    assert deployment.database.rows() == fold([kept, *lost, *new])
