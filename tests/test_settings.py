import pytest

from dataflow.errors import Fatal
from dataflow.kafka import clients
from dataflow.settings import DatabaseSettings, KafkaSettings


@pytest.mark.parametrize(
    "url",
    [
        "host=db;port=5432;username=u;password=S3CRET",
        "Host=db;Password=S3CRET",
        "postgresql://u:p@S3CRET@db/rewards",
        "postgresql://u:S3CRET/x@db/rewards",
    ],
)
def test_url_that_libpq_would_misread_is_refused_without_its_password(url, monkeypatch):
    monkeypatch.setenv("REWARDS_DATABASE_URL", url)
    with pytest.raises(Fatal, match="REWARDS_DATABASE_URL: use postgresql://") as refusal:
        DatabaseSettings.load()
    assert "S3CRET" not in str(refusal.value)


@pytest.mark.parametrize("line", ["sasl.password: S3CRET==", "sasl.password S3CRET"])
def test_kafka_line_in_another_syntax_is_refused_without_its_password(line, tmp_path):
    (config := tmp_path / "kafka.properties").write_text(f"# ours\n{line}\n")
    with pytest.raises(Fatal, match="line 2") as refusal:
        clients.admin(KafkaSettings(kafka_brokers="", kafka_config=config))
    assert "S3CRET" not in str(refusal.value)


def test_url_may_end_with_a_newline(monkeypatch):
    monkeypatch.setenv("REWARDS_DATABASE_URL", "postgresql://u:p@db/rewards\r\n")
    assert DatabaseSettings.load().database_url.get_secret_value() == "postgresql://u:p@db/rewards"


@pytest.mark.parametrize(
    ("url", "said"),
    [
        (
            "postgresql://u:S3CRET@db/db?sslmode=require&pgbouncer=true",
            "no parameter pgbouncer",
        ),
        ("postgresql://u:x/y?S3CRET=z@db/rewards", "use postgresql://"),
    ],
)
def test_unknown_url_parameter_is_named_unless_it_may_be_of_the_password(url, said, monkeypatch):
    monkeypatch.setenv("REWARDS_DATABASE_URL", url)
    with pytest.raises(Fatal, match=said) as refusal:
        DatabaseSettings.load()
    assert "S3CRET" not in str(refusal.value)
