"""The reader's own tuning, beside the user's file."""

from dataflow.kafka.cluster import Cluster
from dataflow.kafka.reader import Reader
from dataflow.settings import KafkaSettings


def test_file_that_allows_large_messages_is_accepted(kafka, tmp_path):
    """librdkafka refuses a fetch.max.bytes below it, so we must set none."""
    config = tmp_path / "kafka.properties"
    config.write_text("message.max.bytes=10485760\n")
    settings = KafkaSettings(kafka_brokers=kafka.brokers, kafka_config=config)

    reader = Reader(Cluster(settings), "any")

    assert reader.read(1) == ([], {})
    reader.close()
