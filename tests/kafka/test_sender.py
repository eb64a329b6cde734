import pytest

from dataflow.demo.ports import HOST, free_port
from dataflow.errors import Unavailable
from dataflow.kafka.sender import Sender
from dataflow.settings import KafkaSettings

RECORDS = [(b"key", b"%d" % number, []) for number in range(1_000)]


def sender(directory, brokers, topic, in_order, more=""):
    config = directory / "kafka.properties"
    config.write_text(f"queue.buffering.max.messages=10\n{more}")
    settings = KafkaSettings(kafka_brokers=brokers, kafka_config=config)
    return Sender(settings, topic, in_order=in_order)


@pytest.mark.parametrize("in_order", [True, False])
def test_a_full_queue_is_no_outage(tmp_path, topics, in_order):
    sender(tmp_path, topics.kafka.brokers, topics.created, in_order).send(RECORDS)

    assert sum(topics.ends().values()) == len(RECORDS)


@pytest.mark.parametrize("count", [3, 1_000])
def test_in_an_outage_no_record_is_called_sent(tmp_path, count):
    lost = sender(tmp_path, f"{HOST}:{free_port()}", "topic", False, "message.timeout.ms=100")

    assert set(lost.attempt(RECORDS[:count])) == set(range(count))
    with pytest.raises(Unavailable, match="topic topic"):
        lost.send(RECORDS[:count])
