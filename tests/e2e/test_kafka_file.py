"""A Kafka file that was written for another service."""

from tests.support.events import created
from tests.support.reference import fold

SHARED = """
queue.buffering.max.messages=10
queue.buffering.max.kbytes=64
group.protocol=consumer
group.instance.id=another-service-0
transactional.id=another-service
"""


def kafka_file(deployment):
    (path := deployment.directory / "kafka.properties").write_text(SHARED)
    return path


def test_a_small_queue_is_no_outage_and_group_and_transaction_settings_do_no_harm(deployment):
    topics, deal = deployment.topics, created()
    larger_than_the_queue = topics.message(created(-1), Note="x" * 100_000)
    _, *invalid = topics.send(deal, larger_than_the_queue, *(created(-1) for _ in range(300)))

    worker = deployment.run(kafka_config=kafka_file(deployment))

    assert sorted(letter.origin for letter in topics.dead_letters()) == sorted(invalid)
    assert topics.dead_letter(invalid[0]).note("truncated") == "true"
    assert worker.logged("unavailable", dependency="dlq") == []
    assert deployment.database.rows() == fold([deal])
    assert topics.group_offsets() == topics.ends()


def test_an_import_is_sent_whole_through_a_small_queue(deployment):
    deals, events = [created() for _ in range(50)], deployment.directory / "events.jsonl"
    events.write_bytes(b"\n".join(deal.value() for deal in deals))
    deployment.run()

    options = ["--reason", "a gap", "--yes"]
    sent = deployment.command("import", events, *options, kafka_config=kafka_file(deployment))

    assert sent.returncode == 0, sent.stderr
    assert sum(deployment.topics.ends(deployment.topics.corrected).values()) == len(deals)
